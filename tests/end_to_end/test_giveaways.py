"""What gives the label away in an audit, and what is merely a strong input."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from helpers import files
from helpers.program import run, table


@pytest.fixture
def loans(random):
    """The first four labels are wrong."""
    kinds = np.arange(800) % 2
    rows = pd.DataFrame(random.normal(size=(800, 2)) + 6 * kinds[:, None], columns=["income", "savings"])
    kinds[:4] ^= 1
    return rows.assign(label=kinds)


def left_out(rows, tmp_path, *arguments):
    rows.to_csv(tmp_path / "t.csv", index=False)
    run("audit", tmp_path / "t.csv", "--out", tmp_path / "run", "--set", "epochs=3", *arguments)
    return set(json.loads((tmp_path / "run/audit.json").read_text())["data"]["train"].get("ignore", []))


def test_copies_of_the_label_are_set_aside_and_the_labels_judged_without_them(loans, tmp_path, random):
    copies = {
        "status": loans.label.map({0: "repaid", 1: "lost"}).mask(loans.index == 50, "lost"),
        "written_off": loans.label * random.uniform(1, 900, 800),
        "reminded": loans.savings.where(loans.label == 1),
    }
    assert left_out(loans.assign(**copies), tmp_path) == set(copies)
    assert set(table("suspects", tmp_path / "run")["sample"][:4]) == {0, 1, 2, 3}


def test_a_copy_that_the_user_lists_is_kept(loans, tmp_path):
    assert not left_out(loans.assign(lost=loans.label), tmp_path, "--set", 'data.train.numeric=["lost"]')


def test_an_amount_in_other_units_is_set_aside(loans, tmp_path, random):
    price = np.exp(loans.income / 4 + random.normal(0, 0.3, 800))
    assert left_out(loans.assign(label=price, discount=(-np.log(price)).round(2)), tmp_path) == {"discount"}


@pytest.mark.parametrize("kind", ["strong", "lone", "iris", "repeated", "amount"])
def test_honest_columns_stay(kind, loans, tmp_path, random):
    noise = random.normal(size=800)
    rows = {
        "strong": loans.assign(savings=loans.savings + 3 * noise),
        "lone": loans.assign(savings=noise, label=(loans.income > 3).astype(int)),
        "iris": load_iris(as_frame=True).frame,
        "repeated": pd.concat([loans[:200].assign(noise=noise[:200])] * 4),
        "amount": loans.assign(label=(10 * loans.income).mask(loans.index == 8, 55.5)),
    }[kind]
    assert not left_out(rows, tmp_path)


def test_a_giveaway_comes_first_in_the_findings_and_stays_on_the_page(loans, tmp_path):
    rows = loans.assign(lost=loans.label).sort_values("label").assign(No=range(800))
    rows.to_csv(tmp_path / "t.csv", index=False)
    lines = run("audit", tmp_path / "t.csv", "--out", tmp_path / "run", "--set", "epochs=1").stdout.strip().splitlines()
    assert lines[0].startswith("Gives the label away:") and '"lost"' in lines[0] and "data.train.numeric" in lines[0]
    assert '"No", which numbers the rows' in lines[1]
    run("report", tmp_path / "run")
    assert "Gives the label away: the column" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize("listed", [False, True])
def test_classes_that_their_files_tell_are_named(listed, tmp_path, random):
    rows = []
    for name, extension, side in (("ant", "png", 0), ("bee", "jpg", 24), ("fly", "jpg", 0), ("gnat", "jpg", 0)):
        for number in range(15):
            rows.append((f"{name}/{number}.{extension}", name))
            photo = files.photo(random, *([side, side] if side else random.integers(32, 48, 2).tolist()))
            files.save(photo, tmp_path / "set" / rows[-1][0])
    data = tmp_path / ("t.csv" if listed else "set")
    pd.DataFrame(rows, columns=["file", "label"]).to_csv(tmp_path / "t.csv", index=False)
    said = run("audit", data, "--model", "cnn", "--set", "epochs=1", "--out", tmp_path / "run").stdout
    assert "format, for [ant]" in said and "size in pixels, for [bee]" in said
    assert said.count("the files'") == 2
