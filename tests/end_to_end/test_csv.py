import csv
import io

import numpy as np
import pandas as pd
import pytest

from helpers.edits import curate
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
        table("predict", "--trust", done.out, tmp_path / "new.csv", index_col="sample"),
        table("predict", "--trust", done.out),
    )
    np.testing.assert_allclose(everything.probability[held_out["sample"]], held_out.probability, atol=1e-6)


def test_a_table_gives_the_same_run_however_it_was_saved(sheet):
    clean = sheet(as_text(lineterminator="\n")).train()
    for saved in (
        as_text(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
        as_text(delimiter="\t").encode("utf-16"),
        as_text([[cell.replace(".", ",") for cell in row] for row in ROWS], delimiter=";"),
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
        (as_text() + "a,ex\0tra,1,north\n", "line 32 has a zero byte"),
    ],
    ids=["wide", "unit", "id", "label", "column", "ambiguous", "total", "zip", "zero"],
)
def test_a_bad_table_is_refused_with_its_line(sheet, contents, says):
    assert says in sheet(contents).refusal()


def test_other_spellings_and_a_unit_change_nothing(sheet):
    rows = [ROWS[0], *([kind, name, size and f"{size} cm", place] for kind, name, size, place in ROWS[1:])]
    clean = sheet(as_text()).train()
    sheet(as_text(rows).replace("north", "Ｎorth.", 1)).train().assert_same_as(clean)
    rows = [[cell.replace(".", ",").replace(" ", "") if "cm" in cell else cell for cell in row] for row in rows]
    done = sheet(as_text(rows, delimiter=";")).train()
    done.assert_same_as(clean)
    (done.folder / "new.csv").write_text("size,place\n3.5,north\n3.5 cm,NORTH\n")
    bare, in_unit = table("predict", "--trust", done.out, done.folder / "new.csv").probability
    assert bare == pytest.approx(in_unit)
    (done.folder / "new.csv").write_text("size,place\n3 m,north\n")
    assert "is not a number in cm" in run("predict", "--trust", done.out, done.folder / "new.csv", status=2).stderr


@pytest.mark.parametrize("label", ["kind", "size"])
def test_a_table_that_was_sorted_since_the_run_is_noticed(sheet, label):
    rows = [row for row in ROWS if row[2]]
    done = sheet(as_text(rows), label=label, id=None, ignore=["name"]).train()
    (done.folder / "t.csv").write_text(as_text([rows[0], *sorted(rows[1:])]))
    assert "has changed since the run" in done.train("--resume", status=2).log
    assert "has changed since the run" in run("predict", "--trust", done.out, status=2).stderr
    assert "has changed since the run" in run("report", done.out).stderr


def test_real_numbers_as_labels_are_a_regression(sheet):
    done = sheet(as_text(row for row in ROWS if row[2]), label="size").train()
    predicted = table("predict", "--trust", done.out)
    truth = [1.25 * int(name.split()[1]) for name in predicted["sample"]]
    np.testing.assert_allclose(predicted.loss, (predicted.prediction - truth) ** 2, rtol=1e-5)


def labelled(labels, count=60):
    return as_text([["kind", "name", "size"], *([labels[i % len(labels)], f"row {i}", i] for i in range(count))])


def test_a_stray_byte_is_named_and_an_encoding_can_be(sheet):
    stray = labelled(["café", "猫"]).encode().replace(b"row 40", b"it\x92s")
    log = sheet(stray).refusal()
    assert "t.csv, line 42: has a byte that is not UTF-8" in log and '"encoding"' in log
    assert "t.csv, line 42: has a byte that is not utf-8" in sheet(stray, encoding="utf-8").refusal()
    done = sheet(labelled(["犬", "猫"]).encode("shift_jis"), encoding="shift_jis").train()
    assert done.classes == ["犬", "猫"] and "warning" not in done.log


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["2.2", "2.10", "2", "2.1"], ["2", "2.1", "2.10", "2.2"]),
        (["10.0", "9.0"], ["9", "10"]),
        (["007", "7", "010"], ["007", "7", "010"]),
        (["10000000000000000001", "10000000000000000002"], ["10000000000000000001", "10000000000000000002"]),
        (["1", "2", "3", "other"], ["1", "2", "3", "other"]),
        (["1", "-1"], ["-1", "1"]),
        (["1", "2", "1.0", "2.00"], ["1", "2"]),
    ],
)
def test_codes_keep_their_spelling(sheet, labels, classes):
    done = sheet(labelled(labels), task="classification").train()
    assert done.classes == classes


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["cat", "cat", "CAT", "Cat.", "hot dog", "hot dog", "Hot_Dog"], ["cat", "hot dog"]),
        (["Yes", "Yes", "yes", "N", "N", "n"], ["N", "Yes"]),
        ([*"ABCDEFGHIJabcdefghij"], [*"ABCDEFGHIJabcdefghij"]),
        (["A", "A-", "A+"], ["A", "A+", "A-"]),
    ],
)
def test_spellings_of_a_word_are_one_class(sheet, labels, classes):
    done = sheet(labelled(labels)).train()
    assert done.classes == classes
    assert table("predict", "--trust", done.out).loss.notna().all()


@pytest.mark.parametrize("labels", [["CO", "Co", "Fe"], ["07", "7", "8"]])
def test_spellings_that_may_differ_are_asked_about(sheet, labels):
    assert f'"{labels[0]}" and "{labels[1]}" may be one class or two' in sheet(labelled(labels)).refusal()
    assert sheet(labelled(labels), spellings="keep").train().classes == labels
    assert sheet(labelled(labels), spellings="merge").train().classes == labels[1:]


@pytest.mark.parametrize(
    ("trained", "given", "meant"),
    [
        (["0.0", "1.0"], "1", "1"),
        (["2.1", "2.10"], "2.10", "2.10"),
        (["1.0", "a", "b"], "1", "1.0"),
        (["none", "some"], "none", "none"),
        (["cat", "dog"], "Dog", "dog"),
    ],
)
def test_a_validation_file_finds_the_class_that_it_means(sheet, trained, given, meant):
    val = {"plugin": "csv", "path": "v.csv", "label": "kind", "id": "name"}
    made = sheet(labelled(trained), val=val, task="classification")
    (made.folder / "v.csv").write_text(labelled([given], 5))
    assert set(made.train().rows(split="val").target) == {made.classes.index(meant)}


def measurements(below_limit_in_five):
    cells = ["<5" if i % 5 < below_limit_in_five else str(5 + i / 4) for i in range(100)]
    return as_text([["kind", "name", "dose"], *(["ab"[i % 2], i, cell] for i, cell in enumerate(cells))])


def test_amounts_mixed_with_words_are_counted_truly(sheet):
    says = 'line 2: "<5" in the column "dose" is not a number ({} of its 100 filled cells are not)'
    assert says.format(20) in sheet(measurements(1)).refusal()
    assert says.format(60) in sheet(measurements(3)).refusal()
    assert "not a number" not in sheet(measurements(2), categorical=["dose"]).train().log
    as_label = {"label": "dose", "ignore": ["kind"], "id": None}
    assert '"ignore_label"' in sheet(measurements(2), **as_label).refusal()


def test_a_column_that_is_called_numeric_takes_a_bound_as_its_number_and_a_word_as_blank(sheet):
    contents = measurements(2).replace(",29.75", ",lost")
    done = sheet(contents, numeric=["dose"]).train()
    done.assert_same_as(sheet(contents.replace("<5", "5").replace("lost", "")).train())
    assert len(table("predict", "--trust", done.out)) == 100


def test_amounts_in_several_units_are_refused(sheet):
    rows = [["kind", "name", "size"], *(["ab"[i % 2], i, f"{i + 1} {'mg' if i % 4 else 'g'}"] for i in range(40))]
    log = sheet(as_text(rows)).refusal()
    assert 'line 2: "1 g" in the column "size" is not a number in mg' in log and '"numeric"' not in log


def beside_noise(name, values):
    noise = np.random.default_rng(0).normal(size=len(values))
    return pd.DataFrame({name: values, "x": noise, "kind": np.resize(["a", "b"], len(values))}).to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "values", "width"),
    [
        ("Unnamed: 0", np.arange(60) % 30, 1),
        ("visitId", np.arange(60) ** 2, 1),
        ("patient", 500 + np.arange(60) * 7 % 60, 1),
        ("person", [f"p{i}" for i in range(60)], 1),
        ("ref", [f"{i * 37 % 601:04}A" for i in range(60)], 1),
        ("ref", [f"{i}{'AB'[i % 2]}" for i in range(60)], 1),
        ("salary", 20000 + np.arange(60) ** 2, 2),
        ("year", np.arange(1960, 2020), 2),
        ("COVID", np.arange(60) % 2, 2),
    ],
)
def test_an_id_or_a_rows_number_is_no_input(sheet, name, values, width):
    assert len(sheet(beside_noise(name, values), id=None).train().rows().input[0]) == width


def test_a_column_that_may_be_an_id_is_asked_about(sheet):
    for name, values in (("patient", np.arange(60) ** 2), ("store_id", np.arange(60) // 2)):
        assert f'"{name}" looks like an id' in sheet(beside_noise(name, values), id=None).refusal()
    for option, width in (("ignore", 1), ("numeric", 2), ("categorical", 31)):
        assert len(sheet(beside_noise(name, values), id=None, **{option: [name]}).train().rows().input[0]) == width


def test_row_numbers_with_gaps_are_no_input_in_any_column(sheet):
    def second(values, kinds="ab" * 30):
        return sheet(pd.DataFrame({"x": np.arange(60) / 7, "record": values, "kind": [*kinds]}).to_csv(), id=None)

    assert len(second(np.arange(60) * 4 // 3).train().rows().input[0]) == 1
    assert '"record" looks like an id' in second(np.cumsum(np.resize([1, 7, 3], 60))).refusal()
    assert '"record" looks like an id' in second(np.arange(60) ** 3, "a" * 30 + "b" * 30).refusal()


def test_words_among_numbers_are_blanks(sheet, tmp_path):
    ages = [{3: "Unknown", 9: "withheld"}.get(i % 20, str(18 + i * 7 % 50)) for i in range(60)]
    contents = beside_noise("age", ages)
    clean = sheet(contents.replace("Unknown", "").replace("withheld", ""), id=None).train()
    done = sheet(contents, id=None).train()
    done.assert_same_as(clean)
    (tmp_path / "new.csv").write_text("age,x\n,1\nwithheld,1\nmissing,1\n")
    for trained in (done, clean):
        blank, *words = table("predict", "--trust", trained.out, tmp_path / "new.csv").probability
        assert words == pytest.approx([blank, blank])
        (tmp_path / "new.csv").write_text("age,x\n,1\nUnknown,1\nmissing,1\n")


@pytest.mark.parametrize(
    ("values", "width"),
    [
        (["0", "1", "2", "3+"], 5),
        (["101st", "102nd", "103rd", "104th"], 5),
        ([f"{tens}{end}" for tens in range(2, 8) for end in ("1st", "2nd", "3rd", "4th")], 2),
        ([f"{year}{end}" for year in range(2000, 2012) for end in ("PASS", "FAIL")], 25),
    ],
)
def test_numbered_categories_and_ordinals_need_no_option(sheet, values, width):
    assert len(sheet(beside_noise("level", np.resize(values, 60)), id=None).train().rows().input[0]) == width


def test_a_later_file_with_mostly_new_categories_is_refused(sheet, tmp_path):
    def smokers(*values):
        return beside_noise("smoker", np.resize(values, 30))

    done = sheet(smokers("yes", "no"), id=None).train()
    later = tmp_path / "new.csv"
    later.write_text(smokers("Yes", "no", "once"))
    assert len(table("predict", "--trust", done.out, later)) == 30
    later.write_text(smokers("yes", "0", "0"))
    says = 'line 3: "0" in the column "smoker" is a category that training did not have (20 of its 30'
    assert says in run("predict", "--trust", done.out, later, status=2).stderr
    val = {"plugin": "csv", "path": str(later), "label": "kind"}
    assert says in sheet(smokers("yes", "no"), val=val, id=None).refusal()


def test_a_later_file_is_read_with_the_types_of_training(sheet, tmp_path):
    done = sheet(as_text([["kind", "name", "room"], *(["ab"[i % 2], i, "1xyz"[i % 4]] for i in range(20))])).train()
    (tmp_path / "new.csv").write_text("room,unused\n1,1\n1,2\nx,n.a.\n")
    assert len(table("predict", "--trust", done.out, tmp_path / "new.csv")) == 3

    done = sheet(labelled("ab")).train()
    (tmp_path / "new.csv").write_text("size,name\n1,a\n,b\n")
    assert 'line 3: the column "size" has a blank' in run("predict", "--trust", done.out, tmp_path / "new.csv").stderr
    (tmp_path / "new.csv").write_text("size,name\n1,a\nbig,b\n")
    assert "held numbers in training" in run("predict", "--trust", done.out, tmp_path / "new.csv", status=2).stderr


def test_a_label_column_of_ids_or_of_nothing_is_named(sheet):
    def ids(count):
        return labelled([f"n{i}" for i in range(count)], count)

    assert '"kind" has 50 different values in 50 rows' in sheet(ids(50)).refusal()
    assert len(sheet(ids(10001), task="classification").train("--set", "max_steps=1").classes) == 10001
    assert 't.csv: the label column "kind" is empty in every row' in sheet(labelled([""])).refusal()


def test_the_report_shows_ignored_columns(sheet):
    rows = [["kind", "name", "size", "note"], *(["ab"[i % 2], i, i, f"remark{i}"] for i in range(30))]
    done = sheet(as_text(rows), ignore=["note"]).train("--set", 'signals=["loss", "classification"]')
    run("report", done.out)
    assert "remark" in (done.out / "report.html").read_text()


def test_only_a_change_to_what_is_learnt_from_counts_as_a_change(sheet):
    rows = [["kind", "name", "size", "note"], *([i / 8, i, i, "old"] for i in range(200))]
    done = sheet(as_text(rows), ignore=["note"]).train()
    path = done.folder / "t.csv"
    path.write_text(as_text(rows, lineterminator="\n", delimiter="\t").replace("old", "new"))
    done.train("--resume", "--set", "epochs=3")
    for changed in ("12.76,102,102,", "12.75,102,103,"):
        path.write_text(as_text(rows).replace("12.75,102,102,", changed))
        assert "changed" in done.train("--resume", "--set", "epochs=4", status=2).log


@pytest.mark.parametrize("count", [12, 10001])
def test_sentences_are_pointed_to_the_dataset_for_text(sheet, count):
    rows = [["kind", "name", "review"], *(["ab"[i % 2], i, f"it broke after {i} days"] for i in range(count))]
    assert '{"plugin": "text", "text": "review"}' in sheet(as_text(rows)).refusal()


def test_quotes_can_be_just_text(sheet):
    rows = [["kind", "name", "size"], *(["ab"[i % 2], f"row {i}", str(i)] for i in range(8))]
    rows[2][1], rows[4][1] = '"opened', 'closed"'
    contents = "".join("\t".join(row) + "\n" for row in rows)
    assert sheet(contents.replace('closed"', "open")).train().rows()["sample"].nunique() == 8
    with_commas = contents.replace("\t", ",").replace('closed"', "open")
    assert 'set "quotes" to false' in sheet(with_commas).refusal()
    assert sheet(with_commas, quotes=False).train().rows()["sample"].nunique() == 8
    assert sheet(with_commas.replace("row 6", 'six"')).train().rows()["sample"].nunique() == 8
    assert sheet(contents.replace("row 2", "more\tcells")).train().rows()["sample"].nunique() == 6
    done = sheet(contents).train()
    assert set(done.rows()["sample"]) == {row[1] for row in rows[1:]}
    curate(done, 'sample,action,value\n"""opened",relabel,a\n')
    run("export", done.out, "--dataset", done.folder / "clean")
    assert (done.folder / "clean/t.csv").read_text() == contents.replace('b\t"opened', 'a\t"opened')
