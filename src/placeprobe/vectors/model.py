"""A model as it was selected, and its vectors in memory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from placeprobe.arrays import Floats
from placeprobe.errors import ConfigError
from placeprobe.models.fetch import Origin, fetch
from placeprobe.vectors.average import distinct, for_places, mean_of, resolve_layers
from placeprobe.vectors.baselines import Unvectored
from placeprobe.vectors.progress import with_progress
from placeprobe.vectors.source import Source


@dataclass(frozen=True)
class Reading:
    """How a name's vector is taken from a model."""

    contexts: Sequence[str] = ("{name}",)
    layers: Sequence[int] = (0,)
    pooling: str = "mean"

    def of(self, source: Source) -> "Reading":
        """Only what matters to the source, in one order."""
        if not source.contextual:
            return Reading()
        return Reading(sorted(self.contexts), sorted(self.layers), self.pooling)


@dataclass(frozen=True)
class Model:
    name: str  # as typed in the config
    label: str
    source: Source
    origin: Origin | None = None  # A baseline has no files.
    optional: bool = False

    @property
    def identifier(self) -> str:
        """What it is, whatever the user calls it: a hub id, a path or a kind of baseline."""
        return self.origin.source if self.origin else self.source.kind

    @property
    def is_baseline(self) -> bool:
        return not self.origin or self.source.is_untrained

    @property
    def has_vectors(self) -> bool:
        return not isinstance(self.source, Unvectored)

    def require_vectors(self) -> None:
        if not self.has_vectors:
            raise ConfigError(
                f"{self.name} is fitted to each training fold, and has no vectors. Keep it under "
                "`strict.baselines`, and use char-ngrams here."
            )

    def embed(self, names: Sequence[str], reading: Reading, device: str) -> Floats:
        """[names, width]: what the rules `embed` and `average` would store."""
        self.require_vectors()
        reading, unique, path = reading.of(self.source), distinct(names), ""
        if self.origin:
            files = fetch(self.origin)
            path = files.path
            if files.layers:
                resolve_layers(reading.layers, files.layers, self.label)
        encodings = self.source.encode(path, unique, reading.contexts, reading.pooling, device)
        contexts = (with_progress(each.batches, len(unique), self.label) for each in encodings)
        return for_places(mean_of(contexts, len(unique), reading.layers, self.label), names)


def told_apart(models: list[Model]) -> list[Model]:
    """Where several have one label, each gets its name in the config too."""
    labels = Counter(model.label for model in models)
    return [replace(m, label=f"{m.label} ({m.name})") if labels[m.label] > 1 else m for m in models]
