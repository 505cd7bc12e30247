"""Write the atlas, and its control: the same text with the names shuffled."""

from placeprobe.checksums import digest
from placeprobe.files import write_json, write_text
from placeprobe.pieces.recipe import require_unchanged
from placeprobe.studies.atlas.steps.corpus import make_corpora
from placeprobe.toy.corpus import read_text
from placeprobe.workflow.job import making

with making(snakemake) as atlas:
    text = read_text(atlas.text) if atlas.text else None
    require_unchanged(atlas.text, atlas.content, None if text is None else digest(text))
    corpora = make_corpora([piece.table() for piece in atlas.places], text, atlas.writing)
    write_text(snakemake.output.real, corpora.real)
    write_text(snakemake.output.shuffled, corpora.shuffled)
    lines = corpora.real.splitlines()
    record = {"mentioned": corpora.mentioned, "lines": len(lines), "sample": lines[:3]}
    write_json(snakemake.output.record, record)
