"""Dates and times in a table."""

import shutil

import numpy as np
import pandas as pd
import pytest

from helpers.program import ROOT, run, table

TIMES = pd.Series(pd.date_range("2023-12-25 00:15:07.25", periods=30, freq="3001min"))
UNCLEAR = pd.Series([pd.Timestamp(2024, month, day) for month in (1, 2, 11) for day in range(1, 11)])


@pytest.fixture
def dated(job):
    def make(cells, **options):
        entry = {"plugin": "csv", "path": "t.csv", "label": "kind", **options}
        made = job(epochs=1, data={"train": entry, "shuffle": False}, signals=["loss", "witness"])
        pd.DataFrame({"when": cells, "kind": list("ab" * 15)}).to_csv(made.folder / "t.csv", index=False)
        return made

    return make


def assert_inputs_are(done, times):
    seconds = (times - times.min()).dt.total_seconds()
    expected = ((seconds - seconds.mean()) / seconds.std(ddof=0)).fillna(0)
    np.testing.assert_allclose(np.stack(done.rows().input).reshape(30, -1)[:, 0], expected, atol=1e-6)
    assert "warning" not in done.log


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y",
        "%m/%d/%Y %I:%M:%S %p",
        "%B %d, %Y",
        "%d-%b-%y",
        "%m/%d/%y",
        "%d/%m/%y",
        "%Y-%m",
        "%H:%M:%S",
    ],
)
def test_dates_become_numbers(dated, spelling):
    cells = TIMES.dt.strftime(spelling).where(TIMES.index != 4)
    assert_inputs_are(dated(cells).train(), pd.to_datetime(cells, format=spelling))


def test_a_zone_counts(dated):
    zones = ["Asia/Kolkata", "America/Denver"]
    assert_inputs_are(dated([t.tz_localize("UTC").tz_convert(zones[t.day % 2]) for t in TIMES]).train(), TIMES)


@pytest.mark.parametrize(
    ("spelling", "order"), [("%d/%m/%Y", "day_first"), ("%m/%d/%y", "month_first"), ("%y/%m/%d", "year_first")]
)
def test_an_unclear_order_is_never_guessed(dated, spelling, order):
    cells = UNCLEAR.dt.strftime(spelling)
    assert 'in the column "when" can be read as more than one date; set "dates"' in dated(cells).refusal()
    assert_inputs_are(dated(cells, dates=order).train(), UNCLEAR)


def test_two_digit_years_stay_together(dated):
    births = pd.Series(pd.date_range("1941-03-25", periods=30, freq="750D"))
    done = dated(births.dt.strftime("%m/%d/%y")).train()
    assert_inputs_are(done, births)
    (done.folder / "new.csv").write_text("when\n03/25/41\n1941-03-25\n")
    short, long = table("predict", "--trust", done.out, done.folder / "new.csv").probability
    assert short == pytest.approx(long)


def test_a_word_among_dates_is_blank_and_a_wrong_date_is_asked_about(dated):
    cells = TIMES.dt.strftime("%Y-%m-%d")
    others = pd.to_datetime(cells.where(cells.index != 4))
    assert_inputs_are(dated(cells.where(cells.index != 4, "TBD")).train(), others)
    cells[4] = "2023-02-30"
    assert 'line 6: "2023-02-30" in the column "when" is not a date' in dated(cells).refusal()
    assert_inputs_are(dated(cells, numeric=["when"]).train(), others)
    assert len(dated(cells, categorical=["when"]).train().rows().input[0]) == 30


def test_a_later_file_is_read_in_the_order_of_training(dated, tmp_path):
    done = dated(TIMES.dt.strftime("%m/%d/%Y")).train()
    new = tmp_path / "new.csv"
    new.write_text("when\n01/02/2024\n2024-01-02\n2024-02-01\n")
    unclear, january, february = table("predict", "--trust", done.out, new).probability
    assert unclear == pytest.approx(january, abs=1e-6) and unclear != pytest.approx(february, abs=1e-4)
    new.write_text("when\n25/02/2024\n")
    assert "held dates in training" in run("predict", "--trust", done.out, new, status=2).stderr


def test_a_run_of_the_first_release_keeps_its_dates_as_categories(tmp_path):
    shutil.copytree(ROOT / "tests/fixtures/dates_format_1", tmp_path, dirs_exist_ok=True)
    log = run("train", tmp_path / "run.json", "--out", tmp_path / "out", "--resume", "--set", "epochs=2").stderr
    assert "as numbers" not in log and "label" not in log
    expected = pd.read_csv(tmp_path / "after_2_epochs.csv")
    pd.testing.assert_frame_equal(table("export", tmp_path / "out"), expected, atol=1e-5)
