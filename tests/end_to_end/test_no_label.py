"""`ignore_label` in the datasets that apply it themselves."""

import numpy as np
import pandas as pd
import pytest

from helpers import files
from helpers.fashion import idx_bytes
from helpers.program import run, table

COUNT = 60
MARKED = [0, 7, 31]
KEPT = [i for i in range(COUNT) if i not in MARKED]
INPUTS = np.random.default_rng(0).integers(0, 256, (COUNT, 2, 2), "uint8")
CLASSES = np.arange(COUNT) % 3
AMOUNTS = np.linspace(10, 40, COUNT).astype("f4")
NAMES = np.array(["ant", "bee", "cat"], object)[CLASSES]


def marked(labels, marker):
    labels = labels.copy()
    labels[MARKED] = marker
    return labels


def write(plugin, path, labels):
    if plugin == "hdf5":
        return files.hdf5(path, INPUTS, labels)
    if plugin == "csv":
        pd.DataFrame({"x": INPUTS[:, 0, 0], "y": labels}).to_csv(path, index=False)
        return {"plugin": "csv", "path": str(path), "label": "y"}
    path.write_bytes(idx_bytes(labels))
    path.with_suffix(".images").write_bytes(idx_bytes(INPUTS))
    return {"plugin": "idx", "images": str(path.with_suffix(".images")), "labels": str(path)}


@pytest.fixture
def dataset(job, tmp_path):
    def make(plugin, labels, **options):
        return job(data={"train": write(plugin, tmp_path / "data", labels) | options}, signals=["witness"])

    return make


@pytest.mark.parametrize(
    ("plugin", "labels", "marker", "ignored"),
    [
        ("csv", CLASSES, -1, -1),
        ("csv", CLASSES.astype(float), -1, [-1, 99]),
        ("csv", CLASSES.astype(object), "unknown", "unknown"),
        ("csv", NAMES, "", ""),
        ("csv", AMOUNTS, np.nan, "nan"),
        ("csv", AMOUNTS, -999.9, -999.9),
        ("hdf5", CLASSES, -1, -1),
        ("hdf5", NAMES, "?", "?"),
        ("hdf5", AMOUNTS, -999.9, -999.9),
        ("hdf5", np.stack([AMOUNTS, -AMOUNTS], 1), [1, np.nan], "nan"),
        ("hdf5", np.eye(3)[CLASSES], 0, ""),
        ("idx", CLASSES, 255, 255),
    ],
)
def test_ignored_labels_are_left_out_and_the_others_kept(dataset, plugin, labels, marker, ignored):
    done = dataset(plugin, marked(labels, marker), ignore_label=ignored).train()
    rows = done.rows()
    samples = rows["sample"].astype(int)
    assert sorted(set(samples)) == KEPT
    is_regression = labels.dtype == "f4"
    assert len(done.classes) == (0 if is_regression else 3)
    expected = (labels if is_regression else CLASSES)[samples]
    np.testing.assert_allclose(np.stack(rows.target).reshape(expected.shape), expected, rtol=1e-6)
    done.train("--resume", "--set", "epochs=3")


@pytest.mark.parametrize("cache_mb", [0, 1])
def test_an_ignored_position_counts_for_no_class(job, tmp_path, random, cache_mb):
    masks = random.choice(np.array([0, 1, 2, 255], "uint8"), (8, 8, 8))
    entry = files.hdf5(tmp_path / "d.h5", masks[:, None], masks) | {"ignore_label": 255, "cache_mb": cache_mb}
    done = job(model="unet", data={"train": entry}, signals=["witness"]).train()
    rows = done.rows()
    expected = np.where(masks == 255, -100, masks.astype(int))[rows["sample"].astype(int)]
    assert np.array_equal(np.stack(rows.target).reshape(expected.shape), expected)
    assert done.classes == ["0", "1", "2"]


@pytest.mark.parametrize("plugin", ["csv", "hdf5"])
def test_a_value_that_stands_apart_in_a_regression_is_asked_about(dataset, plugin):
    for marker in (-1, 9999):
        log = dataset(plugin, marked(AMOUNTS, marker)).refusal()
        assert f"the label {marker} (in 3 samples) stands apart" in log and f'"ignore_label" to {marker}' in log
    assert dataset(plugin, marked(AMOUNTS, 9999), keep_label=9999).train().rows()["sample"].nunique() == COUNT
    assert "stands apart" not in dataset(plugin, marked(np.linspace(-0.99, 1, COUNT), -1)).train().log


def test_refusals_name_the_option(dataset):
    assert 'set "ignore_label" to -1' in dataset("hdf5", marked(CLASSES, -1)).refusal()
    assert 'set "ignore_label" to 255' in dataset("idx", marked(CLASSES, 255)).refusal()
    assert 'set "ignore_label" to ""' in dataset("csv", marked(NAMES, "")).refusal()
    for plugin in ("csv", "hdf5", "idx"):
        assert '"ignore_label" covers every label' in dataset(plugin, CLASSES, ignore_label=[0, 1, 2]).refusal()


@pytest.mark.parametrize(
    ("plugin", "labels", "marker"),
    [
        ("csv", CLASSES, -1),
        ("csv", NAMES, ""),
        ("csv", AMOUNTS.astype(object), "unknown"),
        ("hdf5", CLASSES, -1),
        ("hdf5", AMOUNTS, np.nan),
        ("hdf5", np.eye(3)[CLASSES], -1),
    ],
)
def test_prediction_takes_files_with_some_labels_or_none(dataset, tmp_path, plugin, labels, marker):
    done = dataset(plugin, labels).train()
    expected = table("predict", "--trust", done.out).prediction
    for later in (marked(labels, marker), np.full_like(labels, marker)):
        write(plugin, tmp_path / "later", later)
        assert table("predict", "--trust", done.out, tmp_path / "later").prediction.equals(expected)


@pytest.mark.parametrize("plugin", ["csv", "hdf5"])
def test_a_marker_in_a_file_to_predict_on_has_no_loss(dataset, tmp_path, plugin):
    done = dataset(plugin, AMOUNTS).train("--set", 'signals=["loss"]')
    write(plugin, tmp_path / "later", marked(AMOUNTS, -999))
    assert np.flatnonzero(table("predict", "--trust", done.out, tmp_path / "later").loss.isna()).tolist() == MARKED


def test_a_changed_idx_file_is_noticed(dataset, tmp_path):
    done = dataset("idx", CLASSES).train()
    changed = INPUTS.copy()
    changed[31, 1, 1] ^= 1
    (tmp_path / "data.images").write_bytes(idx_bytes(changed))
    assert "changed" in run("predict", "--trust", done.out, status=2).stderr


@pytest.mark.parametrize(
    ("plugin", "labels", "marker"), [("csv", CLASSES, -1), ("csv", NAMES, "unknown"), ("hdf5", NAMES, "N/A")]
)
def test_a_class_that_looks_like_a_marker_is_asked_about(dataset, plugin, labels, marker):
    log = dataset(plugin, marked(labels, marker)).refusal()
    assert f'the label "{marker}", of 3 samples, may stand for no label' in log and '"ignore_label"' in log
    assert str(marker) in dataset(plugin, marked(labels, marker), keep_label=marker).train().classes


def test_a_stray_class_number_can_be_kept(dataset):
    assert '"keep_label"' in dataset("idx", marked(CLASSES + 1, 255)).refusal()
    assert len(dataset("idx", marked(CLASSES + 1, 255), keep_label=255).train().classes) == 256


@pytest.mark.parametrize("classes", [[-1, 1], [-1, 0, 1], [-2, -1, 0, 1], ["known", "unknown"], ["+", "-", "0"]])
def test_ordinary_classes_are_no_markers(dataset, classes):
    assert len(dataset("csv", np.resize(classes, COUNT)).train().classes) == len(classes)
