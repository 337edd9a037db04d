"""Fashion-MNIST as arrays, with planted label errors, and the reference workloads on it."""

import gzip
import json
import struct
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "data/fashion-mnist"

# For each class, the one that it is mistaken for.
CONFUSIONS = {
    "look-alike": [6, 3, 4, 0, 2, 7, 0, 5, 6, 7],
    "next class": [1, 2, 3, 4, 5, 6, 7, 8, 9, 0],
    "one way": [6, 1, 4, 4, 4, 7, 6, 7, 8, 7],
}


def images(split="train"):
    raw = gzip.decompress((FOLDER / f"{split}-images-idx3-ubyte.gz").read_bytes())
    return np.frombuffer(raw, np.uint8, offset=16).reshape(-1, 1, 28, 28).copy()


def labels(split="train"):
    raw = gzip.decompress((FOLDER / f"{split}-labels-idx1-ubyte.gz").read_bytes())
    return np.frombuffer(raw, np.uint8, offset=8).astype(np.int64)


def idx_bytes(array):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


def with_errors(true, kind, rate, seed):
    """`kind` is "any class" or a key of CONFUSIONS. Exactly `rate` of all labels change."""
    random = np.random.default_rng(seed)
    wrong = (true + random.integers(1, 10, len(true))) % 10 if kind == "any class" else np.take(CONFUSIONS[kind], true)
    chosen = random.choice(np.flatnonzero(wrong != true), round(rate * len(true)), replace=False)
    noisy = true.copy()
    noisy[chosen] = wrong[chosen]
    return noisy


def reference_config(model):
    """configs/fashion_mnist_MODEL.json, with absolute paths, and with the signals that figures were measured with."""
    text = (ROOT / f"configs/fashion_mnist_{model}.json").read_text()
    return json.loads(text.replace('"../', json.dumps(f"{ROOT}/")[:-1])) | {"signals": ["loss", "classification"]}
