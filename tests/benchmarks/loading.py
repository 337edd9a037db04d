"""Reading photos and tables, against the Python libraries that people use for it."""

import itertools
import os
import shutil

import numpy as np
import pandas as pd
import torch
import torchvision as vision
from PIL import Image

from benchmarks.measure import compare, fresh_run, interleave, seconds_of, show, spread
from helpers import files
from helpers.program import Job, plugin_folders, run

TINY_MODEL = {"plugin": "mlp", "hidden": []}


def write_photos(root, count):
    """Smooth pictures with grain, of ImageNet's usual size and about its bytes."""
    random = np.random.default_rng(0)
    for number in range(count):
        path = root / str(number % 2) / f"{number}.jpg"
        if number >= 100:
            shutil.copy(root / str(number % 2) / f"{number % 100}.jpg", path)
            continue
        pixels = np.asarray(files.photo(random, 500, 375)) + random.normal(0, 10, (375, 500, 1))
        files.save(Image.fromarray(pixels.clip(0, 255).astype("uint8")), path, quality=90)


def jpeg(folder):
    """One worker each. Sluice's time also has a linear model's training in it."""
    torch.set_num_threads(1)
    for count in (640, 6400):
        write_photos(folder / str(count), count)

    def ours(side, count=640):
        data = {"train": {"plugin": "image_folder", "path": str(folder / str(count)), "size": [side, side]}}
        return fresh_run(
            folder, {"device": "cpu", "threads": 1, "model": TINY_MODEL, "data": data, "signals": []}
        ).summary["cost"]

    def theirs(side):
        steps = vision.transforms.Compose([vision.transforms.Resize((side, side)), vision.transforms.ToTensor()])
        loader = torch.utils.data.DataLoader(
            vision.datasets.ImageFolder(folder / "640", steps), 64, True, num_workers=1
        )
        batches = iter(loader)
        next(batches)  # starting the worker is not counted
        return 576 / seconds_of(lambda: list(itertools.islice(batches, 9)))

    for side in (224, 64):
        trials = {
            f"Sluice, to {side} pixels": lambda s=side: 640 / ours(s)["training_seconds"],
            "ImageFolder": lambda s=side: theirs(s),
        }
        compare(interleave(trials, 7), "images per s", "ImageFolder")
    costs = {count: ours(224, count) for count in (640, 6400)}
    show(
        ["images", "s", "peak MiB"],
        [[n, f"{c['training_seconds']:.2f}", c["peak_host_bytes"] >> 20] for n, c in costs.items()],
    )


def csv(folder):
    """Sluice's time is that of `check` less that on 100 rows. It includes learning the scaling and the categories."""
    random = np.random.default_rng(0)
    jobs = {}
    for rows in (100, 10**6, 10**7):
        frame = pd.DataFrame(random.normal(size=(min(rows, 10**6), 8)).round(5)).add_prefix("x")
        for name in ("colour", "place", "label"):
            frame[name] = random.choice(["north", "south", "east", "west"], len(frame))
        header, body = frame.to_csv(index=False).split("\n", 1)
        (folder / f"{rows}.csv").write_text(f"{header}\n" + body * (rows // len(frame)))
        data = {"train": {"plugin": "csv", "path": str(folder / f"{rows}.csv"), "label": "label"}}
        jobs[rows] = {"device": "cpu", "model": TINY_MODEL, "data": data, "max_steps": 1}
    frame.to_parquet(parquet := folder / "1000000.parquet")
    os.sync()

    def ours(rows, *changes):
        large = seconds_of(lambda: run("check", Job(folder, jobs[rows]).config, *changes))
        small = seconds_of(lambda: run("check", Job(folder, jobs[100]).config))
        return large - small

    compare(
        interleave(
            {
                "Sluice": lambda: ours(10**6),
                "pandas": lambda: seconds_of(lambda: pd.read_csv(folder / "1000000.csv")),
                "Sluice, Parquet": lambda: ours(10**6, "--set", f"data.train.path={parquet}"),
                "pandas, Parquet": lambda: seconds_of(lambda: pd.read_parquet(parquet)),
            },
            7,
        ),
        "s for 1,000,000 rows",
        "pandas",
    )
    show(
        ["rows", "s", "peak MiB"],
        [
            [
                n,
                spread([ours(n) for _ in range(3)]),
                fresh_run(folder, jobs[n]).summary["cost"]["peak_host_bytes"] >> 20,
            ]
            for n in jobs
            if n > 100
        ],
    )


def text(folder):
    """The time of `check`, which reads and tokenizes everything. The tokenizer has been fetched before."""
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("etaoinshrdlu"), length)) for length in random.integers(2, 8, 5000)]
    train = {"plugin": "text", "path": str(folder / "t.csv"), "tokenizer": "sentence-transformers/all-MiniLM-L6-v2"}
    model = {"model": "token_bag", "plugin_path": plugin_folders("token_bag")}
    config = Job(folder, {"device": "cpu", **model, "data": {"train": train}}).config

    def first_and_second(count):
        texts = [" ".join(row) for row in random.choice(words, (count, 15))]
        pd.DataFrame({"text": texts, "label": np.arange(count) % 4}).to_csv(folder / "t.csv", index=False)
        return [seconds_of(lambda: run("check", config, env={"SLUICE_CACHE": str(folder / "cache")})) for _ in range(2)]

    first_and_second(100)
    times = zip(*(first_and_second(100_000) for _ in range(3)))
    show(["s for 100,000 texts", "s from the cache"], [map(spread, times)])
