"""The World study on a small table, which a server on loopback holds."""

import hashlib
import threading
import warnings
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.data import towns
from support.models import plain_vectors
from support.project import Project

from placeprobe.config import load_config
from placeprobe.errors import TableError
from placeprobe.places.dataset import DatasetEntry
from placeprobe.places.download import WORLD_SHA256
from placeprobe.probing.probes.ridge import Ridge
from placeprobe.workflow.launch import preset_file

WORLD, PLACES = "results/world.md", towns(20)
TABLE = PLACES[["name", "latitude", "longitude"]].assign(
    name=PLACES["name"].where(PLACES.index % 2 == 0, PLACES["name"] + ", " + PLACES["country"]),
    is_test=PLACES.index % 3 == 0,
)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A dataset's entry."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    TABLE.to_csv(tmp_path / "world_place.csv", index=False)
    sha256 = hashlib.sha256((tmp_path / "world_place.csv").read_bytes()).hexdigest()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"source": f"http://127.0.0.1:{server.server_port}/world_place.csv", "sha256": sha256}
        server.shutdown()


def test_a_table_is_fetched_once_and_only_with_its_checksum(served, tmp_path):
    with pytest.raises(TableError, match=r"could not be fetched.*does not match"):
        DatasetEntry(**served | {"sha256": "0" * 64}).read()
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert list(DatasetEntry(**served).read().places["name"]) == list(TABLE["name"])
    (tmp_path / "world_place.csv").unlink()
    assert len(DatasetEntry(**served).read().places) == len(TABLE)
    with pytest.raises(TableError, match="404"):
        DatasetEntry(**served | {"sha256": "1" * 64}).read()


def test_the_preset_names_the_published_file():
    entry = load_config([preset_file("world")], local=False).dataset("world")
    assert entry.sha256 == WORLD_SHA256 and entry.source.endswith("/world_place.csv")


def test_only_the_published_table_gets_no_warning_of_its_countries(tmp_path, monkeypatch):
    PLACES.replace({"country": {"IT": "Tuscany"}}).to_csv(path := tmp_path / "a.csv", index=False)
    with pytest.warns(UserWarning, match="countries are not known"):
        assert DatasetEntry(source=str(path)).read().account.warnings
    published = hashlib.sha256(path.read_bytes()).hexdigest()
    monkeypatch.setattr("placeprobe.places.download.WORLD_SHA256", published)
    with warnings.catch_warnings(action="error"):
        assert not DatasetEntry(source=str(path)).read().account.warnings


def test_the_scores_are_scikit_learns(served, tmp_path, tiny):
    model = str(tiny("neox"))
    project = Project.create(tmp_path / "own", models=[model], dataset_catalog={"world": served})
    project.prepare(WORLD)
    project.run(WORLD)
    scores = project.table("results/world/scores.csv").query("model == @model and metric == 'r2'")
    found = scores.set_index(["layer", "names"])["value"]
    truth, is_test = TABLE[["latitude", "longitude"]].to_numpy(), TABLE["is_test"].to_numpy()

    def r2(layer, train, test):
        x = plain_vectors(model, TABLE["name"], "Where is {name} in the world?", [layer], "last")
        probe = make_pipeline(StandardScaler(), RidgeCV(Ridge().alphas))
        return r2_score(
            truth[test], probe.fit(x[train].astype(float), truth[train]).predict(x[test])
        )

    has_comma = TABLE["name"].str.contains(",").to_numpy()
    for names, subset in {"all": True, "comma": has_comma, "no comma": ~has_comma}.items():
        assert found["last", names] == pytest.approx(r2(-1, ~is_test, is_test & subset), abs=1e-3)
    (chosen,) = set(scores["layer"]) - {"last"}
    assert found[chosen, "all"] == pytest.approx(r2(int(chosen), ~is_test, is_test), abs=1e-3)
    assert "not the whole published one" in project.text(WORLD)

    (sweep,) = project.ask(WORLD).plan.studies["world"].current().sweeps
    tried = pd.read_parquet(project / sweep.validation.path(".parquet"))
    assert not np.any(is_test[tried["place"]])
    assert tried.groupby("layer")["value"].mean().idxmax() == chosen

    project.run("prune")
    assert not project.pending(WORLD)
