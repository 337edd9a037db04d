"""What the Recorder adds to a loop, and the `python` dataset against a DataLoader."""

import functools
import io
import itertools
import time

import numpy as np
import psutil
import torch
from PIL import Image
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

import sluice
from benchmarks import peers
from benchmarks.measure import fresh_run, interleave, ratio, show, spread
from helpers import fashion


def recorder(folder):
    """The tuned loop, in stretches that take turns. One with the Recorder also waits for its rows to be on disk."""
    steps, rounds = 1000, 21
    model, images, labels = peers.workload("mlp")
    images = images / 255
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    orders = (torch.randperm(len(labels)).split(peers.BATCH)[:-1] for _ in itertools.count())
    batches = ((epoch, indices) for epoch, order in enumerate(orders) for indices in order)
    own = []

    def train(records):
        in_log, start = 0, time.perf_counter()
        for epoch, indices in itertools.islice(batches, steps):
            optimizer.zero_grad()
            logits, targets = model(images.index_select(0, indices)), labels[indices]
            cross_entropy(logits, targets).backward()
            optimizer.step()
            if records:
                called = time.perf_counter()
                recording.log(indices, logits, targets, epoch=epoch)
                in_log += time.perf_counter() - called
        if records:
            recording.flush()
            own.append(1e6 * in_log / steps)
        return 1000 * (time.perf_counter() - start) / steps

    with sluice.Recorder(folder / "run", 10) as recording:
        train(True)
        (host,) = psutil.Process().children()
        before = sum(host.cpu_times()[:2])
        results = interleave({"with": lambda: train(True), "without": lambda: train(False)}, rounds)
        in_host = 1e6 * (sum(host.cpu_times()[:2]) - before) / (rounds * steps)
    header = ["ms per step", "with the Recorder", "Ratio", "µs in log", "µs of the host's CPU time"]
    row = [spread(results["without"]), spread(results["with"]), f"{ratio(results['with'], results['without']):.3f}"]
    show(header, [[*row, spread(own[1:]), f"{in_host:.0f}"]])


class Tensors(peers.Images):
    count = 60000

    def __init__(self):
        super().__init__(torch.from_numpy(fashion.images()), torch.from_numpy(fashion.labels()))


class Photos:
    """Decoded, cropped at random, and normalized."""

    count = 1500

    def __init__(self):
        pixels = np.random.default_rng(0).integers(0, 255, (24, 32, 3), np.uint8)
        self.file = io.BytesIO()
        Image.fromarray(pixels).resize((500, 375), Image.BICUBIC).save(self.file, "JPEG", quality=90)

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        left, top = torch.randint(100, (2,)).tolist()
        photo = Image.open(io.BytesIO(self.file.getvalue())).resize(
            (224, 224), Image.BILINEAR, (left, top, left + 275, top + 275)
        )
        return (torch.from_numpy(np.array(photo)).permute(2, 0, 1) / 255 - 0.5).contiguous(), index % 10


def dataset(folder):
    """One epoch, with a model that does next to nothing. Without a copy to write, it is like any later epoch."""
    rows = []
    for kind, workers in itertools.product((Tensors, Photos), (1, 2)):
        items = kind()
        module = torch.nn.Sequential(torch.nn.MaxPool2d(1, 14), torch.nn.Flatten(), torch.nn.LazyLinear(10))
        example = torch.stack([items[0][0]] * 2)
        module(example)
        sluice.export(module, (example,), folder / "model.zip")
        train = {
            "plugin": "python",
            "path": __file__,
            "name": kind.__name__,
            "classes": [*range(10)],
            "workers": workers,
        }
        model = {"plugin": "pytorch", "path": str(folder / "model.zip")}
        config = {"device": "cpu", "threads": 1, "model": model, "data": {"train": train}, "signals": []}

        def theirs(items=items, module=module, workers=workers):
            torch.set_num_threads(1)
            optimizer = torch.optim.Adam(module.parameters(), fused=True)
            batches = iter(DataLoader(items, 64, shuffle=True, num_workers=workers))
            return items.count / peers.loop(lambda x, y: cross_entropy(module(x), y), optimizer, batches)(items.count)

        def ours(*flags, config=config, count=items.count):
            return count / fresh_run(folder, config, *flags).summary["cost"]["training_seconds"]

        trials = {"theirs": theirs, "later": functools.partial(ours, "--set=data.train.keep_mb=0"), "first": ours}
        results = interleave(trials, 3)
        ratios = [f"{ratio(results[name], results['theirs']):.2f}" for name in ("later", "first")]
        rows.append([kind.__name__, workers, spread(results["theirs"], 5), *ratios])
    show(["", "Workers", "DataLoader, items per second", "Times as fast", "While it copies"], rows)
