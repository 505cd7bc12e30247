"""The manual's examples, keys and links."""

import doctest
import re

import pytest
from support.models import real_tokenizer
from support.project import REPOSITORY

from placeprobe.config import Config, catalogs, load_config, studies

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def test_the_librarys_examples():
    real_tokenizer("distilbert/distilgpt2")
    outcome = doctest.testfile(str(REPOSITORY / "docs/library.md"), False, encoding="utf-8")
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_configs_are_valid_and_links_lead_somewhere(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    for example in re.findall(r"```yaml\n(.*?)```", text, re.S):
        (tmp_path / "example.yaml").write_text(example, encoding="utf-8")
        assert load_config([tmp_path / "example.yaml"], local=False) != load_config(local=False)
    for link in re.findall(r"\]\((?!https:)([^)#]+)", text):
        assert (page.parent / link).exists(), link


def test_every_key_is_documented():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    entries = [catalogs.ModelEntry, catalogs.DatasetEntry, *catalogs.REGRESSORS.values()]
    sections = [studies.Strict, studies.Nplm, studies.Experiment, studies.Atlas, studies.AtlasToy]
    keys = {key for section in [Config, *entries, *sections] for key in section.model_fields}
    assert not {key for key in keys if not re.search(f"`{key}[`:]", manual)}
