"""Whether results on the device are right: against the CPU's, and across a resume."""

import json

import models
import torch
from safetensors.torch import load_file

import sluice

SMALL_BERT = {
    "vocab_size": 1000,
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}
NO_DROPOUT = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
SMALL_RESNET = {"embedding_size": 16, "hidden_sizes": [16, 32], "depths": [1, 1]}


def doctor(bench):
    done = bench.sluice("doctor", "--json", "--device", bench.device)
    if done.returncode != 0:
        raise RuntimeError(done.stdout + done.stderr)
    return json.loads(done.stdout)


def distance(bench, first, second):
    ours, theirs = (load_file(bench.folder / name / "weights.safetensors") for name in (first, second))
    names = [name for name, values in ours.items() if values.is_floating_point()]
    ours, theirs = (torch.cat([own[name].double().flatten() for name in names]) for own in (ours, theirs))
    return float((ours - theirs).norm() / ours.norm())


def check_training(bench, config, *, against_cpu=True):
    """Dropout and Adam both lead away from the CPU's weights, so with them only the resume is checked."""
    config = {"epochs": 2, "tf32": False, "optimizer": {"name": "sgd", "lr": 0.01}, "optimizations": "all"} | config
    log = bench.train(config, "whole")["log"]
    bench.train(config | {"max_steps": 3}, "resumed")
    bench.train(config, "resumed", resume=True)
    if distance(bench, "whole", "resumed") != 0:
        raise AssertionError("after a resume, the weights differ")
    if len({bench.sluice("export", bench.folder / name).stdout for name in ("whole", "resumed")}) > 1:
        raise AssertionError("after a resume, the recorded rows differ")
    found = {"resume": "the same bits", "warnings": [line for line in log.splitlines() if "warning" in line.lower()]}
    if against_cpu:
        bench.train(config | {"device": "cpu", "optimizations": []}, "on_cpu")
        found["distance_from_cpu"] = distance(bench, "on_cpu", "whole")
        if not found["distance_from_cpu"] < 1e-3:
            raise AssertionError(f"the weights differ from the CPU's by {found['distance_from_cpu']:.2g} of their norm")
    return found


def check_module(bench, module, *, against_cpu=True, **changes):
    takes_images = any(isinstance(layer, torch.nn.Conv2d) for layer in module.modules())
    example = torch.rand(2, 3, 32, 32) if takes_images else models.tokens(2, 24).tensors[0]
    sluice.export(module.train(), (example,), bench.folder / "model.zip")
    data = {
        "train": models.image_data(80, [3, 32, 32]) if takes_images else models.token_data(80, 24),
        "val": 0.2,
        "batch_size": 8,
    }
    config = {
        "model": {"plugin": "pytorch", "path": bench.folder / "model.zip"},
        "data": data,
        "signals": ["loss", "classification"],
    }
    return check_training(bench, config | changes, against_cpu=against_cpu)


def check_masks(bench):
    train = {"plugin": "synthetic", "task": "segmentation", "count": 40, "shape": [3, 32, 32]}
    return check_training(
        bench,
        {"model": "unet", "data": {"train": train, "val": 0.2, "batch_size": 4}, "signals": ["loss", "instances"]},
    )


def check_recorder(bench):
    """On a GPU, PyTorch itself raises if `log` waits."""
    logits = torch.randn(64, 10, device=bench.device)
    labels = torch.arange(64, device=bench.device) % 10
    forbid_syncs = torch.cuda.set_sync_debug_mode if logits.is_cuda else lambda mode: None
    with sluice.Recorder(bench.folder / "recorded", classes=10) as recorder:
        forbid_syncs("error")
        try:
            for step in range(100):
                recorder.log(torch.arange(64) + 64 * step, logits, labels, epoch=0)
        finally:
            forbid_syncs("default")
    recorded = json.loads((bench.folder / "recorded/summary.json").read_text())["train"]["loss"]
    expected = torch.nn.functional.cross_entropy(logits, labels).item()
    if not abs(recorded - expected) < 1e-4:
        raise AssertionError(f"the recorded loss is {recorded}, not {expected}")
    return {"loss": recorded}


def run(bench, note):
    torch.manual_seed(0)
    note("doctor", lambda: doctor(bench))
    note("resnet", lambda: check_module(bench, models.resnet(**SMALL_RESNET)))
    note(
        "resnet with AdamW",
        lambda: check_module(bench, models.resnet(**SMALL_RESNET), against_cpu=False, optimizer="adamw"),
    )
    note("attention", lambda: check_module(bench, models.bert(**SMALL_BERT, **NO_DROPOUT)))
    note("attention with dropout", lambda: check_module(bench, models.bert(**SMALL_BERT), against_cpu=False))
    note("lstm", lambda: check_module(bench, models.Recurrent()))
    note("masks", lambda: check_masks(bench))
    note("recorder", lambda: check_recorder(bench))
