"""Planning the toy study."""

from pathlib import Path

from placeprobe.config.studies import Experiment, Nplm
from placeprobe.errors import ConfigError, PlaceprobeError
from placeprobe.nplm.corpus import BUILT_IN, load_corpus
from placeprobe.plan.digests import files_digest
from placeprobe.plan.pieces import Needs, Pieces, Study, file_stems


def plan_nplm(study: Nplm, pieces: Pieces) -> Study:
    runs, stems = [], file_stems({name: name for name in study.experiments})
    for name in study.only or study.experiments:
        experiment = study.experiments[name]
        try:
            corpus = load_corpus(experiment)
        except PlaceprobeError as error:
            raise ConfigError(f"nplm.experiments.{name}: {error}") from None
        for start in range(0, len(experiment.seeds), study.seeds_per_job):
            seeds = experiment.seeds[start : start + study.seeds_per_job]
            logits = len(seeds) * max(experiment.batch_size, 512) * len(corpus.vocabulary)
            piece = pieces.add(
                "nplm_train",
                [name, f"seed{seeds[0]}"],
                {
                    "experiment": experiment.model_dump() | {"seeds": seeds},
                    "texts": texts_digest(experiment),
                },
                code=["placeprobe.nplm.experiment"],
                needs=Needs(
                    mem_mb=1000 + 20 * logits // 10**6,
                    runtime=10 + logits * experiment.steps // 10**9,
                ),
            )
            labels = {"experiment": name, "stem": stems[name], "settings": experiment.model_dump()}
            runs.append(labels | {"file": piece.path(), "array": piece.path(".npy")})
    return Study({"runs": runs})


def texts_digest(experiment: Experiment) -> list[str]:
    sources = (s for s in (experiment.corpus, experiment.heldout) if s and s not in BUILT_IN)
    return [files_digest([Path(source).expanduser()]) for source in sources]
