"""The report, in a real Chromium."""

import csv
import shutil

import pytest

from helpers.files import photo, save
from helpers.program import run, table

HOSTILE = ["=1+1", "<img src=x onerror=alert(1)>", "<!--<script>"]


@pytest.fixture
def open_report(browser_page):
    def go(job):
        run("report", job.out)
        browser_page.goto((job.out / "report.html").as_uri())
        return browser_page

    return go


@pytest.fixture
def photo_run(job, tmp_path, random):
    for name in HOSTILE:
        for number in range(4):
            save(photo(random, 30, 20), tmp_path / "photos" / name / f'{number},"x".png')
    data = {"train": {"plugin": "image_folder", "path": str(tmp_path / "photos")}}
    return job(data=data, signals=["loss", "classification"], optimizations=["prefetch"]).train()


def download(page, job):
    with page.expect_download() as pending:
        page.click("#download")
    pending.value.save_as(job.folder / "edits.csv")
    run("curate", job.out, "--edits", job.folder / "edits.csv")
    header, *rows = csv.reader((job.folder / "edits.csv").read_text().splitlines())
    assert header[-1] == "fingerprint"
    assert all(row[-1] for row in rows)
    return [row[:-1] for row in rows]


def test_marks_made_by_keyboard_become_edits_and_names_stay_text(open_report, photo_run):
    page = open_report(photo_run)
    assert page.locator("figure:visible h2").all_inner_texts() == [
        "Loss",
        "Accuracy",
        "Data map",
        "Confusion",
        "Recorded metrics",
        "Where the time went",
        "Optimizations",
    ]
    assert page.locator(".chips.active").inner_text() == "prefetch"
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [30] * 12
    assert set(page.locator(".card b").all_text_contents()) == set(HOSTILE)

    page.select_option("#class", label="=1+1")
    assert page.locator(".card b").all_text_contents() == ["=1+1"] * 4
    page.locator(".card").first.focus()
    for key in ("d", "r", "k", "d", "u"):
        page.keyboard.press(key)
    page.reload()
    own = table("suspects", photo_run.out).query('label == "\'=1+1"')
    first, second, third, _ = own.itertuples()
    assert download(page, photo_run) == [
        [first.sample, "discard", ""],
        [second.sample, "relabel", second.suggested],
        [third.sample, "keep", ""],
    ]
    assert first.sample.startswith("'=")
    assert len(photo_run.train("--resume", "--set", "epochs=3").rows().query("epoch == 2")) == 11


def test_a_report_still_opens_when_the_data_has_gone(open_report, photo_run, tmp_path):
    shutil.rmtree(tmp_path / "photos")
    page = open_report(photo_run)
    assert "The samples cannot be shown" in page.inner_text("#notes")
    assert page.locator(".card").count() == 12


def test_a_table_shows_its_rows_and_takes_a_new_value(open_report, job, tmp_path):
    (tmp_path / "t.csv").write_text(
        "note,price\n" + "".join(f"</script>,{9 if i == 9 else i % 3}.5\n" for i in range(10))
    )
    done = job(data={"train": {"plugin": "csv", "path": str(tmp_path / "t.csv"), "label": "price"}}).train()
    page = open_report(done)
    card = page.locator(".card").first
    assert (card.locator(".fields").text_content(), card.locator("b").inner_text()) == ("note</script>", "9.5")
    card.locator("input").fill("-2.5")
    card.get_by_text("relabel").click()
    assert download(page, done) == [["9", "relabel", "-2.5"]]


def test_instances_are_shown_and_discarded_one_by_one(open_report, job, tmp_path, random):
    save(photo(random, 64, 48), tmp_path / "a.png")
    annotation = '{"id": 5, "image_id": 1, "category_id": 1, "bbox": [9, 9, 9, 9]}'
    (tmp_path / "c.json").write_text(
        f'{{"images": [{{"id": 1, "file_name": "a.png"}}], "categories": [{{"id": 1}}], "annotations": [{annotation}]}}'
    )
    done = job(
        model="unet",
        data={"train": {"plugin": "coco", "annotations": str(tmp_path / "c.json")}},
        signals=["loss", "instances"],
    ).train()
    page = open_report(done)
    page.locator(".card").get_by_text("discard").click()
    assert page.evaluate("[document.images[0].naturalWidth, document.images[0].naturalHeight]") == [160, 160]
    assert download(page, done) == [["1", "discard", "", "5"]]


def test_a_run_that_recorded_nothing_gets_curves_and_advice(open_report, job):
    page = open_report(job(signals=[]).train())
    assert 'record the signal "classification"' in page.inner_text("#notes")
    assert page.locator("#loss polyline").count() == 1


def test_prices_are_readable_with_their_prediction_and_the_columns_that_are_ignored(open_report, job, tmp_path):
    rows = "".join(f"House {i},{i},{50000 + 1000 * i}.5\n" for i in range(40))
    (tmp_path / "t.csv").write_text("name,rooms,price\n" + rows)
    data = {
        "train": {"plugin": "csv", "path": str(tmp_path / "t.csv"), "label": "price", "ignore": ["name"]},
        "val": 0.2,
    }
    done = job(data=data, signals=["loss", "regression"], loss={"standardize": True}).train()
    page = open_report(done)
    card, first = page.locator(".card").first, table("suspects", done.out).iloc[0]
    assert card.locator(".predicted").inner_text() == f"{round(first.suggested):,}"
    assert f"House {first['sample']:.0f}" in card.locator(".fields").inner_text()
    assert abs(float(card.locator("b + span").inner_text())) < 100
    assert f"Validation RMSE\n{round(done.summary['val']['rmse']):,}" in page.inner_text("#figures")


def test_long_class_names_are_shown_whole_with_their_figures(open_report, job, tmp_path):
    names = [f"Tomato leaf with a disease of the kind {kind}" for kind in "ABC"]
    (tmp_path / "t.csv").write_text("x,kind\n" + "".join(f"{i % 3},{names[i % 3]}\n" for i in range(60)))
    data = {
        "train": {"plugin": "csv", "path": str(tmp_path / "t.csv"), "label": "kind"},
        "val": {"fraction": 0.2, "stratified": True},
    }
    page = open_report(job(data=data, signals=["loss", "classification"]).train())
    assert sorted(page.locator("#by-class tbody th").all_inner_texts()) == names
    assert page.locator("#by-class tbody td:nth-of-type(1)").all_inner_texts() == ["4"] * 3
    cut = (
        "[...document.querySelectorAll('.card b, tbody th')].filter(name => name.scrollWidth > name.clientWidth).length"
    )
    assert page.evaluate(cut) == 0
