"""The manual's examples, keys and links."""

import doctest
import re

import pytest
from support.models import real_tokenizer
from support.project import REPOSITORY

from placeprobe.config import Config, load_config
from placeprobe.config.catalogs import PROBES
from placeprobe.config.models import ModelEntry
from placeprobe.places.dataset import DatasetEntry
from placeprobe.studies.atlas.settings import AtlasSettings, AtlasToy
from placeprobe.studies.nplm.settings import Experiment, NplmSettings
from placeprobe.studies.strict.settings import StrictSettings

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def test_the_librarys_examples():
    real_tokenizer("distilbert/distilgpt2")
    outcome = doctest.testfile(str(REPOSITORY / "docs/library.md"), False, encoding="utf-8")
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_configs_are_valid_and_links_lead_somewhere(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    examples = re.findall(r"```yaml\n(.*?)```", text, re.S)
    for example in examples if page.name != "extending.md" else ():  # test_extending runs those.
        (tmp_path / "example.yaml").write_text(example, encoding="utf-8")
        assert load_config([tmp_path / "example.yaml"], local=False) != load_config(local=False)
    for link in re.findall(r"\]\((?!https:)([^)#]+)", text):
        assert (page.parent / link).exists(), link


def test_every_key_is_documented():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    entries = [ModelEntry, DatasetEntry, *PROBES.values()]
    sections = [StrictSettings, NplmSettings, Experiment, AtlasSettings, AtlasToy]
    keys = {key for section in [Config, *entries, *sections] for key in section.model_fields}
    assert not {key for key in keys if not re.search(f"`{key}[`:]", manual)}


def test_the_picture_has_every_rule():
    rules = "".join(path.read_text("utf-8") for path in (REPOSITORY / "workflow/rules").iterdir())
    drawn = re.findall(r">(\w+)</text>", (REPOSITORY / "docs/rules.svg").read_text("utf-8"))
    assert {*drawn, "prune"} == set(re.findall(r"^(?:rule|checkpoint) (\w+):", rules, re.M))
