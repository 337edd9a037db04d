"""Writes datasets for tests, and returns their config entries."""

import h5py
from PIL import Image


def hdf5(path, inputs, labels, **storage):
    with h5py.File(path, "w") as file:
        file.create_dataset("inputs", data=inputs, **storage)
        file["labels"] = labels
    return {"plugin": "hdf5", "path": str(path)}


def photo(random, width, height):
    """Smooth, as photos are, so that lossy formats and resizing behave as they would on one."""
    return Image.fromarray(random.integers(0, 256, (6, 6, 3), "uint8")).resize((width, height), Image.BICUBIC)


def exif_with(orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    return exif


def save(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
