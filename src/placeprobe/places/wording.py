"""Countries as they stand in an English sentence."""

from functools import cache

from placeprobe.places.gazetteer import country_facts

#: These words in its name, or these codes, call for "the".
WORDS_WITH_ARTICLE = {"Islands", "Republic", "Territories", "Territory", "United"}
CODES_WITH_ARTICLE = {"BS", "GM", "IM", "KM", "MV", "PH", "SC", "VA"}
#: In place of a name that is a list or a title. A masked model pays a pass for each length.
SHORT_NAMES = {
    "BQ": "Bonaire",
    "GS": "South Georgia",
    "HM": "Heard Island",
    "KN": "Saint Kitts",
    "PM": "Saint Pierre",
    "SJ": "Svalbard",
    "ST": "Sao Tome",
    "TC": "Turks and Caicos",
    "UM": "Minor Outlying Islands",
    "VC": "Saint Vincent",
    "VI": "Virgin Islands",
}
OTHER_FORMS = {
    "CI": "Côte d'Ivoire",
    "CV": "Cape Verde",
    "CZ": "the Czech Republic",
    "MK": "Macedonia",
    "MM": "Burma",
    "MO": "Macau",
    "PS": "Palestine",
    "SZ": "Swaziland",
    "TL": "East Timor",
}


@cache
def country_forms() -> dict[str, list[str]]:
    """By code. The first form is the usual one."""
    forms = {}
    for code, name in (country_facts()["name"].to_dict() | SHORT_NAMES).items():
        plain = name.removeprefix("The ")
        has_word = bool(WORDS_WITH_ARTICLE & set(name.split()))
        has_article = has_word or plain != name or code in CODES_WITH_ARTICLE
        forms[code] = [f"the {plain}", plain] if has_article else [plain]
        if code in OTHER_FORMS:
            forms[code].append(OTHER_FORMS[code])
    return forms
