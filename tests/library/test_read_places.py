import bz2
import csv
import gzip
import io
import json
import lzma
import unicodedata
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from placeprobe import ConfigError, PlaceprobeError, TableError, read_places
from placeprobe.places import rows, table
from placeprobe.places.dataset import Dataset

pytestmark = pytest.mark.filterwarnings("ignore:.*is not UTF-8")

ROWS = [
    ("Zürich", 47.37, 8.55, 341730.0, "CH"),
    ("Null", 12.5, -70.0, 1200.0, "AW"),
    ("Swakopmund", -22.68, 14.53, 44725.0, "NA"),
    ("Bodø", 67.28, 14.4, 34073.0, "NO"),
    ("St. John's, East", 47.56, -52.71, 1110525.0, "CA"),
]
CLEAN = pd.DataFrame(ROWS, columns=["name", "latitude", "longitude", "population", "country"])
HEADER = "name,latitude,longitude"


def written(header, records, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([header, *records])
    return out.getvalue()


def hemisphere(value, letters):
    return f"{abs(value)}° {letters[value < 0]}"


def zipped(content, *others):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("data/places.csv", "readme.txt", "__MACOSX/._places.csv", *others):
            archive.writestr(name, content)
    return out.getvalue()


def geojson(table):
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [r.pop("longitude"), r.pop("latitude")]},
            "properties": r,
        }
        for r in table.to_dict("records")
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


def dump(*features):
    return "".join(
        f"{i}\t{name}\t\t\t47.{i}\t8.{i}\t{kind}\tX\tCH\t\t\t\t\t\t9\t\t5\tUTC\t2020-01-01\n"
        for i, (name, kind) in enumerate(features)
    )


#: Headers of a column that holds both coordinates, each with its format of (latitude, longitude).
POSITIONS = {
    "coordinates": "{0}, {1}",
    "Geo Point": "({0}; {1})",
    "lon_lat": "[{1}, {0}]",
    "coordinates (x, y)": "{1}, {0}",
    "geometry": "MultiPoint (({1} {0}))",
    "WKT": "POINT ({1} {0})",
    "geom": "SRID=4326;POINT Z({1} {0} 12)",
}
PACKINGS = [bytes, gzip.compress, bz2.compress, lzma.compress, zipped]
FORMS = {
    "geojson": geojson(CLEAN.assign(x=1, y=2, location="3, 4")),
    "wikidata": written(
        ["city", "cityLabel", "coord", "population", "country", "countryLabel"],
        [(f"http://q/Q{p}", n, f"Point({o} {a})", p, "http://q/Q1", c) for n, a, o, p, c in ROWS],
    ).encode(),
    "a code column, and two names that agree": written(
        ["name", "city", "lat", "lon", "population", "code"], [(row[0], *row) for row in ROWS]
    ).encode(),
    "a second country column that does not fit the positions": written(
        [*CLEAN.columns[:4], "cc", "iso2"], [(*row[:4], "JP", row[4]) for row in ROWS]
    ).encode(),
    "capitals": written(
        ["CapitalName", "CapitalLatitude", "CapitalLongitude", "population", "CountryName"], ROWS
    ).encode(),
    "plain": CLEAN.to_csv(index=False).encode(),
    "pandas index": CLEAN.to_csv().encode(),
    "utf-16 tabs": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "old mac lines": CLEAN.to_csv(index=False, lineterminator="\r").encode(),
    "european": CLEAN.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
    "decomposed": unicodedata.normalize("NFD", CLEAN.to_csv(index=False)).encode(),
    "titles and gaps": (
        "sep=,\nMy towns,,\n\n"
        + written(
            [" City ", "Lat (°N)", "LNG", "Pop.", "Country"],
            [[], *((n, a, o, f"{p:,.0f}", c) for n, a, o, p, c in ROWS), [""] * 5],
        )
    ).encode("utf-8-sig"),
    "hemispheres and country names": written(
        CLEAN.columns,
        [
            (n, hemisphere(a, "NS"), hemisphere(o, "EW"), f"{p:,.0f}".replace(",", " "), country)
            for (n, a, o, p, _), country in zip(
                ROWS, ["Switzerland", "ABW", "namibia", "Norge", "ca"], strict=True
            )
        ],
        delimiter="|",
    ).encode(),
    "maxmind": written(
        ["Country", "City", "AccentCity", "Region", "Population", "Latitude", "Longitude"],
        [(c.lower(), n.lower(), n, "01", int(p), a, o) for n, a, o, p, c in ROWS],
    ).encode("latin-1"),
    "geonames": "".join(
        f'{i}\t{n}\tx\t"odd,other\t{a}\t{o}\tP\tPPL\t{c}\t\t\t\t\t\t{p:.0f}\t\t5\tUTC\t2020-01-01\r\n'
        for i, (n, a, o, p, c) in enumerate(ROWS)
    ).encode(),
}


def read(folder, content, **options):
    path = folder / "places.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_places(path, **options)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_table(tmp_path, form):
    assert_frame_equal(read(tmp_path, FORMS[form]), CLEAN)


def test_parquet_and_workbooks(tmp_path):
    CLEAN.set_index("name").to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"notes": ["read me"]}).to_excel(book, sheet_name="About")
        CLEAN.to_excel(book, sheet_name="Places", startrow=2, startcol=1, index=False)
    assert_frame_equal(read_places(tmp_path / "a.parquet"), CLEAN)
    assert_frame_equal(read_places(tmp_path / "a.xlsx"), CLEAN)


@settings(max_examples=150)
@given(
    records=st.lists(
        st.tuples(
            st.from_regex(r"[A-Za-zéøß][a-zü,;|'\"#.=-]{0,8}( [A-Z][a-z]{1,5})?", fullmatch=True),
            st.integers(-90_000, 90_000).map(lambda n: n / 1000),
            st.integers(-180_000, 180_000).map(lambda n: n / 1000),
            st.integers(0, 10**9).map(float),
        ),
        min_size=1,
        max_size=6,
    ),
    delimiter=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    grouped=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    order=st.permutations(range(4)),
    position=st.sampled_from([None, None, "geojson", *POSITIONS]),
    pack=st.sampled_from(PACKINGS),
)
def test_any_dialect_reads_back(
    tmp_path_factory,
    records,
    delimiter,
    decimal,
    grouped,
    encoding,
    ending,
    quoting,
    order,
    position,
    pack,
):
    marks = str.maketrans(".,", ",." if decimal == "," else ".,")
    header = list(CLEAN.columns[:4])
    cells = [
        [name, *(text.translate(marks) for text in (str(a), str(o), f"{p:{',' * grouped}.0f}"))]
        for name, a, o, p in records
    ]
    if position in POSITIONS:
        header[1:3] = position, "note"
        for row in cells:
            row[1:3] = POSITIONS[position].format(*row[1:3]), ""
    header, *cells = ([row[i] for i in order] for row in [header, *cells])
    text = written(header, cells, delimiter=delimiter, lineterminator=ending, quoting=quoting)
    expected = pd.DataFrame(records, columns=CLEAN.columns[:4])
    content = geojson(expected) if position == "geojson" else text.encode(encoding)
    assert_frame_equal(read(tmp_path_factory.mktemp("dialect"), pack(content)), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (f"{HEADER}\n", "holds no places"),
        ("name,latitude,depth\nA,1,2", "line 1: no longitude column"),
        ("gmina,lat,lon,country\nA,1,2,Poland\nB,3,4,Poland", "has no name column"),
        ("lat,lon,country\n1,2,PL\n3,4,DE", "has no name column"),
        ("name,city,lat,lon\nA,B,1,2", "'name' and 'city' could each be the name"),
        (f"{HEADER}\nA,1,2\nB,1,5,2,5", "line 3: 5 fields, but the header has 3"),
        (f"{HEADER}\nA,1", "line 2: 2 fields"),
        (f"{HEADER}\n\nA,1,2\n ,3,4", "line 4: the name is empty"),
        (f"{HEADER}\nA,,2", "line 2: the latitude is empty"),
        (f"{HEADER}\nA,nan,2", "line 2: the latitude 'nan' is not a number"),
        (f"{HEADER}\nA,139.7,35.7", "line 2: the latitude 139.7 .* swapped"),
        (f"{HEADER}\nA,1,200", "line 2: the longitude 200 is outside"),
        (f"{HEADER}\nA,12 E,41 N", "line 2: .* has the letter E"),
        (f"{HEADER}\nA,-12 S,41", "both a minus sign and a hemisphere"),
        (f'{HEADER}\n"A,1,2\nB,3,4\nC",5,6', "line 2: a quoted cell runs on"),
        (f'{HEADER}\nA,1,2\n"B,3,4\n', "line 3"),
        (f"{HEADER}\n{'x' * 301},1,2", "line 2: .* longer than 300"),
        (f"{HEADER},population\nA,1.5,2,7.995", "line 2: the population '7.995' is ambiguous"),
        (f"{HEADER},population\nA,1,2,-5", "line 2: the population '-5' is not a number"),
        (f"{HEADER},Population (millions)\nA,1,2,5", "in another unit"),
        (f"{HEADER},country\nOslo,10.7,59.9,NO\nRiga,24.1,56.9,LV\nBern,7.4,46.9,CH", "swapped"),
        (b"\x00\x01\x02\xff", "not text"),
        (b"PK\x03\x04junk", "is not a valid zip archive or xlsx workbook"),
        (b"PAR1junk", "damaged"),
        (gzip.compress(FORMS["plain"], mtime=0)[:-9], "damaged"),
        (zipped(FORMS["plain"], "more.tsv"), "several tables"),
        ("1,Bern,46.95,7.45\n2,Thun,46.75,7.62", "no header row. Add one"),
        ("city,lat,lon\nhttp://q/Q70,46.9,7.4", "'city' holds ids"),
        (f"{HEADER}\nA,,2", "incomplete_rows: skip"),
        ('name,wkt\nA,"POLYGON((1 2, 3 4))"', "line 2: .* is not a point"),
        ('name,coordinates\nA,"[7.4, 46.9]"', "which number is which"),
        ('name,geom\nA,"(7.4,46.9)"', "which number is which"),
        ('name,gps,point\nA,"1, 2","3, 4"', "{latitude: HEADER, longitude: HEADER}"),
        ("museumLabel,cityLabel,gps\nA,B,1 2", "'museumLabel' and 'cityLabel' could each be"),
        (zipped(b"5.1", "places.shp"), "is a shapefile"),
        ("CountryName,CapitalName,lat,lon\nPeru,Lima,-12,-77", "and 'CapitalName' could each be"),
        ("name,x,y\nBern,2600000,1200000", "Convert it to degrees"),
        ('{"rows": []}', "no FeatureCollection"),
        (dump(("Eiger", "T")), "holds no towns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, message):
    with pytest.raises(PlaceprobeError, match=f"places.csv.*{message}"):
        read(tmp_path, content)


def test_a_table_of_countries_needs_no_other_name(tmp_path):
    places = read(tmp_path, "Country,lat,lon\nPeru,-10,-76\nMali,17,-4")
    assert places[["name", "country"]].to_numpy().tolist() == [["Peru", "PE"], ["Mali", "ML"]]


@pytest.mark.parametrize(
    "content",
    [
        "item,country,lat,lon\n1,Peru,-10,-76",
        "country,capital_city,lat,lon\nPeru,Lima,-10,-76",
        "name,y,x,capital_lat,capital_lon\nPeru,-10,-76,-12,-77",
        "x,xLabel,location\nwd:Q419,Peru,Point(-76 -10)",
        pytest.param(f"name,lat,lon,shape\nPeru,-10,-76,{'1 ' * 10**5}", id="a long cell"),
    ],
)
def test_a_rarer_header_does_not_displace_a_usual_one(tmp_path, content):
    assert read(tmp_path, content).iloc[0, :3].tolist() == ["Peru", -10, -76]


def test_minutes_and_seconds(tmp_path):
    places = read(tmp_path, f"{HEADER}\nA,33°52′12″S,W 70° 30'")
    assert places.iloc[0, 1:].tolist() == pytest.approx([-33.87, -70.5])


def test_an_unknown_population_keeps_its_place(tmp_path):
    content = f"{HEADER},population\nA,1,2,\nB,3,4,-99\nC,5,6,500\nD,7,8\nE,9,9,n/a"
    assert read(tmp_path, content)["population"].isna().tolist() == [True, True, False, True, True]
    assert read(tmp_path, content, min_population=500)["name"].tolist() == ["C"]


def test_columns_and_encoding_can_be_given(tmp_path):
    content = "gmina,name,n,e,country\nŁódź,x,51.8,19.5,?!".encode("cp1250")
    columns = {"name": "Gmina", "latitude": "n", "longitude": "e", "country": None}
    places = read(tmp_path, content, columns=columns, encoding="cp1250")
    assert places.to_numpy().tolist() == [["Łódź", 51.8, 19.5]]
    with pytest.raises(ConfigError, match="Did you mean 'latitude'"):
        read(tmp_path, content, columns={"lat": "n"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{HEADER}\nBodø,1,2".encode("cp1252"), "read as windows-1252. If 'Bodø'"),
        (f"{HEADER},country\nA,1,2,Itlay", "not known by code or name.*Itlay"),
        (f"{HEADER},pop_2020\nA,1,2,3", "'pop_2020' is not read"),
        (f"{HEADER}\nA,1,2\nB,1,2\nQ70,3,4", "line 4: 1 names are ids"),
        ("place,lat,lon" + "\ntown,1,2" * 6, "6 places share 1 values"),
        (f"{HEADER},population\nA,1,2,8.9", "8.9 is not a number of people"),
        (f"{HEADER},a,b\nBern,46,95,7,45", "line 2: 46,95,7,45 may be two numbers"),
        (f"{HEADER},cc\nAugsburg,48.4,10.9,BY", r"Augsburg \(line 2\), which is not in Belarus"),
    ],
)
def test_every_guess_gives_a_warning(tmp_path, content, message):
    with pytest.warns(UserWarning, match=message):
        read(tmp_path, content)


def test_only_the_documented_encodings_are_chosen(tmp_path):
    content = f"{HEADER},note\nMünchen,48.1,11.6,".encode("cp1252") + b"\x81"
    assert read(tmp_path, content)["name"].tolist() == ["München"]


def test_a_placeholder_is_read_as_a_missing_country(tmp_path):
    places = read(tmp_path, f"{HEADER},iso_a2\nBern,46.9,7.4,CH\nPrizren,42.2,20.7,-99")
    assert places["country"].fillna("").tolist() == ["CH", ""]


def test_skipped_rows_are_counted(tmp_path):
    content = f"{HEADER}\nA,1,2\nB,,\n,3,4\nC\nD,NA,5\nE,6,7"
    with pytest.warns(UserWarning, match="4 of 6 rows lack .* line 3, 4, 5, 6"):
        assert read(tmp_path, content, incomplete_rows="skip")["name"].tolist() == ["A", "E"]
    with pytest.raises(TableError, match="line 2: the latitude 'north'"):
        read(tmp_path, f"{HEADER}\nA,north,2", incomplete_rows="skip")


def test_a_geonames_dump_gives_its_towns_unless_asked_otherwise(tmp_path):
    content = dump(("Zug", "P"), ("Kanton Zug", "A"), ("Rigi", "T"))
    with pytest.warns(UserWarning, match="2 of 3 rows are not towns"):
        assert read(tmp_path, content)["name"].tolist() == ["Zug"]
    assert read(tmp_path, content, where={"feature_class": ["T"]})["name"].tolist() == ["Rigi"]


def test_a_formula_with_no_stored_value_is_not_an_unknown_population(tmp_path):
    book = openpyxl.Workbook()
    for row in (["name", "lat", "lon", "population", "note"], ["A", 1, 2, 5, "=1+1"]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_places(tmp_path / "a.xlsx")["population"].tolist() == [5]
    book.active["D2"] = "=2+3"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(TableError, match="line 2: the population is a formula"):
        read_places(tmp_path / "a.xlsx")


@pytest.mark.parametrize("pack", PACKINGS)
def test_the_size_limit_holds_for_what_a_file_expands_to(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(rows, "MAX_BYTES", 5000)
    with pytest.raises(TableError, match="larger than"):
        read(tmp_path, pack(FORMS["plain"] + b"\n" * 5000))


def test_an_oversized_workbook_is_never_unpacked(tmp_path, monkeypatch):
    CLEAN.assign(note="a" * 30_000).to_excel(tmp_path / "a.xlsx")
    monkeypatch.setattr(rows, "MAX_BYTES", 20_000)
    monkeypatch.setattr(zipfile.ZipFile, "open", None)
    with pytest.raises(TableError, match="larger than"):
        read_places(tmp_path / "a.xlsx")


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "MAX_PLACES", 4)
    with pytest.raises(TableError, match="more than 4 rows"):
        read(tmp_path, FORMS["plain"])
    assert len(read(tmp_path, FORMS["plain"], min_population=40_000)) == 3
    monkeypatch.setattr(rows, "MAX_BYTES", 10)
    with pytest.raises(TableError, match="larger than"):
        read(tmp_path, FORMS["plain"])


def test_borders_by_name_or_country(tmp_path):
    path = tmp_path / "borders.csv"
    path.write_text("Who meets whom\nfrom;to\nBodø;Zürich\nCH;Norway\nNull;NA\n", encoding="utf-8")
    assert Dataset.of(CLEAN, path).borders.tolist() == [[0, 3], [1, 2]]
    path.write_text("code,name,neighbour_code,neighbour\nNO,Norway,CH,Switzerland\n")
    assert Dataset.of(CLEAN, path).borders.tolist() == [[0, 3]]
    path.write_text("Null,Bodø\nNull,Atlantis\n", encoding="utf-8")
    with pytest.raises(TableError, match="line 2: 'Atlantis' names none"):
        Dataset.of(CLEAN, path)


def test_openstreetmaps_place_is_the_kind_and_not_the_name(tmp_path):
    kinds = ["city", "village", "town", "town", "yes"]
    assert_frame_equal(read(tmp_path, geojson(CLEAN.assign(place=kinds))), CLEAN)
    with pytest.raises(TableError, match="'name' and 'place' could each be the name"):
        read(tmp_path, "name,place,lat,lon\nAda Lovelace,London,51.5,-0.1")


@given(st.integers(0, 89), st.integers(0, 179), st.integers(0, 59), st.sampled_from(["", "30"]))
def test_packed_degrees_and_minutes(tmp_path_factory, south, east, minutes, seconds):
    latitude, longitude = f"{south:02}{minutes:02}{seconds}S", f"{east:03}{minutes:02}{seconds}E"
    rest = minutes / 60 + int(seconds or 0) / 3600
    for content in (
        f"Location,Name,Coordinates\n2A3,A,{latitude} {longitude}\nROM,B,0000N 00000W",
        f"name,position\nA,{latitude}{longitude}",
        f"{HEADER}\nA,{latitude},{longitude}",
    ):
        place = read(tmp_path_factory.getbasetemp(), content).iloc[0]
        assert list(place) == ["A", pytest.approx(-south - rest), pytest.approx(east + rest)]


def test_packed_minutes_stay_below_60(tmp_path):
    with pytest.raises(TableError, match="line 2: the latitude '4175N' has 60 or more minutes"):
        read(tmp_path, "name,coordinates\nRoma,4175N 01229E")


@pytest.mark.parametrize("title", ["City,Position,,Counted", "Town,Location\nAs of 2021"])
def test_a_title_with_the_words_of_a_header_is_skipped(tmp_path, title):
    assert_frame_equal(read(tmp_path, f"{title}\n{CLEAN.to_csv(index=False)}"), CLEAN)


def test_a_header_that_is_repeated_below_a_place_hides_no_place(tmp_path):
    with pytest.raises(TableError, match="line 3: the latitude 'latitude'"):
        read(tmp_path, f"{HEADER}\nA,1,2\n{HEADER}\nB,3,4")


@pytest.mark.parametrize("title", ["Town", "Towns, villages, and hamlets"])
def test_unknown_headers_below_a_title_are_the_ones_listed(tmp_path, title):
    with pytest.raises(
        TableError, match=r"line 2: no name column among \['Nimi', 'Pohjoinen', 'Itä"
    ):
        read(tmp_path, f"{title}\nNimi;Pohjoinen;Itä\nOulu;65.01;25.47\nTurku;60.45;22.27")


@pytest.mark.parametrize(
    "codes", [["FI", "SE", "NO"], ["FIN", "SWE", "NOR"], ["Finland", "Sweden", "Norway"]]
)
def test_countries_under_an_unfamiliar_header_are_read(tmp_path, codes):
    content = (
        "Valtio,name,lat,lon,kieli\n{},Oulu,65,25.5,fi\n{},Umeå,63.8,20.3,se\n{},Bergen,60.4,5.3,no"
    )
    assert list(read(tmp_path, content.format(*codes))["country"]) == ["FI", "SE", "NO"]
    assert "country" not in read(tmp_path, content.format(*codes), columns={"country": None})
    assert "country" not in read(tmp_path, content.format("", "", ""))


def test_cantons_are_not_taken_for_the_countries_with_their_codes(tmp_path):
    cantons = "name,lat,lon,Kt\nFribourg,46.8,7.16,FR\nBulle,46.62,7.06,FR"
    assert "country" not in read(tmp_path, cantons)
    with pytest.warns(UserWarning, match="the column 'Kt' is not read, because only 33%"):
        assert "country" not in read(tmp_path, f"{cantons}\nLyon,45.76,4.84,FR")


@pytest.mark.parametrize("placeholder", ["-9999", "-1", "0", "999", "99", "-99.0"])
def test_a_number_among_country_codes_is_no_country(tmp_path, placeholder):
    places = read(tmp_path, f"{HEADER},country\nBern,46.9,7.4,CH\nPrizren,42.2,20.7,{placeholder}")
    assert places["country"].fillna("missing").tolist() == ["CH", "missing"]


def test_numbered_countries_stay_apart(tmp_path):
    with pytest.warns(UserWarning, match="2 countries are not known"):
        places = read(tmp_path, f"{HEADER},country\nA,1,2,756\nB,3,4,250\nC,5,6,-1")
    assert places["country"].fillna("missing").tolist() == ["756", "250", "missing"]
