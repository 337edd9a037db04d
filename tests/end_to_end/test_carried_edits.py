"""An edit belongs to its sample, wherever that has moved."""

import json
import shlex

import pandas as pd
import pytest

from helpers import files
from helpers.edits import curate
from helpers.program import run, table

ROWS = pd.DataFrame({"x": range(12), "y": 1, "label": list("abc") * 4})


@pytest.fixture
def on(job, tmp_path):
    """Makes a job on this table, which takes the place of the one before."""

    def make(frame, edits=None, **options):
        frame.to_csv(tmp_path / "t.csv", index=False)
        data = {"train": {"plugin": "csv", "path": str(tmp_path / "t.csv"), **options}}
        return job(epochs=1, data=data, signals=["loss", "classification"], edits=edits and str(edits))

    return make


def written(done, verdicts, *command):
    """A file of edits from what a command prints. `verdicts` has an action and a value by sample."""
    rows = table(command[0] if command else "suspects", done.out, *command[1:])
    edits = pd.DataFrame(verdicts, index=["action", "value"]).T
    rows.join(edits, on="sample").to_csv(done.folder / "e.csv", index=False, sep=";")
    return done.folder / "e.csv"


def outcome(done, frame):
    """Each row that stays, as its x and its label."""
    rows = table("export", done.out, "--table", "labels")
    return sorted(zip(frame.x.iloc[rows["sample"]], rows.label))


def pairs(frame):
    return sorted(zip(frame.x, frame.label))


VERDICTS = {1: ("relabel", "c"), 5: ("discard", "")}
GROWN = pd.concat([ROWS.assign(x=ROWS.x + 100)[:4], ROWS[::-1]])
CLEAN = GROWN.assign(label=GROWN.label.mask(GROWN.x == 1, "c")).query("x != 5")


@pytest.mark.parametrize("command", [["suspects"], ["duplicates"], ["export", "--table", "labels"]])
def test_what_a_command_prints_carries_over_to_grown_and_reordered_rows(on, command):
    edits = written(on(ROWS).train(), VERDICTS, *command)
    assert outcome(on(GROWN, edits).train(), GROWN) == pairs(CLEAN)


def test_so_do_a_runs_own_edits_and_a_dry_run(on):
    first = on(ROWS).train()
    curate(first, "sample,action,value\n1,relabel,c\n5,discard,\n")
    printed = run("curate", first.out, "--edits", first.folder / "edits.csv", "--dry-run").stdout
    assert outcome(on(GROWN, first.out).train(), GROWN) == pairs(CLEAN)
    second = on(GROWN).train()
    curate(second, printed)
    assert outcome(second, GROWN) == pairs(CLEAN)


def test_a_cleaned_copy_is_not_edited_again(on, tmp_path):
    edits = written(on(ROWS).train(), VERDICTS)
    again = on(CLEAN, edits).train()
    assert outcome(again, CLEAN) == pairs(CLEAN)
    assert "no longer has: 5" in again.log
    advice = run("export", again.out, "--dataset", tmp_path / "copy").stderr.split("To train on it:")[1]
    assert shlex.split(advice)[-1] == "edits=null"


def test_as_many_exact_copies_are_edited_as_before(on):
    copied = pd.concat([ROWS, ROWS[:1], ROWS[:1], ROWS[1:2].assign(label="a")])
    edits = written(on(copied).train(), dict.fromkeys([0, 12, 14], ("discard", "")))
    for frame in (copied[::-1], copied[1:], ROWS):
        assert outcome(on(frame, edits).train(), frame) == pairs(ROWS)


def test_a_label_that_the_data_has_corrected_otherwise_is_not_overwritten(on):
    edits = written(on(ROWS).train(), {1: ("relabel", "c"), 2: ("keep", "")})
    assert 'has changed since, to "a"' in on(ROWS.assign(label=ROWS.label.mask(ROWS.x == 1, "a")), edits).refusal()
    corrected = on(ROWS.assign(label=ROWS.label.mask(ROWS.x == 2, "a")), edits).train()
    assert table("suspects", corrected.out).kept.sum() == 0


def test_the_same_file_read_with_other_options_takes_them_and_another_file_does_not(on):
    edits = written(on(ROWS).train(), VERDICTS)
    assert outcome(on(ROWS, edits, ignore=["y"]).train(), ROWS) == pairs(CLEAN.query("x < 100"))
    assert "none of the edited samples" in on(GROWN, edits, ignore=["y"]).refusal()


def test_ids_hold_while_inputs_change_and_give_way_once_they_are_renumbered(on):
    edits = written(on(ROWS.assign(id=range(12)), id="id").train(), VERDICTS)
    assert outcome(on(ROWS.assign(id=range(12), y=2), edits, id="id").train(), ROWS) == pairs(CLEAN.query("x < 100"))
    assert outcome(on(GROWN.assign(id=range(16)), edits, id="id").train(), GROWN) == pairs(CLEAN)


def test_a_renumbered_id_does_not_pass_an_edit_to_another_row(on):
    def numbered(frame, edits=None):
        return on(frame.assign(id=range(len(frame))), edits, id="id")

    edits = written(numbered(ROWS).train(), dict.fromkeys([1, 5], ("discard", "")))
    for frame in (ROWS.drop([1, 5]), GROWN.assign(z=GROWN.x % 2)):
        assert "may have been renumbered" in numbered(frame, edits).refusal()
    assert outcome(numbered(ROWS.drop(1), edits).train(), ROWS.drop(1)) == pairs(ROWS.drop([1, 5]))


def test_an_id_that_is_no_serial_number_holds_in_grown_data_with_other_inputs(on):
    edits = written(on(ROWS.assign(id=ROWS.x * 7), id="id").train(), {7: ("relabel", "c"), 35: ("discard", "")})
    done = on(GROWN.assign(id=GROWN.x * 7, y=2), edits, id="id").train()
    assert set(GROWN.x * 7) - set(done.rows()["sample"].astype(int)) == {35}
    assert "went by the id for the edits of 2 samples" in done.log


@pytest.mark.parametrize("ids", [{}, {"id": "n"}])
def test_rows_with_the_same_inputs_are_told_apart_by_their_other_columns(on, ids):
    people = ROWS.assign(x=ROWS.x % 3, name=list("ABCDEFGHIJKL"), n=range(12))

    def make(frame, edits=None):
        return on(frame, edits, ignore=["name"] if ids else ["name", "n"], **ids)

    def lost(frame):
        kept = make(frame, edits).train().rows()["sample"].astype(int)
        return set(frame.name) - set(frame.name[frame.n.isin(kept)] if ids else frame.name.iloc[kept])

    edits = written(make(people).train(), dict.fromkeys([0, 4], ("discard", "")))
    assert lost(people[::-1]) == {"A", "E"}
    assert lost(people.iloc[[*range(3, 12), 0, 1, 2]].assign(n=range(12))) == {"A", "E"}
    assert lost(people.drop([0, 1]).assign(n=range(10))) == {"E"}
    if not ids:
        assert "does not tell which is meant" in make(people[::-1].assign(name="?"), edits).refusal()


def test_positions_alone_are_taken_only_by_their_own_run(on):
    first = on(ROWS).train()
    edits = written(first, VERDICTS)
    rows = pd.read_csv(edits, sep=";")
    assert "is not that of the sample" in curate(first, rows.assign(sample=0).to_csv(index=False), status=2)
    assert "not as Sluice wrote it" in curate(first, rows.assign(fingerprint="tp12").to_csv(index=False), status=2)
    rows.drop(columns="fingerprint").to_csv(edits, index=False)
    assert "only in the run that it came from" in on(ROWS, edits).refusal()
    run("curate", first.out, "--edits", edits)


def test_a_photo_is_followed_to_its_new_name(job, tmp_path, random):
    for name in ("a/1", "a/2", "b/3"):
        files.save(files.photo(random, 8, 8), tmp_path / f"photos/{name}.png")
    data = {"train": {"plugin": "image_folder", "path": str(tmp_path / "photos")}}
    first = job(data=data).train()
    curate(first, "sample,action\na/1.png,discard\n")
    (tmp_path / "photos/a/1.png").rename(tmp_path / "photos/a/9.png")
    (tmp_path / "photos/a/2.png").rename(tmp_path / "photos/a/1.png")
    assert set(job(data=data, edits=str(first.out)).train().rows()["sample"]) == {"a/1.png", "b/3.png"}
    (tmp_path / "photos/a/9.png").unlink()
    files.save(files.photo(random, 8, 8), tmp_path / "photos/a/2.png")
    assert "may have been renumbered" in job(data=data, edits=str(first.out)).refusal()


def test_amounts_are_listed_with_all_their_digits_and_come_back_as_printed(on):
    amounts = [98765432.1, -1e-7, *(i + 0.1 for i in range(10))]
    done = on(ROWS.assign(label=amounts))
    done.train("--set", "signals=[]")
    printed = table("export", done.out, "--table", "labels", dtype=str).label
    assert [float(cell.lstrip("'")) for cell in printed] == amounts
    curate(done, f"sample,action,value\n0,relabel,{printed[1]}\n")
    assert table("export", done.out, "--table", "labels", dtype=str).label[0] == printed[1]


def test_several_labels_come_back_as_printed_though_they_begin_like_a_formula(job, tmp_path):
    sets = [["+1", "z"], ["z"], ["-2"]] * 3
    (tmp_path / "t.jsonl").write_text("\n".join(json.dumps({"x": x, "label": own}) for x, own in enumerate(sets)))
    done = job(data={"train": {"plugin": "csv", "path": str(tmp_path / "t.jsonl")}}).train()
    printed = table("export", done.out, "--table", "labels").label[0]
    curate(done, f"sample,action,value\n1,relabel,{printed}\n")
    assert table("export", done.out, "--table", "labels").label[1] == printed == "'+1;z"
