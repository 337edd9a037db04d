import csv
import io

import numpy as np
import pandas as pd
import pytest

from helpers.program import run, table

ROWS = [["kind", "name", "size", "place"]] + [
    ["abc"[i % 3], f"row {i}", "" if i == 4 else str(i * 1.25), ["north", 'say "hi", é', ""][i % 4 % 3]]
    for i in range(30)
]


def as_text(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.fixture
def sheet(job):
    def make(contents, val=None, **options):
        entry = {"plugin": "csv", "path": "t.csv", "label": "kind", "id": "name", **options}
        made = job(data={"train": entry, "val": val}, signals=["loss", "witness"])
        (made.folder / "t.csv").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return made

    return make


def test_scaling_and_categories_come_from_the_training_rows_and_stay_with_the_run(sheet, tmp_path):
    done = sheet(as_text(), val=0.3).train()
    frame = pd.read_csv(done.folder / "t.csv", index_col="name")
    learnt = frame["size"][done.rows()["sample"].unique()]
    rows = pd.concat([done.rows(), done.rows(split="val")])
    inputs, source = np.stack(rows.input), frame.loc[rows["sample"]]
    np.testing.assert_allclose(
        inputs[:, 0], ((source["size"] - learnt.mean()) / learnt.std(ddof=0)).fillna(0), atol=1e-6
    )
    assert np.array_equal(inputs[:, -2:], pd.get_dummies(source.place))
    assert rows.target.tolist() == ["abc".index(kind) for kind in source.kind]

    frame.drop(columns="kind")[["place", "size"]].to_csv(tmp_path / "new.csv")
    everything, held_out = (
        table("predict", done.out, tmp_path / "new.csv", index_col="sample"),
        table("predict", done.out),
    )
    np.testing.assert_allclose(everything.probability[held_out["sample"]], held_out.probability, atol=1e-6)


def test_a_table_gives_the_same_run_however_it_was_saved(sheet):
    clean = sheet(as_text(lineterminator="\n")).train()
    for saved in (
        as_text(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
        as_text(delimiter="\t").encode("utf-16"),
        as_text([[cell.replace(".", ",") for cell in row] for row in ROWS], delimiter=";").encode("cp1252"),
        as_text().replace("é", "e\u0301", 1),
        "Survey\n\n" + as_text([[cell or "N/A" for cell in row] for row in ROWS]) + ",,,\n\n",
    ):
        sheet(saved).train().assert_same_as(clean)


@pytest.mark.parametrize(
    ("contents", "says"),
    [
        (as_text() + "a,extra,1,north,more\n", "line 32: has 5 cells, but the header has 4"),
        (as_text() + "a,extra,12 cm,north\n", 'line 32: "12 cm" in the column "size" is not a number'),
        (as_text() + "a,row 3,1,north\n", 'line 32: the id "row 3" is used twice'),
        (as_text() + ",extra,1,north\n", 'line 32: "kind" is empty'),
        (as_text().replace("kind", "type"), 'there is no column "kind"'),
        ("kind;name;size\na;x;1.234\nb;y;5.678\n", "may have a decimal mark or a thousands separator"),
        (as_text() + "Total,all,99,\n", "line 32: looks like a row of totals"),
        ("PK\x03\x04\x00", "is not a text file"),
    ],
    ids=["wide", "unit", "id", "label", "column", "ambiguous", "total", "zip"],
)
def test_a_bad_table_is_refused_with_its_line(sheet, contents, says):
    assert says in sheet(contents).refusal()


def test_spellings_that_look_alike_and_numbers_with_units_get_a_warning(sheet):
    rows = [ROWS[0], *([kind, name, f"{size or 0} cm", place] for kind, name, size, place in ROWS[1:])]
    log = sheet(as_text(rows).replace("north", "Ｎorth.", 1)).train().log
    assert '"Ｎorth." and "north" count as different' in log
    assert '"size" is taken as categories' in log


@pytest.mark.parametrize("label", ["kind", "size"])
def test_a_table_that_was_sorted_since_the_run_is_noticed(sheet, label):
    rows = [row for row in ROWS if row[2]]
    done = sheet(as_text(rows), label=label, id=None, ignore=["name"]).train()
    (done.folder / "t.csv").write_text(as_text([rows[0], *sorted(rows[1:])]))
    assert "has changed since the run" in done.train("--resume", status=2).log
    assert "has changed since the run" in run("predict", done.out, status=2).stderr
    assert "has changed since the run" in run("report", done.out).stderr


def test_real_numbers_as_labels_are_a_regression(sheet):
    done = sheet(as_text(row for row in ROWS if row[2]), label="size").train()
    predicted = table("predict", done.out)
    truth = [1.25 * int(name.split()[1]) for name in predicted["sample"]]
    np.testing.assert_allclose(predicted.loss, (predicted.prediction - truth) ** 2, rtol=1e-5)
