import gzip
import hashlib
import json
import os
import pickle
import tempfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gensim import downloader
from gensim.models import KeyedVectors, fasttext
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics.pairwise import cosine_similarity

from placeprobe import ConfigError, ModelError, embed, read_places
from placeprobe.cli import main

VECTORS = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)
NAMES = ["Rome", "New York", "Guinea-Bissau"]


def keyed(keys=("Rome", "New_York", "Guinea-Bissau")):
    words = KeyedVectors(4)
    words.add_vectors(list(keys), VECTORS)
    return words


WRITERS = {
    "a.bin": lambda path: keyed().save_word2vec_format(path, binary=True),
    "a.bin.gz": lambda path: keyed().save_word2vec_format(path, binary=True),
    "binary.txt": lambda path: keyed().save_word2vec_format(path, binary=True),
    "a.txt": lambda path: keyed().save_word2vec_format(path),
    "a.vec.gz": lambda path: keyed().save_word2vec_format(path),
    "glove.txt": lambda path: keyed().save_word2vec_format(path, write_header=False),
    "glove.txt.gz": lambda path: keyed().save_word2vec_format(path, write_header=False),
    "blank-end.txt": lambda path: Path(path).write_text(
        "".join(f"{key} {' '.join(map(str, keyed()[key]))}\r\n" for key in keyed().index_to_key)
        + " \n\n"
    ),
    "a.txt.bz2": lambda path: keyed().save_word2vec_format(path),
    "a.bin.xz": lambda path: keyed().save_word2vec_format(path, binary=True),
    "spaces-tabs-and-a-mark.txt": lambda path: Path(path).write_text(
        "".join(
            f"{key}\t{' '.join(map(str, row))}\n" for key, row in zip(NAMES, VECTORS, strict=True)
        )
        + ". . . 1 2 3 4\n  1 2 3 4\nRome 2 1 2 3 4\nRome 1 2 3 4\n",
        encoding="utf-8-sig",
    ),
    "cut-key.bin": lambda path: Path(path).write_bytes(
        b"4 4\n\xd0 "
        + bytes(16)
        + b"".join(f"{key} ".encode() + keyed()[key].tobytes() for key in keyed().index_to_key)
    ),
    "a.kv": lambda path: keyed().save(path, separately=["vectors"]),
    "hyphens.txt": lambda path: keyed(["Rome", "New-York", "Guinea-Bissau"]).save_word2vec_format(
        path
    ),
    "a.npz": lambda path: np.savez(path, names=NAMES, vectors=VECTORS),
    "lists.parquet": lambda path: pd.DataFrame({"name": NAMES, "v": list(VECTORS)}).to_parquet(
        path
    ),
    "wide.parquet": lambda path: pd.DataFrame(
        VECTORS, pd.Index(NAMES, name="name"), list("abcd")
    ).to_parquet(path),
}


@pytest.mark.parametrize("file", WRITERS)
def test_each_format(tmp_path, file):
    WRITERS[file](str(tmp_path / file))
    with pytest.warns(UserWarning, match="lacks 1 of 4 names"):
        vectors = embed(tmp_path / file, [*NAMES, "New Rome"], trust_remote_code=file == "a.kv")
    assert_allclose(vectors[:3], VECTORS, rtol=1e-6)
    assert np.isnan(vectors[3]).all()


def test_lower_casing_is_an_option(tmp_path):
    keyed(["rome", "new-york", "guinea-bissau"]).save_word2vec_format(str(tmp_path / "a.txt"))
    with pytest.warns(UserWarning, match="With `lowercase: true` in"):
        embed(tmp_path / "a.txt", NAMES)
    assert_allclose(embed(tmp_path / "a.txt", NAMES, lowercase=True), VECTORS, rtol=1e-6)


def test_a_prefix_is_shown_and_can_be_given(tmp_path):
    keyed([f"ENTITY/{key}" for key in keyed().index_to_key]).save(str(tmp_path / "a.kv"))
    with pytest.warns(UserWarning, match="With `prefix: 'ENTITY/'` in"):
        embed(tmp_path / "a.kv", NAMES, trust_remote_code=True)
    found = embed(tmp_path / "a.kv", NAMES, prefix="ENTITY/", trust_remote_code=True)
    assert np.array_equal(found, VECTORS)


class Payload:
    def __reduce__(self):
        return os.mkdir, ("opened",)


@pytest.mark.parametrize(
    ("name", "pack"), [("a.kv", bytes), ("a.txt", bytes), ("a.gz", gzip.compress)]
)
def test_a_pickle_is_not_opened_without_trust_whatever_it_is_called(here, name, pack):
    (here / name).write_bytes(pack(pickle.dumps(Payload())))
    entry = f"model_catalog={{{name}: {{optional: true}}}}"
    with pytest.raises(ConfigError, match=r"a pickle.*`trust_remote_code: true`"):
        embed(name, NAMES)
    with pytest.raises(SystemExit):
        main(["check", "--config", f"models=[{name}]", "datasets=[countries]", entry])
    assert not (here / "opened").exists()


def test_keys_in_another_encoding_are_named_as_the_cause(tmp_path):
    (tmp_path / "a.txt").write_text("München 1 2\nRome 3 4\n", encoding="cp1252")
    with pytest.warns(UserWarning, match="another encoding"):
        embed(tmp_path / "a.txt", ["München", "Rome"])


def zipped(file, *others):
    with zipfile.ZipFile(path := file.with_name(f"{file.name}.zip"), "w") as archive:
        archive.write(file, f"vectors/{file.name}")
        for name in others:
            archive.writestr(name, "")
    return path


@pytest.mark.parametrize("binary", [False, True])
def test_a_zip_archive_of_one_file(tmp_path, binary):
    keyed().save_word2vec_format(str(file := tmp_path / "a.vec"), binary=binary)
    assert_allclose(embed(zipped(file, "vectors/", "__MACOSX/._a.vec"), NAMES), VECTORS, rtol=1e-6)
    with pytest.raises(ModelError, match=r"zip archive of 2 files.*b\.vec.*Unpack it"):
        embed(zipped(file, "b.vec"), NAMES)


def test_a_pickle_in_a_zip_archive_must_be_trusted_too(tmp_path):
    keyed().save(str(file := tmp_path / "a.kv"))
    with pytest.raises(ConfigError, match="a pickle"):
        embed(zipped(file), NAMES)
    assert np.array_equal(embed(zipped(file), NAMES, trust_remote_code=True), VECTORS)


def test_fasttexts_own_format(tmp_path):
    keys = keyed().index_to_key
    model = fasttext.FastText([keys] * 5, vector_size=4, min_count=1, bucket=20, workers=1)
    fasttext.save_facebook_model(model, str(tmp_path / "a.bin"))
    (tmp_path / "a.bin.gz").write_bytes(gzip.compress((tmp_path / "a.bin").read_bytes()))
    for file in ("a.bin", "a.bin.gz", zipped(tmp_path / "a.bin")):
        assert_allclose(embed(tmp_path / file, NAMES), model.wv[keys], atol=1e-6)


def test_positions_are_no_dimensions(tmp_path):
    pd.DataFrame({"name": NAMES, "Lat": 1.0, "lng": 2.0, "x": 3.0}).to_parquet(
        tmp_path / "a.parquet"
    )
    with pytest.raises(ModelError, match=r"\['Lat', 'lng'\] would give the answers away"):
        embed(tmp_path / "a.parquet", NAMES)


def test_gensims_names_are_looked_up_in_their_own_case(tmp_path, monkeypatch):
    """The cache was copied without gensim's list of models, and nothing is written to it."""
    for name in ("glove-twitter-25", "fasttext-wiki-news-subwords-300"):
        (tmp_path / name).mkdir()
        words = keyed(["rome", "new_york", "guinea-bissau"])
        words.save_word2vec_format(str(tmp_path / name / f"{name}.gz"))
    monkeypatch.setattr(downloader, "BASE_DIR", str(tmp_path))
    monkeypatch.setattr(downloader, "DATA_LIST_URL", "")
    before = set(tmp_path.rglob("*"))
    assert_allclose(embed("glove-twitter-25", NAMES), VECTORS, rtol=1e-6)
    for name, entry in [
        ("glove-twitter-25", {"lowercase": False}),
        ("fasttext-wiki-news-subwords-300", {}),
    ]:
        with pytest.warns(UserWarning, match="lacks 3 of 3"):
            embed(name, NAMES, **entry)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a word and numbers"),
        (b"a,1,2\nb,3,4\n", "not a word and numbers"),
        (b"3 2\na 1 2\n", "promises 3 words, and there are 1"),
        (b"1 2\nb 1 2\na 3 4\n", "promises 1 words, and there are 2"),
        (b"a 1 2\nb 1\n", "line 2 has 1 numbers and not 2"),
        (b"b 1 2\na 1 2 3\n", "line 2 has 3 numbers and not 2"),
        (b"1 3\na 0,1 0,2 0,3\n", "line 2 has text among its numbers"),
        (b"PK\x03\x04", "not a zip file"),
        (b"a 1 2\rb 3 4\r", "carriage returns"),
        (b"a 1 1e99\n", "'a' is not finite"),
        (b"a 1 nan\n", "'a' is not finite"),
    ],
)
def test_a_damaged_file(tmp_path, content, message):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(ModelError, match=rf"a\.txt.*{message}"):
        embed(tmp_path / "a.txt", ["a"])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"names": NAMES}, "needs the arrays"),
        ({"names": NAMES[:2], "vectors": VECTORS}, "2 names and vectors of shape"),
        ({"names": ["A", "B", "A"], "vectors": VECTORS}, "row 3: 'A' already has another vector"),
        ({"names": ["A"], "vectors": [[1, np.inf]]}, "not finite"),
    ],
)
def test_bad_precomputed_vectors(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(ModelError, match=message):
        embed(tmp_path / "a.npz", NAMES)


class BusyAtFirst(SimpleHTTPRequestHandler):
    """Answers the first request for each file with "too many requests"."""

    def do_GET(self):
        if self.path in self.server.asked:
            return super().do_GET()
        self.server.asked.add(self.path)
        self.send_response(429)
        self.send_header("Retry-After", "0")
        return self.end_headers()


@pytest.mark.parametrize("count", [1, 2])
def test_a_broken_download_leaves_nothing_and_the_next_one_works(tmp_path, monkeypatch, count):
    """The server on loopback is laid out like gensim's, with the file in `count` parts."""
    name, cache = "word2vec-google-news-300", tmp_path / "cache"
    (served := tmp_path / "served" / name).mkdir(parents=True)
    keyed().save_word2vec_format(str(tmp_path / "whole.gz"), binary=True)
    whole = (tmp_path / "whole.gz").read_bytes()
    (served / "__init__.py").touch()
    parts = (
        [("", "", whole)] if count == 1 else [("_00", "-0", whole[:30]), ("_01", "-1", whole[30:])]
    )
    entry = {"file_name": f"{name}.gz", "parts": count}
    for suffix, key, content in parts:
        (last := served / f"{name}.gz{suffix}").write_bytes(content)
        entry[f"checksum{key}"] = hashlib.md5(content).hexdigest()
    (served.parent / "list.json").write_text(json.dumps({"corpora": {}, "models": {name: entry}}))
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))

    with HTTPServer(("127.0.0.1", 0), partial(BusyAtFirst, directory=served.parent)) as server:
        server.asked = set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(downloader, "DOWNLOAD_BASE_URL", address)
        monkeypatch.setattr(downloader, "DATA_LIST_URL", f"{address}/list.json")
        monkeypatch.setattr(downloader, "BASE_DIR", str(cache))
        try:
            last.write_bytes(content[:20])
            with pytest.raises(ModelError, match=r"could not download.*wrong checksum"):
                embed("word2vec", NAMES)
            assert not [*temporary.iterdir(), *cache.glob("*/")]
            last.write_bytes(content)
            (cache / f"{name}_tmp").mkdir()  # A download that is killed leaves this folder.
            assert np.array_equal(embed("word2vec", NAMES), VECTORS)
        finally:
            server.shutdown()
    assert {file.name for file in cache.glob("*/*")} == {"__init__.py", f"{name}.gz"}


@pytest.mark.parametrize("baseline", ["constant", "random-vectors", "char-ngrams"])
def test_a_baselines_vector_depends_on_the_name_alone(baseline):
    assert np.array_equal(embed(baseline, NAMES)[1], embed(baseline, ["Oslo", "New York"])[1])


def test_char_ngrams_keep_the_geometry_of_scikit_learns_unhashed_counts():
    names = read_places("geonames-cities")["name"][::40]
    vectors = embed("char-ngrams", names)
    counts = CountVectorizer(analyzer="char_wb", ngram_range=(1, 4)).fit_transform(names)
    gaps = np.abs(vectors @ vectors.T - cosine_similarity(counts))
    assert gaps.mean() < 0.007  # Hashing every n-gram gives 0.0178.
