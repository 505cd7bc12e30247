"""The whole plan: each study's pieces, given what is known of the optional models."""

from collections.abc import Callable
from pathlib import Path

from placeprobe.config import Config
from placeprobe.files import HOME, PACKAGE, read_json, write_json
from placeprobe.plan.atlas import AtlasPlanner
from placeprobe.plan.data import DataPlanner, Places
from placeprobe.plan.digests import digest, files_digest
from placeprobe.plan.nplm import plan_nplm
from placeprobe.plan.pieces import Piece, Pieces, Study, file_stems
from placeprobe.plan.probes import ProbePlanner
from placeprobe.plan.protocols import ProtocolPlanner

STUDIES = ("paper", "strict", "nplm", "atlas")


class Plan:
    def __init__(self, config: Config) -> None:
        self.config, self.pieces = config, Pieces()
        self.data = DataPlanner(config, self.pieces)
        self.probing = ProbePlanner(config, self.pieces)
        self._studies: dict[tuple[str, frozenset[str]], Study] = {}

    def study(self, name: str, unavailable: frozenset[str] = frozenset()) -> Study:
        if (name, unavailable) not in self._studies:
            protocols = ProtocolPlanner(self.config, self.data, self.probing, unavailable)
            planners: dict[str, Callable[[], Study]] = {
                "paper": protocols.paper,
                "strict": protocols.strict,
                "nplm": lambda: plan_nplm(self.config.nplm, self.pieces),
                "atlas": lambda: AtlasPlanner(self.config, self.data, self.probing).plan(),
            }
            self._studies[name, unavailable] = planners[name]()
        return self._studies[name, unavailable]

    def current(self, name: str) -> Study:
        """The study without the optional models that are known to be unavailable."""
        tried = {model: Path(piece.path()) for model, piece in self.optional(name).items()}
        failed = (
            model for model, path in tried.items() if path.exists() and read_json(path)["error"]
        )
        return self.study(name, frozenset(failed))

    def optional(self, study: str) -> dict[str, Piece]:
        """For each optional model of a study, the piece that says whether it can be fetched."""
        entries = self.study(study).index.get("models", [])
        optional = (self.config.model(e["model"]) for e in entries if e.get("availability"))
        return {model.name: self.data.availability(model) for model in optional}

    def public_places(self) -> dict[str, Places]:
        """The datasets by their name in results/places."""
        datasets = {name: self.data.places(name) for name in self.config.datasets}
        stems = file_stems({name: places.stem for name, places in datasets.items()})
        return {stems[name]: places for name, places in datasets.items()}

    def write_manifest(self, name: str) -> None:
        """Record what a study's targets are made of. The file is touched only if that changed."""
        code = [path for path in sorted(PACKAGE.rglob("*")) if _is_reporting_code(path)]
        code += sorted((HOME / "workflow" / "scripts").glob("*.py"))
        made_of = {
            "code": digest([files_digest([path]) for path in code]),
            **self.study(name).index,
        }
        path = Path(manifest(name))
        try:
            unchanged = digest(read_json(path)) == digest(made_of)
        except (OSError, ValueError):
            unchanged = False
        if not unchanged:
            write_json(path, made_of)


def manifest(study: str) -> str:
    return f"results/manifests/{study}.json"


def _is_reporting_code(path: Path) -> bool:
    """Reports are cheap, so any change to the package's own files rebuilds them."""
    inside = path.relative_to(PACKAGE).parts
    return path.is_file() and "bundle" not in inside and "__pycache__" not in inside
