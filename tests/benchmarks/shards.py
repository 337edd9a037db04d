"""Tar and Parquet shards: memory and start at scale, the speed of loading, and how good the shuffle is."""

import itertools
import os
import shutil
import tarfile
import time

import numpy as np
import pandas as pd
import psutil
from PIL import Image

from benchmarks.measure import compare, data_folder, fresh_run, interleave, seconds_of, show, spread
from helpers import files
from helpers.program import Job
from helpers.shards import dataset_in, encoded, write_parquet, write_shards

KINDS = ("tar", "parquet")
LINEAR = {"plugin": "mlp", "hidden": []}
SHARD = 10_000


def photos_of(width, height, count, quality):
    """Smooth pictures with grain."""
    random = np.random.default_rng(0)
    pictures = (np.asarray(files.photo(random, width, height)) for _ in range(count))
    grainy = ((pixels + random.normal(0, 10, (height, width, 1))).clip(0, 255).astype("uint8") for pixels in pictures)
    return [encoded(pixels, "jpeg", quality=quality, optimize=True) for pixels in grainy]


def varied(photos, number):
    """Its quantization table tells it from the other uses of that photo. One in a thousand is an exact copy."""
    turn, photo = divmod(number - (number % 1000 == 1), len(photos))
    at = photos[photo].index(b"\xff\xdb") + 6
    return photos[photo][:at] + bytes([8 + turn % 32, 8 + turn // 32]) + photos[photo][at + 2 :]


def write_plain_tar(path, members):
    """Several times as fast as tarfile."""
    blank = tarfile.TarInfo().tobuf(tarfile.USTAR_FORMAT)
    rest = sum(blank[100:124]) + sum(blank[136:148]) + 8 * ord(" ") + sum(blank[156:])
    with open(path, "wb") as shard:
        for name, data in members:
            size = b"%011o\0" % len(data)
            checksum = b"%06o\0 " % (rest + sum(name) + sum(size))
            header = (name.ljust(100, b"\0"), blank[100:124], size, blank[136:148], checksum, blank[156:])
            shard.write(b"".join((*header, data, bytes(-len(data) % 512))))
        shard.write(bytes(1024))


def write_many(kind, folder, photos, count, in_shard=SHARD, rows_in_group=1000, classes=100):
    """Sorted by class."""
    folder.mkdir(parents=True)
    for first in range(0, count, in_shard):
        rows = range(first, first + in_shard)
        path = folder / f"train-{first // in_shard:05}.{kind}"
        own, labels = [varied(photos, row) for row in rows], [classes * row // count for row in rows]
        if kind == "parquet":
            write_parquet(path, own, labels, rows_in_group)
        else:
            keys = (b"n%08d/photo_%09d" % (label, row) for label, row in zip(labels, rows))
            pairs = (((k + b".jpg", p), (k + b".cls", b"%d" % c)) for k, p, c in zip(keys, own, labels))
            write_plain_tar(path, itertools.chain.from_iterable(pairs))
    return dataset_in(kind, folder)


def watched(job, *arguments):
    """Seconds, and the peak MiB of the process with all that it has started."""
    began = time.perf_counter()
    process = job.start(*arguments, env={"SLUICE_CACHE": str(job.folder / "cache")})
    own = psutil.Process(process.pid)
    peak = 0
    while process.poll() is None:
        try:
            peak = max(peak, sum(each.memory_info().rss for each in [own, *own.children(recursive=True)]))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    seconds = time.perf_counter() - began
    log = process.finish()
    assert process.returncode == 0, log
    return seconds, max(peak, job.summary["cost"]["peak_host_bytes"]) >> 20


def mebibytes_in(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) >> 20


def measure_scale(folder, dataset, steps):
    """A start is a whole command that trains one step and then validates on the 1% that is held out."""
    data = {"train": dataset, "val": 0.01, "batch_size": 256}
    job = Job(folder / "job", {"device": "cpu", "model": {"plugin": "mlp", "hidden": [32]}, "data": data})
    first = watched(job, "--set", "max_steps=1")
    again = watched(job, "--resume", "--set", "max_steps=2")
    longer = watched(job, "--resume", "--set", f"max_steps={steps}")
    peak = max(first[1], again[1], longer[1])
    return [f"{first[0]:.1f}", f"{again[0]:.1f}", peak, mebibytes_in(job.folder / "cache")]


def shards(folder):
    """Needs 6 GB of disk."""
    photos = photos_of(32, 32, 4000, 75)
    rows = []
    for kind, count in itertools.product(KINDS, (200_000, 2_000_000)):
        dataset = write_many(kind, folder / "own/data", photos, count)
        rows.append([kind, count, mebibytes_in(folder / "own/data"), *measure_scale(folder / "own", dataset, 700)])
        shutil.rmtree(folder / "own")
    show(["shards", "photos", "MiB", "s to start", "s to resume", "peak MiB", "MiB in the cache"], rows)


def peers_loaders(kind, path, side, workers):
    """Shuffled as each library's manual has it. Like Sluice's, the workers give floats."""
    import datasets
    import torch
    import webdataset
    from torchvision.transforms.functional import pil_to_tensor

    def collate(rows):
        images = (row["image" if kind == "parquet" else "jpg"] for row in rows)
        sized = (im if im.size == (side, side) else im.resize((side, side), Image.Resampling.BILINEAR) for im in images)
        labels = torch.tensor([row["label" if kind == "parquet" else "cls"] for row in rows])
        return torch.stack([*map(pil_to_tensor, sized)]).float().div_(255), labels

    def loader(samples, shuffle=None):
        return torch.utils.data.DataLoader(samples, 64, shuffle, num_workers=workers, collate_fn=collate)

    names = sorted(map(str, path.glob(f"*.{kind}")))
    if kind == "tar":
        return {"webdataset": loader(webdataset.WebDataset(names, shardshuffle=100).shuffle(1000).decode("pil"))}
    datasets.disable_progress_bars()
    streamed, copied = (
        datasets.load_dataset("parquet", data_files=names, split="train", streaming=way, cache_dir=path / "cache")
        for way in (True, False)
    )
    return {"datasets, from its copy": loader(copied, True), "datasets, streaming": loader(streamed.shuffle(seed=0))}


def compare_loading(folder, kind, dataset, side, count, workers, rounds=3):
    """One whole pass. Sluice's time also has a linear model's training in it."""
    import torch

    torch.set_num_threads(1)
    config = {
        "device": "cpu",
        "threads": 1,
        "model": LINEAR,
        "data": {"train": dataset | {"size": [side, side]}, "batch_size": 64},
        "optimizer": {"name": "sgd", "lr": 1e-6},
        "signals": [],
        "optimizations": [{"plugin": "prefetch", "workers": workers}, "keep_memory"],
        "epochs": 1,
    }

    def ours():
        cost = fresh_run(folder, config).summary["cost"]
        return count / cost["training_seconds"]

    def theirs(loader):
        return lambda: count / seconds_of(lambda: sum(1 for _ in loader))

    peers = {name: theirs(loader) for name, loader in peers_loaders(kind, folder / "data", side, workers).items()}
    unit = f"photos per s, to {side} pixels, {workers} workers"
    compare(interleave({"Sluice": ours} | peers, rounds), unit, next(iter(peers)))


def shard_loading(folder):
    sizes = {32: (photos_of(32, 32, 1000, 75), 16_000, 1000), 224: (photos_of(500, 375, 50, 90), 1200, 100)}
    for kind, (side, (photos, count, rows_in_group)) in itertools.product(KINDS, sizes.items()):
        dataset = write_many(kind, folder / "data", photos, count, count // 4, rows_in_group, classes=2)
        os.sync()
        for workers in (1, 2):
            compare_loading(folder, kind, dataset, side, count, workers)
        shutil.rmtree(folder / "data")


def shard_shuffle(folder, seeds=5):
    """8,000 photos in the order of their classes, and 2,000 for validation."""
    listed = pd.read_csv(data_folder() / "photos/labels.csv")
    listed["class"] = listed.truth.astype("category").cat.codes

    def write(name, kind, rows, rows_in_group=100):
        photos = [(data_folder() / "photos/images" / file).read_bytes() for file in rows.file]
        return write_shards(kind, folder / name, photos, rows["class"].tolist(), 10, rows_in_group)

    training, held_out = listed[:8000].sort_values("class", kind="stable"), listed[8000:]
    val = {kind: write(f"val {kind}", kind, held_out) for kind in KINDS}
    tar = {"train": write("tar", "tar", training), "val": val["tar"]}
    cases = {"tar, which is a full shuffle": tar}
    for size in (100, 1000):
        cases[f"Parquet, {size} to a row group"] = {
            "train": write(str(size), "parquet", training, size),
            "val": val["parquet"],
        }
    cases["no shuffle"] = tar | {"shuffle": False}
    config = {"device": "cpu", "epochs": 2, "model": {"plugin": "mlp", "hidden": [128]}, "schedule": "linear"}
    rows = []
    for name, data in cases.items():
        data = data | {"batch_size": 64, "transforms": [{"plugin": "normalize", "mean": [0.5], "std": [0.25]}]}
        ends = [
            fresh_run(folder, config | {"data": data, "seed": s, "signals": []}).summary["val"] for s in range(seeds)
        ]
        rows.append([name, *(spread([end[figure] for end in ends]) for figure in ("accuracy", "loss"))])
    show(["order", "validation accuracy", "loss"], rows)
