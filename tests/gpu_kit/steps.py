"""Sluice, recording every sample, against tuned PyTorch, which records nothing and has its batch on the device."""

import time

import models
import torch
from trials import ratio, spread, step_ms

import sluice

# The shape of a sample; then the batch size and the steps, on a GPU and in a rehearsal.
SIZES = {
    "mlp": ([1, 28, 28], (64, 3000), (64, 200)),
    "resnet": ([3, 224, 224], (128, 60), (2, 3)),
    "bert": ([128], (64, 60), (2, 3)),
}


def peer(module, inputs, device, dtype, steps):
    """Returns a trial, which gives the milliseconds for a step."""
    if inputs.dim() == 4 and inputs.shape[1] == 3:
        module.to(memory_format=torch.channels_last)
        inputs = inputs.contiguous(memory_format=torch.channels_last)
    inputs = inputs.to(device)
    labels = torch.arange(len(inputs), device=device) % models.CLASSES
    optimizer = torch.optim.AdamW(module.to(device).train().parameters(), 1e-4, fused=True)

    def train(count):
        start = time.perf_counter()
        for _ in range(count):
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
        times = bench.interleave(trials | {"pytorch": peer(module, inputs, bench.device, dtype, steps)}, until)
        return {
            "batch": batch,
            "ms_per_step": {variant: spread(values) for variant, values in times.items()},
            "times_as_fast_as_pytorch": {variant: ratio(times["pytorch"], times[variant]) for variant in variants},
            "cost_of_recording": round(ratio(times["sluice"], times["not recording"]) - 1, 3),
        }

    note("float32", lambda: contest("float32", until=240))
    note("bfloat16", lambda: contest("bfloat16", until=420))
