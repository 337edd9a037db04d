"""Pixels without a label, from a crop's padding through losses and signals."""

import h5py
import numpy as np
import pytest
import torch
from torch.nn import functional

import sluice
from helpers import files

NO_LABEL = -100


@pytest.fixture
def masks(tmp_path, random):
    """Images whose pixels are 100 in class 0 and 200 in class 1, so that 0 can only be padding."""
    targets = random.integers(0, 2, (6, 8, 8))
    return files.hdf5(tmp_path / "d.h5", (100 + 100 * targets[:, None]).astype("uint8"), targets)


@pytest.mark.parametrize("shape", [(6, 8, 8), (6, 1, 8, 8)])
def test_a_class_for_each_pixel_moves_with_its_image_and_padding_has_none(job, masks, tmp_path, shape):
    with h5py.File(masks["path"], "a") as file:
        file["labels"] = file.pop("labels")[:].reshape(shape)
    sluice.export(torch.nn.Conv2d(1, 1, 1), (torch.rand(2, 1, 24, 24),), tmp_path / "m.zip")
    transforms = [
        {"plugin": "crop", "padding": 3},
        {"plugin": "flip", "vertical": 0.5},
        {"plugin": "resize", "size": [24, 24]},
    ]
    model = {"plugin": "pytorch", "path": str(tmp_path / "m.zip")}
    rows = job(model=model, data={"train": masks, "transforms": transforms}, signals=["witness"]).train().rows()
    # The middle of each enlarged pixel keeps its value.
    images, targets = (np.stack(column).reshape(-1, 24, 24)[:, 1::3, 1::3] for column in (rows.input, rows.target))
    assert set(np.unique(targets)) == {NO_LABEL, 0, 1}
    assert np.array_equal(targets, np.choose(np.rint(images * 2.55).astype(int), [NO_LABEL, 0, 1]))


def test_a_target_that_cannot_move_with_its_image_is_refused(job, tmp_path):
    entry = files.hdf5(tmp_path / "d.h5", np.zeros((4, 1, 8, 8), "uint8"), np.ones((4, 4, 4), int))
    assert "target of [4, 4] cannot be moved" in job(data={"train": entry, "transforms": ["flip"]}).refusal()


class OwnLoss(torch.nn.Conv2d):
    def forward(self, x, y):
        logits = super().forward(x)
        return functional.cross_entropy(logits, y, reduction="none"), logits


@pytest.mark.parametrize("loss", ["unet", "cross_entropy", "binary", "squared_error", "module"])
def test_a_samples_loss_is_the_mean_over_its_labelled_pixels(job, masks, tmp_path, loss):
    example = (torch.rand(2, 1, 8, 8), torch.zeros(2, 8, 8, dtype=torch.int64))
    model = {"plugin": "pytorch", "path": str(tmp_path / "m.zip"), "loss": loss}
    if loss == "unet":
        model = {"plugin": "unet", "channels": [2]}
    elif loss == "module":
        sluice.export(OwnLoss(1, 2, 1), example, model["path"])
    else:
        sluice.export(torch.nn.Conv2d(1, 2 if loss == "cross_entropy" else 1, 1), example[:1], model["path"])
    data = {"train": masks, "transforms": [{"plugin": "crop", "padding": 10}], "batch_size": 3}
    signals = ["loss", {"plugin": "witness", "columns": ["logits", "target"]}]
    done = job(model=model, data=data, signals=signals, epochs=4).train()
    labelled_pixels = set()
    for row in done.rows().itertuples():
        labelled = torch.tensor(row.target != NO_LABEL)
        logits, classes = torch.tensor(row.logits)[:, labelled].T, torch.tensor(row.target)[labelled]
        if loss == "squared_error":
            each = (logits[:, 0] - classes) ** 2
        else:
            each = functional.cross_entropy(logits, classes, reduction="none")
        assert row.loss == pytest.approx(each.sum().item() / max(len(each), 1), rel=1e-5)
        labelled_pixels.add(len(each))
    assert len(labelled_pixels) > 3
    assert all(np.isfinite(weights).all() for weights in done.weights.values())
