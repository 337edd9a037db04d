import os

import h5py
import numpy as np
import pytest

from helpers import files
from helpers.program import table

INPUTS = np.random.default_rng(0).normal(size=(60, 4)).astype("f4")
CLASSES = np.arange(60) % 3


@pytest.fixture
def arrays(job, tmp_path):
    def make(labels=CLASSES, inputs=INPUTS, **options):
        return job(data={"train": files.hdf5(tmp_path / "d.h5", inputs, labels) | options}, signals=["witness"])

    return make


def targets_of(done):
    rows = done.rows().drop_duplicates("sample")
    return np.stack(rows.target)[np.argsort(rows["sample"].astype(int))]


def spread(folder, how):
    """Writes d.h5 with its inputs stored as `how` says, and returns the file that holds their values."""
    with h5py.File(folder / "part.h5", "w") as part:
        part["x"] = INPUTS[30:] if how == "virtual" else INPUTS
    with h5py.File(folder / "d.h5", "w") as file:
        file["labels"] = CLASSES
        if how == "plain":
            file["inputs"] = INPUTS
        elif how == "link":
            file["inputs"] = h5py.ExternalLink("part.h5", "x")
        elif how == "raw":
            INPUTS.tofile(folder / "part.bin")
            file.create_dataset("inputs", INPUTS.shape, "f4", external=str(folder / "part.bin"))
        else:
            file["start"] = INPUTS[:30]
            layout = h5py.VirtualLayout(INPUTS.shape, "f4")
            layout[:30] = h5py.VirtualSource(".", "start", (30, 4))
            layout[30:] = h5py.VirtualSource("part.h5", "x", (30, 4))
            file.create_virtual_dataset("inputs", layout)
    return folder / {"plain": "d.h5", "raw": "part.bin"}.get(how, "part.h5")


def on_disk(job, folder, **changes):
    entry = {"plugin": "hdf5", "path": str(folder / "d.h5"), "cache_mb": 0}
    return job(data={"train": entry, "unreadable": "skip"}, **changes)


@pytest.mark.parametrize(
    ("how", "damage"),
    [("plain", "emptied"), ("plain", "zeroed"), ("link", "emptied"), ("raw", "emptied"), ("virtual", "emptied")],
)
def test_a_file_that_changes_stops_the_run_which_can_go_on(job, tmp_path, wait_until, how, damage):
    holder = spread(tmp_path, how)
    whole = holder.read_bytes()
    made = on_disk(job, tmp_path, epochs=10**6, checkpoint={"every_steps": 8})
    with made.start() as process:
        try:
            wait_until(lambda: process.poll() is not None or any(made.out.glob("checkpoints/*.safetensors")))
            with holder.open("wb" if damage == "emptied" else "r+b") as file:
                file.write(b"" if damage == "emptied" else bytes(len(whole)))
            log = process.finish(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 1 and f"{holder}: " in log
    # The next read notices, or the check between two epochs if that comes first.
    assert "while it was being read" in log or "the data has changed during the run" in log

    holder.write_bytes(whole)
    epochs = int(max(made.out.glob("checkpoints/*.safetensors")).stem.removeprefix("step-")) // 8 + 2
    made.train("--resume", "--set", f"epochs={epochs}")
    assert (
        made.weights["layers.0.weight"] == on_disk(job, tmp_path, epochs=epochs).train().weights["layers.0.weight"]
    ).all()


@pytest.mark.parametrize("how", ["link", "raw", "virtual"])
def test_values_in_a_file_that_is_cut_or_gone_are_refused(job, tmp_path, how):
    holder = spread(tmp_path, how)
    os.truncate(holder, 100)
    assert holder.name in on_disk(job, tmp_path).refusal()
    holder.unlink()
    assert holder.name in on_disk(job, tmp_path).refusal()


@pytest.mark.parametrize(
    ("name", "chunks", "missing"),
    [("inputs", (10, 2), range(43, 60)), ("inputs", None, range(43, 60)), ("labels", (10,), range(20, 30))],
)
def test_rows_that_were_never_written_are_asked_about(job, tmp_path, name, chunks, missing):
    written = [row for row in range(60) if row not in missing]
    with h5py.File(tmp_path / "d.h5", "w") as file:
        for key, values in (("inputs", INPUTS), ("labels", CLASSES)):
            array = file.create_dataset(key, values.shape, values.dtype, chunks=chunks if key == name else None)
            for row in written if key == name else range(60):
                array[row] = values[row]

    def make(**options):
        return job(data={"train": {"plugin": "hdf5", "path": str(tmp_path / "d.h5"), **options}}, signals=["loss"])

    assert f"{name}: some values were never written, first in row {missing[0]}" in make().refusal()
    assert sorted(set(make(unwritten="skip").train().rows()["sample"].astype(int))) == written
    assert make(unwritten="fill").train().rows()["sample"].nunique() == 60


def test_spellings_of_a_name_are_one_class(arrays):
    done = arrays(["cat", "dog", "cat", "Cat", "dog ", "dog"] * 10).train()
    assert done.classes == ["cat", "dog"] and np.array_equal(targets_of(done), [0, 1, 0, 0, 1, 1] * 10)


def test_a_file_that_another_program_has_locked_is_read(arrays, tmp_path):
    made = arrays()
    with h5py.File(tmp_path / "d.h5", "r+", locking=True):
        made.train()


@pytest.mark.parametrize("dtype", ["u1", "f4", "bool"])
def test_one_hot_labels_are_classes(arrays, dtype):
    done = arrays(np.eye(3, dtype=dtype)[CLASSES], classes=["a", "b", "c"]).train()
    assert done.classes == ["a", "b", "c"] and np.array_equal(targets_of(done), CLASSES)


@pytest.mark.parametrize("cache_mb", [0, 1])
def test_one_hot_masks_are_a_class_for_each_position(job, tmp_path, random, cache_mb):
    masks = random.integers(0, 3, (6, 8, 8))
    hot = np.eye(3, dtype="f4")[masks]
    hot[4, 1, 2], masks[4, 1, 2] = 0, -100
    entry = files.hdf5(tmp_path / "d.h5", masks[:, None].astype("u1"), hot) | {"cache_mb": cache_mb}
    assert "position 10 of sample 4 is not one-hot" in job(model="unet", data={"train": entry}).refusal()
    done = job(model="unet", data={"train": entry | {"ignore_label": ""}}, signals=["witness"]).train()
    assert done.classes == ["0", "1", "2"] and np.array_equal(targets_of(done).reshape(masks.shape), masks)


def test_labels_that_are_not_quite_one_hot_are_not_taken_for_it(arrays):
    labels = np.eye(3, dtype="f4")[CLASSES]
    assert np.array_equal(targets_of(arrays(labels, one_hot=False).train()), labels)
    labels[7] = 1
    assert "row 7 is not one-hot, though 59 rows are" in arrays(labels).refusal()
    assert np.array_equal(targets_of(arrays(labels, task="multi_label").train()), labels)
    assert "row 7 is not one-hot" in arrays(labels, one_hot=True).refusal()


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (CLASSES == 1, ["0", "1"]),
        (np.where(CLASSES == 1, 1, -1), ["-1", "1"]),
        ((CLASSES == 1).astype("f2"), ["0", "1"]),
    ],
    ids=["bool", "signs", "half"],
)
def test_two_classes_in_any_type(arrays, labels, classes):
    done = arrays(labels, task="classification").train()
    assert done.classes == classes and np.array_equal(targets_of(done), CLASSES == 1)


def with_one(values, value, dtype):
    changed = values.astype(dtype)
    changed[7] = value
    return changed


@pytest.mark.parametrize(
    ("labels", "options", "says"),
    [
        (with_one(CLASSES, 1 + 1e-9, "f8"), {"task": "classification"}, "sample 7 has the label 1.000000001"),
        (with_one(CLASSES, np.inf, "f4"), {"task": "classification"}, "sample 7 has the label inf"),
        (with_one(CLASSES, 2**64 - 1, "u8"), {}, "sample 7 has the label 1844674407370955"),
        (with_one(INPUTS > 0, 0.5, "f4"), {"task": "classification"}, "classes must be whole numbers"),
        (with_one(INPUTS > 0, 255, "u1"), {}, '"ignore_label" to 255'),
        (with_one(INPUTS[:, 0], np.nan, "f4"), {}, '"ignore_label" to "nan"'),
        (with_one(INPUTS[:, 0], 1e300, "f8"), {}, "too large for a 32-bit number"),
        (["a", "b", ""] * 20, {}, "its label is empty"),
        (CLASSES[1:], {}, "has 59 rows, but the inputs have 60"),
        (CLASSES, {"inputs": with_one(INPUTS > 0, 2**63, "u8")}, "row 7 has a number too large"),
    ],
)
def test_odd_values_are_refused_with_their_place(arrays, labels, options, says):
    assert says in arrays(labels, **options).train(status=2).log


def test_ids_as_labels_are_asked_about_and_sparse_codes_get_a_warning(arrays):
    assert "makes 60 classes for 60 samples" in arrays(np.arange(60)).refusal()
    assert len(arrays(np.arange(60), task="classification").train().classes) == 60
    assert "uses only 2 of the classes 0 to 255" in arrays((CLASSES == 1) * 255).train().log


@pytest.mark.parametrize("cache_mb", [0, 1])
@pytest.mark.parametrize("name", ["inputs", "labels"])
def test_one_changed_value_is_noticed(arrays, tmp_path, name, cache_mb):
    done = arrays(INPUTS[:, :2], cache_mb=cache_mb).train()
    assert len(table("predict", "--trust", done.out)) == 60
    with h5py.File(tmp_path / "d.h5", "r+") as file:
        file[name][31, 1] += 1
    assert "changed" in done.train("--resume", "--set", "epochs=3", status=2).log
