"""Photos that are dark, bright, blurred, blank or small."""

import numpy as np
import pytest
from PIL import Image

from helpers.files import save
from helpers.program import Job, table

pytestmark = pytest.mark.threads

SIDE = 64
BLANK = {"red/flat.png", "red/noisy.png"}


def scene(random, colour):
    """Sharp patches from black to white, in which one channel leads."""
    patches = random.integers(0, 256, (8, 8, 1)) * np.where(np.arange(3) == colour, 1, 0.6)
    return Image.fromarray(patches.astype("uint8")).resize((SIDE, SIDE), Image.NEAREST)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quality")
    random = np.random.default_rng(0)
    for i in range(160):
        save(scene(random, i % 2), folder / "photos" / ("red", "green")[i % 2] / f"{i}.png")
    save(scene(random, 1), folder / "photos/red/wrong.png")
    green = np.full((SIDE, SIDE, 3), (80, 140, 80))
    save(Image.fromarray(green.astype("uint8")), folder / "photos/red/flat.png")
    save(Image.fromarray((green + random.normal(0, 1.5, green.shape)).astype("uint8")), folder / "photos/red/noisy.png")
    config = {
        "epochs": 6,
        "model": {"plugin": "mlp", "hidden": [16]},
        "data": {"train": {"plugin": "image_folder", "path": "photos", "size": [16, 16]}, "batch_size": 8},
        "optimizer": {"name": "adamw", "lr": 0.003},
        "signals": ["loss", "classification", "embedding"],
    }
    return Job(folder, config).train()


def test_a_blank_photo_gets_no_suggested_label(job):
    rows = table("suspects", job.out).set_index("sample")
    assert set(rows.index[rows.suggested.isna()]) == BLANK
    assert not rows.flagged[list(BLANK)].any()
    assert list(rows.loc["red/wrong.png", ["flagged", "suggested"]]) == [1, "green"]
