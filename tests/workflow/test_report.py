"""The strict protocol through the workflow, and its page in a real browser."""

import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from support import require
from support.data import save_vectors, towns
from support.project import Project, heavy, jobs_in

REPORT = "results/report.html"
HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny):
    project = Project.create(
        tmp_path_factory.mktemp("report"),
        models=["tiny", "known.npz"],
        contexts=["He lives in {name}"],
        model_catalog={"tiny": {"source": str(tiny("gpt2")), "label": HOSTILE}},
        strict={"baselines": ["constant"], "bootstrap": 100},
    )
    places = towns().replace({"name": {"Milan": HOSTILE}})
    places.to_csv(project / "towns.csv", index=False)
    save_vectors(project / "known.npz", places)
    project.prepare()
    project.run()
    tables = project.text()
    jobs = jobs_in(project.run(REPORT))
    assert project.text() == tables and heavy(jobs)["embed"] == 1  # for the baseline alone
    return project


def test_the_strict_scores(finished):
    scores = finished.table("results/strict/scores.csv")
    assert list(scores) == [*finished.table(), "split", "layer"]
    assert set(scores["metric"]) == {"km", "median_km", "r2", "proximity"}
    assert set(scores["layer"]) == {"mean", "0", "1", "2", "3", "4"} and set(scores["n"]) == {48}
    km = scores.query("layer == 'mean' and metric == 'km' and permutation == 0")
    km = km.set_index(["model", "split"])["value"]
    assert km["known.npz", "random"] < 500 and km["constant", "random"] > 5000
    assert km["constant", "country"] > km["constant", "random"]

    predictions = pd.read_parquet(finished / "results/strict/predictions.parquet")
    by_country = predictions.query("split == 'country'")
    countries = towns()["country"][by_country["place"]].to_numpy()
    assert (by_country.groupby(countries)["fold"].nunique() == 1).all()


def test_figures_and_latex(finished):
    figures = finished / "results/strict/figures"
    for name in ("layers", "anchors", "map-towns-csv-known-npz"):
        assert (figures / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (figures / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert r"\textless{}/script" in finished.text("results/strict/latex/findings.tex")


def test_the_page_in_a_browser(finished):
    program = shutil.which("chromium") or shutil.which("google-chrome")
    require(program, "chromium or google-chrome on the PATH")
    problems = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(offline=True)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("dialog", lambda dialog: (problems.append("a script ran"), dialog.dismiss()))
        page.on("requestfailed", lambda request: problems.append(request.url))
        page.goto((finished / REPORT).as_uri())
        assert "known.npz, beats the best baseline" in page.inner_text("#findings")
        assert page.inner_text("#summary").startswith(f"{HOSTILE} places 48 names")

        def drawn():
            return page.evaluate("document.getElementById('predicted').toDataURL()")

        before = drawn()
        page.select_option("#model", "known.npz")
        assert drawn() != before

        page.fill("#search", "sao paulo")
        found = pd.read_parquet(finished / "results/strict/predictions.parquet")
        (km,) = found.query("model == 'known.npz' and split == 'random' and name == 'São Paulo'")[
            "value"
        ]
        shown = page.inner_text("#matches")
        assert shown.startswith("São Paulo (BR) is at 23.6° S") and f" {km:,.0f} km away" in shown
        page.fill("#search", "onerror")
        assert page.inner_text("#matches").startswith(HOSTILE)
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        browser.close()
    assert not problems


def test_locate(finished):
    found = finished.cli("locate", "Rome", "--model", "known.npz")
    assert "by a probe fitted to 47 other places" in found and "Embedding" not in found
    assert "Rome (IT) is at 41.9° N, 12.5° E: the error is" in found
    assert float(found.rpartition("error is ")[2].removesuffix(" km.\n")) < 600
    assert "no vector for 'Oz'" in finished.cli("locate", "Oz", "--model", "known.npz", ok=False)

    found = finished.cli("locate", "Xanadoo", "--model", "char-ngrams")
    assert "Out of date" not in found
    assert "fitted to 48 other places" in found and "true position is not known" in found
