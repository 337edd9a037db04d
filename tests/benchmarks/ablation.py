"""The figures on the optimizations' cards. SLUICE_BENCH_MODELS narrows the list of `ablation`."""

import os

import torch
from torch import nn

from benchmarks import real_models, speed
from benchmarks.measure import fresh_run, interleave, ratio, show, step_ms
from helpers import fashion
from helpers.program import Job, run


def dropout_config(folder):
    """A wide network over features, whose dropout no other kernel takes."""
    torch.manual_seed(0)
    layers = [layer for _ in range(3) for layer in (nn.Linear(256, 256), nn.GELU(), nn.Dropout(0.1))]
    workload = nn.Sequential(*layers, nn.Linear(256, 10)), torch.randn(8192, 256), torch.arange(8192) % 10
    return real_models.exported_config(folder, "dropout", workload, 1024)


# What makes the config, and the steps of a trial.
WORKLOADS = {
    "mlp": (lambda _folder: speed.config_of("mlp"), 900),
    "dropout": (dropout_config, 60),
    "resnet": (speed.resnet_config, 8),
    "convnext": (lambda folder: real_models.model_config(folder, "convnext_atto"), 9),
    "news": (real_models.news_config, 7),
    "frozen": (real_models.frozen_config, 160),
}


def ablation(folder):
    for name in os.environ.get("SLUICE_BENCH_MODELS", " ".join(WORKLOADS)).split():
        config_of, steps = WORKLOADS[name]
        config = Job(folder, config_of(folder)).config
        print(
            f"{name}\n```\n{run('ablate', config, '--leave-one-out', '--steps', steps, '--rounds', 3).stdout}```",
            flush=True,
        )


def precision(folder):
    """A processor without bfloat16 emulates it, and then only the accuracy, after one epoch, means anything."""
    choices = {"float32": ["all"], "bfloat16": ["all", {"plugin": "mixed_precision", "emulate": True}]}

    def row(name, config):
        accuracies = {}

        def trial(choice):
            job = fresh_run(folder, config | {"optimizations": choices[choice]})
            accuracies[choice] = f"{job.summary['val']['accuracy']:.3f}" if "val" in config["data"] else ""
            return step_ms(job)

        results = interleave({choice: lambda c=choice: trial(c) for choice in choices}, 3)
        return [name, f"{ratio(results['float32'], results['bfloat16']):.2f}", *accuracies.values()]

    configs = {name: fashion.reference_config(name) | {"epochs": 1, "device": "cpu"} for name in ("mlp", "cnn")}
    configs |= {name: real_models.model_config(folder, name) for name in ("minilm", "resnet50")}
    show(["", "Times as fast", "Accuracy in float32", "In bfloat16"], (row(*item) for item in configs.items()))
