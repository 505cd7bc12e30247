"""Feed the readers of tables and vectors damaged files. Any error but ours is a fault.

python benchmarks/fuzz.py [SECONDS] [SEED]
"""

import bz2
import gzip
import io
import json
import random
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from gensim.models import KeyedVectors

from placeprobe import PlaceprobeError, read_places
from placeprobe.places.dataset import Dataset
from placeprobe.vectors.precomputed import Precomputed
from placeprobe.vectors.static import Static

PLACES = read_places("geonames-countries").head(8)
NAMES = list(PLACES["name"])
WORDS = b"""nan inf 1e999 -0 null true [] {} NA =A1 POINT( ) 1,5 99999999999999999999 " ' ; , | \\
name lat country population wkt \xff \xc3\xbc \xef\xbb\xbf \x00""".split(b" ")
WORDS += [b"", b" ", b"\n", b"\r", b"\t"]


def tables(folder: Path) -> None:
    wkt = PLACES.apply("POINT({0.longitude} {0.latitude})".format, axis=1)
    PLACES.to_csv(folder / "plain.csv", index=False)
    PLACES.to_csv(folder / "european.csv", sep=";", decimal=",", encoding="cp1252")
    PLACES.to_csv(folder / "wide.tsv", sep="\t", encoding="utf-16")
    PLACES[["name", "country"]].assign(wkt=wkt).to_csv(folder / "points.csv")
    PLACES.to_parquet(folder / "places.parquet", compression=None)
    PLACES.to_excel(folder / "places.xlsx", index=False)
    features, dump = [], ""
    for row in PLACES.itertuples():
        point = {"type": "Point", "coordinates": [row.longitude, row.latitude]}
        features.append({"geometry": point, "properties": {"name": row.name, "pop": 5}})
        cells = [1, row.name, "", "", row.latitude, row.longitude, "P", "PPL", row.country]
        dump += "\t".join(map(str, [*cells, *[""] * 5, 5, "", 1, "UTC", "2020-01-01"])) + "\n"
    (folder / "places.geojson").write_text(json.dumps({"features": features}))
    (folder / "dump.txt").write_text(dump)


def borders(folder: Path) -> None:
    pd.DataFrame({"from": NAMES[1:], "to": NAMES[:-1]}).to_csv(folder / "pairs.csv", index=False)


def word_vectors(folder: Path) -> None:
    """Not gensim's own format: a damaged pickle can run any code."""
    words = KeyedVectors(2)
    words.add_vectors(
        [n.replace(" ", "_") for n in NAMES], PLACES[["latitude", "longitude"]].values
    )
    words.save_word2vec_format(str(folder / "a.txt"))
    words.save_word2vec_format(str(folder / "glove.txt"), write_header=False)
    words.save_word2vec_format(str(folder / "a.bin"), binary=True)


def arrays(folder: Path) -> None:
    np.savez(folder / "a.npz", names=NAMES, vectors=np.eye(8))
    pd.DataFrame({"name": NAMES, "v": list(np.eye(8))}).to_parquet(folder / "a.parquet")


def read_table(path: Path) -> None:
    options = random.choice(
        [{}, {"incomplete_rows": "skip"}, {"keep": True}, {"min_population": 1}]
    )
    places = read_places(path, **options)
    assert np.isfinite(places[["latitude", "longitude"]]).all(axis=None)


READERS: dict[Callable[[Path], None], Callable[[Path], object]] = {
    tables: read_table,
    borders: lambda path: Dataset.of(PLACES, path),
    word_vectors: lambda path: Static().vectors(str(path), NAMES),
    arrays: lambda path: Precomputed().vectors(str(path), NAMES),
}


def damaged(data: bytes) -> bytes:
    if data.startswith(b"PK") and random.random() < 0.8:  # Inside, past the archive's checksums.
        with (
            zipfile.ZipFile(io.BytesIO(data)) as old,
            zipfile.ZipFile(out := io.BytesIO(), "w") as new,
        ):
            victim = random.choice(old.namelist())
            for name in old.namelist():
                new.writestr(name, damaged(old.read(name)) if name == victim else old.read(name))
        return out.getvalue()
    for _ in range(random.choice([1, 1, 2, 5])):
        start = random.randrange(len(data) + 1)
        end = start + random.choice([0, 1, 1, 3, 8, 40, len(data)])
        middle = random.choice([*WORDS, random.randbytes(1), data[start:end] * 2])
        data = data[:start] + middle + data[end:]
    return data


def main(seconds: float, seed: int, folder: Path) -> int:
    random.seed(seed)
    samples = []
    for write, read in READERS.items():
        (own := folder / write.__name__).mkdir()
        write(own)
        samples += [(file.name, file.read_bytes(), read) for file in sorted(own.iterdir())]
    counts, deadline = Counter[str](), time.monotonic() + seconds
    while time.monotonic() < deadline:
        name, whole, read = random.choice(samples)
        data = damaged(whole)
        if random.random() < 0.1 and not name.endswith(".npz"):
            suffix, packed = random.choice(
                [(".gz", gzip.compress(data, mtime=0)), (".bz2", bz2.compress(data))]
            )
            name, data = name + suffix, random.choice([packed, damaged(packed)])
        (folder / name).write_bytes(data)
        try:
            read(folder / name)
            counts["read"] += 1
        except PlaceprobeError:
            counts["refused"] += 1
        except Exception:
            counts["faults"] += 1
            print(f"{name}: {data[:2000]!r}\n{traceback.format_exc()}")
    print(f"{counts['read']:,} read, {counts['refused']:,} refused, {counts['faults']:,} faults")
    return int(counts["faults"] > 0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    seconds, seed = (*map(int, sys.argv[1:]), *(600, 0)[len(sys.argv) - 1 :])
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(seconds, seed, Path(scratch)))
