"""Sluice, recording every sample, against tuned PyTorch, which records nothing and has its batch on the device."""

import time

import models
import torch
from trials import MOST_SECONDS, ratio, spread, step_ms

import sluice

# The shape of a sample; then the batch size and the steps, on a GPU and in a rehearsal.
SIZES = {
    "mlp": ([1, 28, 28], (64, 3000), (64, 200)),
    "resnet": ([3, 224, 224], (128, 200), (2, 3)),
    "bert": ([128], (64, 100), (2, 3)),
}


def peer(module, inputs, bench, dtype, steps):
    """Returns a trial, which gives the milliseconds for a step."""
    if inputs.dim() == 4 and inputs.shape[1] == 3:
        module.to(memory_format=torch.channels_last)
        inputs = inputs.contiguous(memory_format=torch.channels_last)
    device = bench.device
    inputs = inputs.to(device)
    labels = torch.arange(len(inputs), device=device) % models.CLASSES
    optimizer = torch.optim.AdamW(module.to(device).train().parameters(), 1e-4, fused=True)

    def train(count):
        start = time.perf_counter()
        for _ in range(count):
            if bench.seconds() > MOST_SECONDS:
                raise RuntimeError("the part's time is up")
            with torch.autocast(inputs.device.type, torch.bfloat16, enabled=dtype == "bfloat16"):
                loss = torch.nn.functional.cross_entropy(module(inputs), labels)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        loss.item()
        return 1000 * (time.perf_counter() - start) / count

    train(max(steps // 10, 1))
    return lambda: train(steps)


def run(name, bench, note):
    torch.backends.cudnn.benchmark = True
    shape, *sizes = SIZES[name]
    batch, steps = sizes[bench.rehearses]
    module = getattr(models, name)()
    inputs = models.tokens(batch, *shape).tensors[0] if name == "bert" else torch.rand(batch, *shape)
    sluice.export(module, (inputs[:2],), bench.folder / "model.zip")
    count = batch * steps
    base = {
        "model": {"plugin": "pytorch", "path": bench.folder / "model.zip"},
        "data": {
            "train": models.token_data(count, *shape) if name == "bert" else models.image_data(count, shape),
            "batch_size": batch,
        },
        "optimizer": {"name": "adamw", "lr": 1e-4},
        "signals": ["loss", "classification"],
    }

    def contest(dtype, until):
        precision = [{"plugin": "mixed_precision", "emulate": bench.rehearses}] if dtype == "bfloat16" else []
        config = base | {"optimizations": ["all", *precision]}
        variants = {
            "sluice": config,
            "not deterministic": config | {"deterministic": False},
            "not recording": config | {"signals": []},
        }
        trials = {variant: lambda c=own: step_ms(bench.train(c)) for variant, own in variants.items()}
        times = bench.interleave(trials | {"pytorch": peer(module, inputs, bench, dtype, steps)}, until)
        found = {"batch": batch, "ms_per_step": {variant: spread(values) for variant, values in times.items()}}
        if "pytorch" in times:
            found["times_as_fast_as_pytorch"] = {
                own: ratio(times["pytorch"], times[own]) for own in variants if own in times
            }
        if {"sluice", "not recording"} <= set(times):
            found["cost_of_recording"] = round(ratio(times["sluice"], times["not recording"]) - 1, 3)
        return found

    note("float32", lambda: contest("float32", until=240))
    note("bfloat16", lambda: contest("bfloat16", until=420))
