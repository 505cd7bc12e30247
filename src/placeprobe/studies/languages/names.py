"""A dataset's names in each language."""

import re
import warnings

import pandas as pd

from placeprobe.errors import ConfigError, warn
from placeprobe.places import gazetteer
from placeprobe.places.columns import Column, parsed
from placeprobe.places.values import clean_name, warn_of_ids
from placeprobe.studies.languages.settings import CODE, normal
from placeprobe.text import match_key
from placeprobe.workflow.stages import Stages

#: The header of one language's names, such as name_de, NAME_DE or OpenStreetMap's name:de.
HEADER = re.compile(f"name[-_:. ]({CODE})", re.IGNORECASE)
#: What programs write for a missing name. Case matters, since Nan and None are places.
PLACEHOLDERS = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N"}

#: For each language, every place's name. A place that has no name in it has "".
Names = dict[str, list[str]]


def names_of(stages: Stages, dataset: str, codes: list[str]) -> Names:
    if stages.config.dataset(dataset).source == "geonames-countries":
        return _of_countries(stages, dataset, codes)
    table = stages.dataset(dataset)
    headers: dict[str, list[str]] = {}
    for match in filter(None, map(HEADER.fullmatch, table.available)):
        headers.setdefault(normal(match[1]), []).append(match[0])
    if headers and "en" not in headers and "en" in map(normal, codes):
        headers["en"] = ["name"]
        message = f"languages: {dataset} has no name_en, so its plain names are taken as English."
        warn(message)
    chosen = {}
    for code in codes:
        if normal(code) not in headers:
            cure = f"Remove {code} from that list, or give the table a column name_{code}"
            raise _lacks(dataset, code, sorted(headers), cure)
        chosen[code], *others = headers[normal(code)]
        if others:
            raise ConfigError(
                f"languages: {dataset} has two columns for {code}: {chosen[code]} and {others[0]}. "
                "Rename one."
            )
    with warnings.catch_warnings(action="ignore"):  # The report counts the names that are missing.
        places = stages.read(dataset, [Column(header) for header in chosen.values()]).places
    places = places.set_index(places["name"].rename("place"))
    return {code: _checked(places[header], dataset) for code, header in chosen.items()}


def _checked(cells: pd.Series, dataset: str) -> list[str]:
    """Check the cells as any names are checked, except that one may be empty."""
    names = parsed(cells.fillna(""), lambda cell: _name(str(cell)), dataset)
    warn_of_ids(names, f"{dataset}, {cells.name}")
    return list(names)


def _name(cell: str) -> str:
    name = clean_name(cell) if cell else ""
    return name if match_key(name) and name not in PLACEHOLDERS else ""


def _of_countries(stages: Stages, dataset: str, codes: list[str]) -> Names:
    found, countries = {}, stages.dataset(dataset).places["country"]
    for code in codes:
        names = gazetteer.country_names_in(normal(code))
        if len(names) <= len(gazetteer.country_facts()) / 2:
            known = gazetteer.languages_of_countries()
            raise _lacks(dataset, code, known, f"Remove {code} from that list")
        found[code] = [names.get(country, "") for country in countries]
    return found


def _lacks(dataset: str, code: str, known: list[str], cure: str) -> ConfigError:
    has = f"It has: {', '.join(known)}" if known else "It has no columns such as name_de"
    return ConfigError(f"languages.codes: {dataset} has no names in {code}. {has}. {cure}.")
