"""The forms that country names take in an English sentence, such as "the Netherlands"."""

from functools import cache

from placeprobe.places.gazetteer import country_facts

#: A country's name takes "the" if it contains one of these words, or has one of these codes.
WORDS_WITH_ARTICLE = {"Islands", "Republic", "Territories", "Territory", "United"}
CODES_WITH_ARTICLE = {"BS", "GM", "IM", "KM", "MV", "PH", "SC", "VA"}
#: Replacements for long official names. A masked language model needs one forward pass for each
#: distinct length of answer, so long names are costly.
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
#: Alternative or former names that also count as naming the country.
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
    """Return the accepted forms of each country's name by country code, the usual form first."""
    forms = {}
    for code, name in (country_facts()["name"].to_dict() | SHORT_NAMES).items():
        plain = name.removeprefix("The ")
        has_word = bool(WORDS_WITH_ARTICLE & set(name.split()))
        has_article = has_word or plain != name or code in CODES_WITH_ARTICLE
        forms[code] = [f"the {plain}", plain] if has_article else [plain]
        if code in OTHER_FORMS:
            forms[code].append(OTHER_FORMS[code])
    return forms
