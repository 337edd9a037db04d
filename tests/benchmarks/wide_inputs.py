"""The made-up inputs of `wide`. Each function fills a folder with data of one size, and most with a run of it."""

import json
import os
import shutil

import numpy as np
import pandas as pd

import sluice
from helpers import boxes as annotated
from helpers import files
from helpers.program import plugin_folders, run

CLASSES = 10
TOKENIZER = "sentence-transformers/all-MiniLM-L6-v2"
LINEAR = {"plugin": "mlp", "hidden": []}


def link_run(source, target):
    """A copy that costs nothing. Sluice replaces a run's files, and never writes into one."""
    shutil.copytree(source, target, copy_function=os.link)


def train(folder, config, edits=None):
    """With `edits`, the run gets them, and `unedited` is the run as it was before."""
    (folder / "run.json").write_text(json.dumps({"device": "cpu"} | config))
    run("train", folder / "run.json", "--out", folder / "run")
    if edits is not None:
        edits.to_csv(folder / "edits.csv", index=False)
        link_run(folder / "run", folder / "unedited")
        run("curate", folder / "run", "--edits", folder / "edits.csv")


def clustered(count, width):
    """Vectors around a centre for each class, and their labels, of which a twentieth are drawn at random."""
    random = np.random.default_rng(0)
    truth = random.integers(0, CLASSES, count)
    centres = random.standard_normal((CLASSES, width), "float32") * 4 / width**0.5
    vectors = centres[truth] + random.standard_normal((count, width), "float32")
    return vectors, np.where(random.random(count) < 0.05, random.integers(0, CLASSES, count), truth)


def samples(folder, count):
    """Pictures of 8 by 8, trained on for 10 epochs without embeddings."""
    data = {"plugin": "synthetic", "count": count, "shape": [1, 8, 8], "classes": CLASSES}
    model = {"plugin": "mlp", "hidden": [16]}
    signals = ["loss", "classification"]
    train(folder, {"epochs": 10, "model": model, "data": {"train": data, "batch_size": 1000}, "signals": signals})


def table(folder, count):
    """Eight columns of numbers and two of words. A tenth of the rows are discarded or relabelled."""
    random = np.random.default_rng(0)
    vectors, labels = clustered(count, 8)
    frame = pd.DataFrame(vectors.astype(float).round(5)).add_prefix("x")
    for name in ("colour", "place"):
        frame[name] = random.choice(["north", "south", "east", "west"], count)
    frame.assign(label=np.char.add("class ", labels.astype(str))).to_csv(folder / "table.csv", index=False)
    edited = np.arange(0, count, 10)
    discards = edited % 20 == 0
    edits = {
        "sample": edited,
        "action": np.where(discards, "discard", "relabel"),
        "value": np.where(discards, "", "class 0"),
    }
    data = {"train": {"plugin": "csv", "path": str(folder / "table.csv"), "label": "label"}, "batch_size": 1000}
    train(folder, {"model": LINEAR, "data": data, "signals": ["loss", "classification"]}, pd.DataFrame(edits))


def texts(folder, count):
    """Of 15 words each."""
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("etaoinshrdlu"), length)) for length in random.integers(2, 8, 5000)]
    sentences = [" ".join(row) for row in random.choice(words, (count, 15))]
    pd.DataFrame({"text": sentences, "label": np.arange(count) % 4}).to_csv(folder / "texts.csv", index=False)
    data = {"train": {"plugin": "text", "path": str(folder / "texts.csv"), "tokenizer": TOKENIZER}}
    model = {"model": {"plugin": "token_bag", "tokens": 30522}, "plugin_path": plugin_folders("token_bag")}
    train(folder, model | {"max_steps": 1, "data": data, "signals": ["loss"]})


def photos(folder, count):
    """JPEGs of 160 by 120 in class folders. A tenth are discarded."""
    random = np.random.default_rng(0)
    names = [f"{number % CLASSES}/{number}.jpg" for number in range(count)]
    for name in names:
        files.save(files.photo(random, 160, 120), folder / "photos" / name)
    data = {"train": {"plugin": "image_folder", "path": str(folder / "photos"), "size": [32, 32]}}
    edits = pd.DataFrame({"sample": names[::10], "action": "discard"})
    train(folder, {"model": LINEAR, "data": data, "signals": ["loss", "classification"]}, edits)


def annotate(folder, photo_count, in_a_photo):
    """Photos of 64 by 64 in COCO's format. Returns their dataset, and an edit for each box, of each kind in turn."""
    random = np.random.default_rng(0)
    made, edits = [], []
    for number in range(photo_count):
        photo = annotated.Photo(f"{number}.png", np.zeros((64, 64, 3), np.uint8))
        for place in range(in_a_photo):
            label, (width, height) = int(random.integers(3)), random.integers(9, 15, 2).tolist()
            x, y = 16 * (place // 4 % 4), 16 * (place % 4)
            photo.pixels[y : y + height, x : x + width] = annotated.COLOURS[label]
            photo.boxes.append([label, x, y, width, height])
            moved = f"{x + 1} {y + 1} {width} {height}"
            action, value = [("relabel", "red"), ("move", moved), ("discard", ""), ("add", f"red {moved}")][place % 4]
            edits.append([photo.name, "" if action == "add" else len(edits) + 1, action, value])
        made.append(photo)
    coco = annotated.as_coco(made)
    for number, box in enumerate(coco["annotations"], 1):
        box["id"] = number
    columns = ["sample", "instance", "action", "value"]
    return annotated.write_coco(made, folder, coco), pd.DataFrame(edits, columns=columns)


def boxes(folder, count):
    """16 to a photo."""
    data, edits = annotate(folder, -(-count // 16), 16)
    config = annotated.detection(data, ())
    config["data"]["batch_size"] = 32
    train(folder, config, edits)
    (folder / "found.json").write_text(run("predict", folder / "run", "--format", "coco").stdout)


def crowds(folder, count):
    """Boxes on 20 photos, however many they are."""
    data, edits = annotate(folder, 20, count // 20)
    config = annotated.detection(data, (), max_steps=1, signals=["loss"])
    config["data"]["batch_size"] = 1
    train(folder, config, edits)


def record(out, indices, labels, logits, embeddings=None):
    """Three epochs, in batches of 250."""
    with sluice.Recorder(out, CLASSES) as recorder:
        for epoch in range(3):
            for first in range(0, len(indices), 250):
                part = slice(first, first + 250)
                own = None if embeddings is None else embeddings[part]
                recorder.log(indices[part], logits[part], labels[part], epoch=epoch, embeddings=own)


def outputs(folder, count):
    """What a loop would give a Recorder."""
    logits, labels = clustered(count, CLASSES)
    np.savez(folder / "outputs.npz", indices=np.arange(count), labels=labels, logits=logits)


def embedded(folder, count):
    """A Recorder's run, with embeddings of 128 values."""
    vectors, labels = clustered(count, 128)
    np.savez(folder / "embedded.npz", vectors=vectors, labels=labels)
    means = np.stack([vectors[labels == label].mean(0) for label in range(CLASSES)])
    record(folder / "run", np.arange(count), labels, vectors @ means.T, vectors)


def sparse(folder, count):
    """A Recorder's run whose indices lie far apart, as a database's keys do."""
    logits, labels = clustered(count, CLASSES)
    record(folder / "run", np.arange(count) * (20_000_000 // count), labels, logits)
