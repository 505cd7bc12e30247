from support.project import Project

from placeprobe.config import load_config
from placeprobe.studies.atlas.grid import AtlasGrid
from placeprobe.workflow.stages import Stages

STUDY = "results/atlas.md"


def test_the_study(tmp_path, tiny):
    atlas = {
        "models": [str(tiny("gpt2")), "nplm"],
        "datasets": ["towns.csv"],
        "watch": ["Rome"],
        "sentences": 2000,
        "seeds": [0, 1],
        "checkpoints": [10],
        "learning_rate": 0.01,
        "toy": {"checkpoints": [300], "seeds": [0]},
    }
    strict = {"splits": ["random"], "bootstrap": 50}
    project = Project.create(
        tmp_path, atlas=atlas, strict=strict, controls=1, contexts=["In {name}"]
    )
    project.prepare(STUDY, leaving=["atlas_finetune", "atlas_toy"])
    project.run(STUDY)

    scores = project.table("results/atlas/scores.csv")
    assert list(scores)[-5:] == ["split", "layer", "corpus", "step", "group"]
    tuned = scores.query("model != 'nplm' and permutation == 0")
    assert len({tuple(corpus["mentioned"]) for corpus in project.pieces("corpora")}) == 2
    within = project.table("results/atlas/within_groups.csv")
    both = tuned.merge(within, on=["seed", "corpus", "step", "group"])
    assert len(both) > 8 and both.eval("n_x == n_y and value_x != value_y").all()

    km = scores.query("permutation == 0 and seed == 0").set_index(
        ["model", "step", "corpus", "group"]
    )["value"]
    km = km.sort_index()
    tuned, toy = km[str(tiny("gpt2"))], km["nplm"]
    assert set(tuned.index.get_level_values("group")) == {"mentioned", "unmentioned"}
    assert tuned[0, "real"].equals(tuned[0, "shuffled"])
    assert not tuned[10, "real"].equals(tuned[10, "shuffled"])
    assert set(toy.index.get_level_values("group")) == {"mentioned"}
    assert toy[300, "real", "mentioned"] < toy[300, "shuffled", "mentioned"]

    runs = project.pieces("finetuned") + project.pieces("toys")
    assert len(runs) == 6 and all(run["loss"][-1] < run["loss"][0] for run in runs)
    assert "measures recall, not inference" in project.text(STUDY)
    assert "after the real atlas" in project.text(STUDY)


def test_the_toy_model_is_not_taken_for_a_probed_model_of_its_name(here):
    atlas = {"models": ["nplm"], "datasets": ["towns.csv"]}
    Project.create(here, model_catalog={"nplm": {"source": "known.npz"}}, atlas=atlas)
    stages = Stages(load_config())
    assert stages.fetch(stages.config.model("nplm"))  # as when tables.md is planned first
    (toy,) = AtlasGrid(stages).compared_models()
    assert (toy.model.label, toy.files) == ("Toy model", None)
