"""How the datasets read several labels for a sample."""

import json

import numpy as np
import pandas as pd
import pytest

from helpers import files
from helpers.program import run, table

NAMES = ["ant", "big bee", "cat"]
FLAGS = np.array([[i >> bit & 1 for bit in range(3)] for i in range(32)])
LISTS = [[name for name, flag in zip(NAMES, row) if flag] for row in FLAGS]
INPUTS = pd.DataFrame({"x": np.arange(32)})
COLUMNS = dict(zip(NAMES, FLAGS.T))


@pytest.fixture
def tagged(job):
    def make(columns, path="t.csv", val=None, **options):
        entry = {"plugin": "csv", "path": path, "label": "label" if "labels" in options else "tags", **options}
        made = job(epochs=1, data={"train": entry, "val": val}, signals=["loss", "witness"])
        frame = INPUTS.assign(**columns)
        writers = {
            "csv": lambda to: frame.to_csv(to, index=False),
            "jsonl": lambda to: frame.to_json(to, orient="records", lines=True),
            "parquet": frame.to_parquet,
        }
        writers[path.split(".")[1]](made.folder / path)
        return made

    return make


def targets_of(done, split="train"):
    rows = done.rows(split=split)
    return {int(sample): np.ravel(target).tolist() for sample, target in zip(rows["sample"], rows.target)}


def joined(separator):
    return [separator.join(names[::-1]) for names in LISTS]


FORMS = {
    "bars": ({"tags": joined("|")}, {"label_separator": "|"}),
    "bars, untold": ({"tags": joined("|")}, {}),
    "printed lists, untold": ({"tags": LISTS}, {}),
    "other spellings": ({"tags": [*joined(";")[:-1], "Cat;ANT;big_bee"]}, {}),
    "commas": ({"tags": joined(", ")}, {"label_separator": ","}),
    "printed lists": ({"tags": LISTS}, {"task": "multi_label"}),
    "printed arrays": ({"tags": [str(np.array(names)) for names in LISTS]}, {"label_separator": ","}),
    "NumPy's strings": ({"tags": [str([*np.array(names)]) for names in LISTS]}, {}),
    "tuples": ({"tags": [*map(tuple, LISTS)]}, {}),
    "sets": ({"tags": [*map(set, LISTS)]}, {}),
    "PostgreSQL": ({"tags": ["{" + cell.replace("big bee", '"big bee"') + "}" for cell in joined(",")]}, {}),
    "R": (
        {"tags": [f"c({json.dumps(names)[1:-1]})" if names[1:] else [*names, "character(0)"][0] for names in LISTS]},
        {},
    ),
    "Label Studio": (
        {"tags": [json.dumps({"choices": names}) if names[1:] else "".join(names) for names in LISTS]},
        {},
    ),
    "lines": ({"tags": joined("\r\n")}, {}),
    "json": ({"tags": LISTS}, {"path": "t.jsonl"}),
    "parquet": ({"tags": LISTS}, {"path": "t.parquet"}),
    "columns": (COLUMNS, {"labels": NAMES}),
    "booleans": ({name: flags == 1 for name, flags in COLUMNS.items()}, {"labels": NAMES}),
    "crosses": ({name: np.where(flags, "x", "") for name, flags in COLUMNS.items()}, {"labels": NAMES}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_targets(tagged, form):
    columns, options = FORMS[form]
    done = tagged(columns, **options).train()
    assert done.classes == NAMES
    assert targets_of(done) == dict(enumerate(FLAGS.tolist()))
    assert "warning" not in done.log


def audited(made, *arguments):
    out = made.folder / "audit"
    run("audit", made.folder / "t.csv", "--out", out, "--set", "epochs=1", *arguments)
    return json.loads((out / "data.json").read_text())["classes"]


@pytest.mark.parametrize(
    "spell", [",".join, " ".join, lambda numbers: str(np.array(numbers, int))], ids=["commas", "spaces", "NumPy"]
)
def test_audit_and_train_take_lists_of_numbers_alike(tagged, spell):
    picks = [["3"], ["7"], ["12"], ["3", "12"], ["7"], ["3", "7"], ["12"], ["7", "12"]] * 4
    made = tagged({"x": INPUTS.x / 7, "tags": [*map(spell, picks)]})
    assert made.train().classes == audited(made, "--label", "tags") == ["3", "7", "12"]
    assert targets_of(made)[3] == [1, 0, 1]


@pytest.mark.parametrize(
    "cells", [["3", "3,5", "4", "4,5", "5", "2,5", "2", "5"], ["1", "1,3", "2", "2,2", "3", "3,1", "1,2", "2"]]
)
def test_amounts_with_a_decimal_comma_are_no_lists(tagged, cells):
    assert targets_of(tagged({"tags": cells * 4}).train())[1] == pytest.approx([float(cells[1].replace(",", "."))])


def test_audit_takes_a_column_for_each_class(tagged):
    columns = COLUMNS | {"x": INPUTS.x / 7}
    assert audited(tagged(columns), "--label", ",".join(NAMES)) == NAMES
    assert audited(tagged(columns), "--set", f"data.train.labels={json.dumps(NAMES[1:])}") == NAMES[1:]


def test_lists_of_zeros_and_ones_mark_numbered_classes(tagged):
    done = tagged({"tags": FLAGS.astype(float).tolist()}, path="t.jsonl").train()
    assert done.classes == ["0", "1", "2"]
    assert targets_of(done) == dict(enumerate(FLAGS.tolist()))


def test_several_columns_may_also_be_one_class_or_several_amounts(tagged):
    hot = dict(zip(NAMES, np.eye(3)[np.arange(32) % 3].T))
    done = tagged(hot, labels=NAMES, task="classification").train()
    assert targets_of(done) == {i: [i % 3] for i in range(32)}
    assert (
        'line 5: has a 1 in both "ant" and "big bee"' in tagged(COLUMNS, labels=NAMES, task="classification").refusal()
    )
    amounts = {name: flags * 2.5 for name, flags in COLUMNS.items()}
    assert 'line 3: "2.5" in "ant" is neither 0 nor 1' in tagged(amounts, labels=NAMES).refusal()
    assert targets_of(tagged(amounts, labels=NAMES, task="regression").train()) == dict(
        enumerate((FLAGS * 2.5).tolist())
    )


def test_amounts_in_another_order_than_in_training_are_refused(tagged):
    val = {"plugin": "csv", "path": "t.csv", "labels": NAMES[::-1]}
    assert "another order than in training" in tagged(COLUMNS, labels=NAMES, task="regression", val=val).refusal()


def test_ignored_labels_leave_out_a_class_or_a_row(tagged):
    done = tagged({"tags": joined("|")}, label_separator="|", ignore_label=["cat", ""]).train()
    assert targets_of(done) == {i: row[:2] for i, row in enumerate(FLAGS.tolist()) if any(row[:2])}
    done = tagged(COLUMNS | {"ant": [-1, *FLAGS[1:, 0]]}, labels=NAMES, ignore_label=-1).train()
    assert set(targets_of(done)) == set(range(1, 32))
    with_blank = COLUMNS | {"ant": [None, *FLAGS[1:, 0]]}
    assert 'line 2: "ant" is empty' in tagged(with_blank, labels=NAMES).refusal()
    assert targets_of(tagged(with_blank, labels=NAMES, keep_label="").train()) == dict(enumerate(FLAGS.tolist()))


def test_other_files_follow_training(tagged, tmp_path):
    made = tagged({"tags": joined("|")}, label_separator="|", val={"plugin": "csv", "path": "v.csv", "label": "tags"})
    (made.folder / "v.csv").write_text("x,tags\n1,cat\n2,\n3,cat|big bee\n")
    assert targets_of(made.train(), "val") == {0: [0, 0, 1], 1: [0, 0, 0], 2: [0, 1, 1]}
    for unlabelled in ("x\n1\n2\n", "x,tags\n1,\n2,\n"):
        (tmp_path / "new.csv").write_text(unlabelled)
        predicted = table("predict", "--trust", made.out, tmp_path / "new.csv")
        assert len(predicted) == 2 and "loss" not in predicted


def test_only_a_change_of_a_rows_set_counts_as_a_change(tagged):
    done = tagged({"tags": joined("|")}, label_separator="|").train()
    path = done.folder / "t.csv"
    path.write_text(path.read_text().replace("cat|ant", "ant | cat"))
    done.train("--resume", "--set", "epochs=2")
    path.write_text(path.read_text().replace("ant | cat", "ant", 1))
    assert "has changed" in done.train("--resume", "--set", "epochs=3", status=2).log


def test_cells_that_may_be_one_class_or_several_are_asked_about(tagged):
    genres = {"tags": ["pop", "rock", "pop rock", "folk"] * 8}
    assert 'set "label_separator" to " ", or "task" to "classification"' in tagged(genres).refusal()
    assert tagged(genres, label_separator=" ").train().classes == ["folk", "pop", "rock"]
    assert len(tagged(genres, task="classification").train().classes) == 4
    assert len(tagged({"tags": ["sea", "sea lion", "T-shirt/top", "bag, large"] * 8}).train().classes) == 4
    assert 'set "label_separator" to "|"' in tagged({"tags": joined("|")}, label_separator=";").refusal()


@pytest.mark.parametrize("cache_mb", [0, 1])
def test_hdf5_takes_rows_of_zeros_and_ones_when_asked(job, tmp_path, cache_mb):
    def make(labels, **options):
        entry = files.hdf5(tmp_path / "t.h5", INPUTS.to_numpy("f4"), labels)
        entry |= {"task": "multi_label", "classes": NAMES, "cache_mb": cache_mb, **options}
        return job(epochs=1, data={"train": entry}, signals=["witness"])

    labels = FLAGS.copy()
    labels[4, 1] = -1
    assert "sample 4 has the label -1, which is neither 0 nor 1" in make(labels).refusal()
    done = make(labels, ignore_label=-1).train()
    assert done.classes == NAMES
    assert targets_of(done) == {i: row for i, row in enumerate(FLAGS.tolist()) if i != 4}


def test_a_marker_beside_other_labels_is_a_class(tagged):
    assert "-1" in tagged({"tags": [["-1", "ant"], ["ant"], ["bee"], ["cat"]] * 8}, "t.jsonl").train().classes
    assert '"keep_label"' in tagged({"tags": [["-1"], ["ant", "bee"], ["bee"], ["cat"]] * 8}, "t.jsonl").refusal()
