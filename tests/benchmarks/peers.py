"""PyTorch trainers that record nothing. Usage: python -m benchmarks.peers STYLE MODEL; it then acts as a Peer."""

import itertools
import logging
import sys
import time
import warnings

import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Dataset

from helpers import fashion
from helpers.models import Cnn, Mlp

BATCH = 64


def workload(name):
    """The model, its images as bytes, and their labels."""
    if name != "resnet":
        return {"mlp": Mlp, "cnn": Cnn}[name](), torch.from_numpy(fashion.images()), torch.from_numpy(fashion.labels())
    images = torch.nn.functional.interpolate(torch.from_numpy(fashion.images()[:2048]), 64).repeat(1, 3, 1, 1)
    from torchvision.models import resnet18  # here, or it would count in the others' start-up

    return resnet18(num_classes=10), images, torch.from_numpy(fashion.labels()[:2048])


class Images(Dataset):
    def __init__(self, images, labels):
        self.images, self.labels = images, labels

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.images[index] / 255, self.labels[index]


def loop(loss_of, optimizer, batches):
    def train(steps):
        start = time.perf_counter()
        for x, y in itertools.islice(batches, steps):
            optimizer.zero_grad()
            loss_of(x, y).backward()
            optimizer.step()
        return time.perf_counter() - start

    return train


def dataloader(model, images, labels):
    loader = DataLoader(Images(images, labels), BATCH, shuffle=True)
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    return loop(lambda x, y: cross_entropy(model(x), y), torch.optim.Adam(model.parameters()), batches)


def tuned(model, images, labels, wrap=lambda function: function):
    model.to(memory_format=torch.channels_last)
    images = (images / 255).permute(0, 2, 3, 1).contiguous()

    def batches():
        while True:
            for chosen in torch.randperm(len(labels)).split(BATCH)[: len(labels) // BATCH]:
                yield images.index_select(0, chosen).permute(0, 3, 1, 2), labels[chosen]

    return loop(
        wrap(lambda x, y: cross_entropy(model(x), y)), torch.optim.Adam(model.parameters(), fused=True), batches()
    )


def compiled(model, images, labels):
    return tuned(model, images, labels, torch.compile)


def distributed(model, images, labels):
    torch.distributed.init_process_group("gloo")
    model.to(memory_format=torch.channels_last)
    return tuned(torch.nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True), images, labels)


def lightning(model, images, labels):
    import lightning as pl

    logging.disable(logging.WARNING)
    ends = []

    class Module(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = model

        def training_step(self, batch):
            return cross_entropy(self.model(batch[0]), batch[1])

        def on_train_batch_end(self, *_):
            ends.append(time.perf_counter())

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    def train(steps):
        quiet = {
            "logger": False,
            "enable_checkpointing": False,
            "enable_progress_bar": False,
            "enable_model_summary": False,
        }
        pl.Trainer(max_steps=steps + 1, accelerator="cpu", **quiet).fit(
            Module(), DataLoader(Images(images, labels), BATCH, shuffle=True)
        )
        return ends[-1] - ends[-steps - 1]

    return train


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    styles = {style.__name__: style for style in (dataloader, tuned, compiled, distributed, lightning)}
    train = styles[sys.argv[1]](*workload(sys.argv[2]))
    for line in sys.stdin:
        print(1000 * train(int(line)) / int(line), flush=True)
