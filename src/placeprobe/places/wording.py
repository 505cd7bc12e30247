"""Countries as they stand in an English sentence."""

from functools import cache

from placeprobe.places.gazetteer import country_facts

#: These words in its name, or these codes, call for "the".
WORDS_WITH_ARTICLE = {"Islands", "Republic", "Territories", "Territory", "United"}
CODES_WITH_ARTICLE = {"BS", "GM", "IM", "KM", "MV", "PH", "SC", "VA"}
WITHOUT_ARTICLE = {"GS", "HM"}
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
    for code, name in country_facts()["name"].items():
        plain = name.removeprefix("The ")
        has_word = bool(WORDS_WITH_ARTICLE & set(name.split())) and code not in WITHOUT_ARTICLE
        has_article = has_word or plain != name or code in CODES_WITH_ARTICLE
        forms[code] = [f"the {plain}", plain] if has_article else [plain]
        if code in OTHER_FORMS:
            forms[code].append(OTHER_FORMS[code])
    return forms
