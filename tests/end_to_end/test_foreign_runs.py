"""A run folder is data: it may come from someone else, and name any code or file."""

import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest

from helpers import files
from helpers.program import plugin_folders, run, table

SECRET = "s3cret"


@pytest.fixture
def noted(job, tmp_path, random):
    """A run on a table with notes that it ignores, and that table."""
    frame = pd.DataFrame({"x": random.normal(size=20), "note": "plain note", "label": ["a", "b"] * 10})
    frame.to_csv(tmp_path / "t.csv", index=False)
    data = {"train": {"plugin": "csv", "path": str(tmp_path / "t.csv"), "ignore": ["note"]}}
    return job(data=data, signals=["loss", "classification"]).train(), frame


def received(done, **dataset):
    """A copy of the run, whose dataset has these options."""
    folder = shutil.copytree(done.out, done.folder / "received")
    config = json.loads((folder / "config.json").read_text())
    config["data"]["train"] |= {key: str(value) for key, value in dataset.items()}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def reported(folder, *arguments):
    return run("report", folder, *arguments).stderr + (folder / "report.html").read_text()


def copy_refused(folder):
    said = run("export", folder, "--dataset", folder.parent / "copy", status=2).stderr
    return "--trust" in said and SECRET not in said and not (folder.parent / "copy").exists()


def test_its_plugins_are_loaded_only_if_it_is_trusted_or_they_are_named(job):
    folders = plugin_folders("brightness")
    done = job(signals=["loss", "brightness"], plugin_path=folders).train()
    for command in (["report"], ["duplicates"], ["export", "--table", "labels"]):
        assert "brightness.so" not in run(*command, done.out, env={"LD_DEBUG": "files"}).stderr
    said = run("predict", done.out, status=2).stderr
    assert folders[0] in said
    assert "--trust" in said
    assert "brightness" in table("predict", done.out, "--trust")
    assert "brightness" in table("predict", done.out, "--plugin-path", folders[0])


def test_a_copy_of_a_run_shows_and_copies_the_table_that_it_trained_on(noted):
    folder = received(noted[0])
    assert "plain note" in reported(folder)
    run("export", folder, "--dataset", folder.parent / "copy")


@pytest.mark.parametrize("has_provenance", [True, False])
def test_columns_that_it_never_had_are_neither_shown_nor_copied(noted, tmp_path, has_provenance):
    done, frame = noted
    frame.assign(note=SECRET).to_csv(tmp_path / "mine.csv", index=False)
    folder = received(done, path=tmp_path / "mine.csv")
    if not has_provenance:
        (folder / "provenance.json").unlink()
    page = reported(folder)
    assert SECRET not in page
    assert str(frame.x[0]) in page
    assert copy_refused(folder)
    assert SECRET in reported(folder, "--trust")


@pytest.mark.parametrize("contents", [f"{SECRET},y\n1,2\n", f"x,note,label\n1,2,{SECRET}\n" + "1,2,a\n" * 19])
def test_no_message_quotes_another_file(noted, tmp_path, contents):
    (tmp_path / "mine.csv").write_text(contents)
    folder = received(noted[0], path=tmp_path / "mine.csv")
    assert SECRET not in reported(folder)
    assert copy_refused(folder)


def test_ones_own_run_copies_data_that_has_changed_but_not_another_file_in_its_place(noted, tmp_path):
    done, frame = noted
    frame.loc[3, "label"] = "a"
    frame.loc[20] = 0.5, "new", "b"
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert "plain note" in reported(done.out)
    run("export", done.out, "--dataset", tmp_path / "grown")
    assert len(pd.read_csv(tmp_path / "grown/t.csv")) == 21
    assert copy_refused(received(done))
    frame.assign(note=SECRET).to_csv(tmp_path / "t.csv", index=False)
    assert SECRET not in reported(done.out)
    assert copy_refused(done.out)


def test_photos_need_a_digest_that_matches_and_new_ones_are_not_named(job, tmp_path, random):
    for name in ("a/1", "a/2", "b/3"):
        files.save(files.photo(random, 8, 8), tmp_path / f"photos/{name}.png")
    data = {"train": {"plugin": "image_folder", "path": str(tmp_path / "photos")}}
    folder = received(job(data=data, signals=["loss", "classification"]).train())
    files.save(files.photo(random, 8, 8), tmp_path / f"photos/b/{SECRET}.png")
    page = reported(folder)
    assert '"picture":"data:' in page
    assert SECRET not in page
    assert copy_refused(folder)
    # It now passes for a run that 1.0 began, which had no fingerprint.
    (folder / "fingerprint.safetensors").unlink()
    (folder / "data.json").write_text(json.dumps(json.loads((folder / "data.json").read_text()) | {"data_rules": 0}))
    assert '"picture":"data:' not in reported(folder)
    assert "--trust" in run("predict", folder, status=2).stderr


def test_a_column_of_rows_cannot_take_its_values_from_another_file(job, tmp_path):
    done = job().train()
    np.zeros(100, "float32").tofile(tmp_path / "mine")
    with h5py.File(done.out / "signals.h5", "r+") as file:
        file["samples/train"].create_dataset("stolen", (100,), "float32", external=[(tmp_path / "mine", 0, 400)])
    assert "signals.h5" in run("export", done.out, status=1).stderr
    with pytest.raises(OSError, match="damaged"):
        done.rows()


def test_a_file_that_is_named_as_data_is_not_run_as_python(job, tmp_path):
    (tmp_path / "items.py").write_text("dataset = [([float(i)], i % 2) for i in range(8)]")
    done = job(data={"train": {"plugin": "python", "path": str(tmp_path / "items.py")}}).train()
    (tmp_path / "new.csv").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert "--trust" in run("predict", done.out, tmp_path / "new.csv", status=2).stderr
    assert not (tmp_path / "ran").exists()
