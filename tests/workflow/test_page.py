"""The page as a reader uses it: all cities and countries, several models and seeds."""

import pandas as pd
import pytest
from support.browser import chromium, drawn, opened
from support.data import save_vectors
from support.project import Project

from placeprobe import read_places
from placeprobe.places.gazetteer import country_names

REPORT = "results/report.html"
CITIES, COUNTRIES = read_places("geonames-cities"), read_places("geonames-countries")
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "color_scheme": "dark"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project.create(
        tmp_path_factory.mktemp("page"),
        models=["rough.npz", "known.npz", "away"],
        model_catalog={"away": {"source": "away.npz", "optional": True}},
        datasets=["cities", "countries"],
        seeds=[0, 1],
        controls=1,
        strict={"baselines": ["constant"], "bootstrap": 50, "paper_tables": False},
    )
    places = pd.concat([COUNTRIES, CITIES])
    save_vectors(project / "rough.npz", places, noise=1.5)
    # It puts Tonga, at 175° W, beyond the 180th meridian.
    save_vectors(project / "known.npz", places.replace({"longitude": {-175.0: 170.0}}), noise=0.1)
    project.prepare(REPORT, without=["away"])
    project.run(REPORT)
    return project


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(finished, browser):
    with opened(browser, (finished / REPORT).as_uri()) as shown:
        yield shown


def errors(project, model, dataset="cities", split="random"):
    rows = pd.read_parquet(project / "results/strict/predictions.parquet")
    return rows.query("model == @model and dataset == @dataset and split == @split and seed == 0")


def find(page, query, name):
    page.fill("#search", query)
    page.wait_for_selector(f"#place p:has-text({name!r})")


def on_screen(page, longitude, latitude):
    return page.eval_on_selector(
        "#map",
        """(map, [x, y]) => {
            const [box, { xaxis, yaxis }] = [map.getBoundingClientRect(), map._fullLayout];
            return [box.x + xaxis.l2p(x), box.y + yaxis.l2p(y)];
        }""",
        [longitude, latitude],
    )


def test_the_answer_comes_first(finished, page):
    pairs = finished.table("results/strict/differences.csv")
    lead = -pairs.query("first == 'known.npz' and second == 'constant'").iloc[0][["value", "high"]]
    first = page.locator("#findings p").first
    assert first.bounding_box()["y"] < 200 and first.inner_text().startswith("Where is each place?")
    win = (
        f"significantly better than the strongest baseline (constant), by {lead['value']:,.0f} km "
    )
    assert f"{win}(95% CI {lead['high']:,.0f} to" in first.inner_text()
    assert "Unavailable, and so not measured: away." in page.inner_text("#findings")
    assert win in finished.text("results/strict/findings.md")

    models, baselines, told = drawn(page, "#findings .plot")
    summary = finished.table("results/strict/summary.csv").query("metric == 'km'")
    best = summary.query("model == 'known.npz'").iloc[0]
    assert models["marker"]["symbol"] == ["star", "circle"]
    assert models["x"][0] + models["error_x"]["array"][0] == pytest.approx(best["high"])
    assert "constant" in baselines["hovertext"][0] and "centre" in told["hovertext"][1]
    assert page.locator("#findings .annotation").all_text_contents()[:2] == ["Models", "Baselines"]

    assert not (finished / "results/tables.md").exists() and not page.locator("#paper").count()
    page.click("nav >> text=How many training places")
    assert page.url.endswith("#anchors") and page.locator("#anchors").bounding_box()["y"] < 400


def test_the_map_answers_the_pointer(finished, page):
    assert len(drawn(page, "#map")[1]["x"]) == 6204
    (honolulu,) = errors(finished, "rough.npz").query("name == 'Honolulu'").itertuples()
    page.mouse.move(*on_screen(page, honolulu.longitude, honolulu.latitude))
    tip = page.wait_for_selector("#map .hovertext", state="attached").text_content()
    assert "United States" in tip and tip.endswith(" km")

    def shown():
        return page.eval_on_selector("#map", "(map) => map.layout.xaxis.range")

    whole = shown()
    page.mouse.wheel(0, -300)
    page.wait_for_url("**zoom=*")
    closer = shown()
    assert closer[1] - closer[0] < whole[1] - whole[0]
    x, y = on_screen(page, 0, 0)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x - 100, y, steps=3)
    page.mouse.up()
    page.wait_for_function("(west) => element('map').layout.xaxis.range[0] > west", arg=closer[0])
    moved = shown()
    page.reload()
    drawn(page, "#map")
    assert shown() == pytest.approx(moved, abs=0.01)


def test_the_whole_map_lets_the_page_scroll_and_its_dots_follow_a_drag(page):
    drawn(page, "#map")
    x, y = on_screen(page, 90, -50)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(on_screen(page, -80, 0)[0], y, steps=3)
    page.mouse.up()
    page.wait_for_function("Math.max(...element('map').data[1].x) > 300")  # the Americas
    assert page.url.endswith("#maps")
    page.click("#map [data-title='Zoom out']")
    page.wait_for_function("!chosen('zoom')")
    page.mouse.move(x, y)
    top = page.evaluate("scrollY")
    page.mouse.wheel(0, 300)
    page.wait_for_function("(top) => scrollY > top", arg=top)


def test_a_view_survives_its_address_and_the_back_button(finished, page):
    page.select_option("#model", "known.npz")
    page.select_option("#view", label="cities, countries held out")
    page.select_option("#findings select", index=1)
    expected = errors(finished, "known.npz", split="country").sort_values("place")["value"]
    address = page.url
    (finished / "other.html").write_text("<p>Elsewhere")
    for away_and_back in (lambda: page.goto(address), page.go_back):
        page.goto((finished / "other.html").as_uri())
        away_and_back()
        assert page.input_value("#model") == "known.npz"
        assert "held out" in page.inner_text("#findings .note")
        assert drawn(page, "#map")[1]["marker"]["color"] == pytest.approx(list(expected), abs=0.01)


def test_the_search_and_two_models_on_one_place(finished, page):
    drawn(page, "#map")
    for query, name in {
        "Italy": "Italy is at",
        "Xi'an": "Xi’an, China",
        "Diyarbakir": "Diyarbakır",
        "port au prince": "Port-au-Prince, Haiti",
        "lodz": "Łódź",
        "sao paulo": "São Paulo, Brazil is at 23.5° S, 46.6° W",
    }.items():
        find(page, query, name)
    page.select_option("#rival", "known.npz")
    rows = page.locator("#place tbody tr").all_inner_texts()
    for row, model in zip(rows, ("rough.npz", "known.npz"), strict=False):
        (km,) = errors(finished, model).query("name == 'São Paulo'")["value"]
        assert row.startswith(f"{model}\t{km:,.0f}\t")
    assert len(drawn(page, "#map")) == 4  # coasts, dots and a line for each

    find(page, "Tonga", "Tonga is at")
    assert errors(finished, "known.npz", "countries").query("name == 'Tonga'").iloc[0][
        "predicted_longitude"
    ] > 0  # fmt: skip
    truth, guess = drawn(page, "#map")[3]["x"]
    assert truth == -175 and -200 < guess < -180
    label, frame = (page.locator(each).bounding_box() for each in ("#map .annotation", "#map"))
    assert frame["x"] < label["x"] < label["x"] + label["width"] < frame["x"] + frame["width"]
    page.fill("#search", "Xanadoo")
    assert page.inner_text("#matches") == "No place in any dataset matches."


def test_the_worst_country_is_first_and_tables_sort(finished, page):
    table = page.locator(
        "#errors table:has(th:text-is('Country'), button:text-is('Country'))"
    ).first
    rows = pd.read_parquet(finished / "results/strict/predictions.parquet")
    own = rows.query("model == 'rough.npz' and dataset == 'cities' and split == 'random'")
    countries = country_names(CITIES)
    km = own.groupby("place")["value"].mean().groupby(countries).mean()

    def top():
        return table.locator("tbody tr").first.inner_text().split("\t")[:3]

    assert top() == [km.idxmax(), f"{(countries == km.idxmax()).sum()}", f"{km.max():,.0f}"]
    table.locator("button:text-is('rough.npz')").click()
    assert top()[0] == km.idxmin()
    table.locator("button:text-is('n')").dblclick()
    assert top()[:2] == ["China", f"{(countries == 'China').sum()}"]
    table.locator("tbody tr").last.scroll_into_view_if_needed()
    header, box = (each.bounding_box() for each in (table.locator("th").first, table.locator("..")))
    assert header["y"] == pytest.approx(box["y"], abs=1)


def test_a_phone_in_the_dark(finished, browser):
    with opened(browser, (finished / REPORT).as_uri(), **PHONE) as page:
        for chart in ("#findings .plot", "#anchors .plot", "#map"):
            drawn(page, chart)
            assert 340 < page.locator(f"{chart} svg").first.bounding_box()["width"] <= 390
        page.touchscreen.tap(*on_screen(page, -21.9, 64.1))
        page.wait_for_selector("#place p:has-text('Reykjavík, Iceland')")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 24, 28)"
        table = page.locator("#errors .scroll").first
        table.evaluate("(box) => box.scrollTo(500, 0)")
        assert table.evaluate("(box) => box.scrollLeft") > 0
        assert table.locator("td").first.bounding_box()["x"] == 16
