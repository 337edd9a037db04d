"""The figures on the optimizations' cards. SLUICE_BENCH_MODELS narrows the list of `ablation`."""

import os

import torch
from torch import nn

from benchmarks import real_models, speed
from benchmarks.measure import fresh_run, interleave, ratio, show, step_ms
from benchmarks.turns import paired_ratio, take_turns
from helpers import fashion


def dropout_config(folder):
    """A wide network over features, whose dropout no other kernel takes."""
    torch.manual_seed(0)
    layers = [layer for _ in range(3) for layer in (nn.Linear(256, 256), nn.GELU(), nn.Dropout(0.1))]
    workload = nn.Sequential(*layers, nn.Linear(256, 10)), torch.randn(8192, 256), torch.arange(8192) % 10
    return real_models.exported_config(folder, "dropout", workload, 1024)


def real_model(name):
    return lambda folder: real_models.model_config(folder, name)


# What makes the config, the steps of a turn, the turns, and the optimizations that are left out one at a time.
WORKLOADS = {
    "mlp": (lambda _folder: speed.config_of("mlp"), 40, 150, "fast_linear fused_loss one_pass_adam keep_memory"),
    "dropout": (dropout_config, 4, 120, "fast_dropout fast_activation"),
    "resnet": (speed.resnet_config, 1, 36, "channels_last fast_convolution winograd fused_batch_norm"),
    "convnext": (real_model("convnext_atto"), 1, 36, "fast_activation fused_layer_norm keep_memory"),
    "mobilenet": (real_model("mobilenetv3_large_100"), 1, 90, "fast_pooling fused_batch_norm"),
    "news": (real_models.news_config, 1, 24, "fast_attention fused_layer_norm sparse_embedding length_groups"),
}


def ablation(folder):
    """The row "nothing" is a second run with all of them, and so shows what the method cannot resolve."""

    def rows(name):
        config_of, steps, turns, left_out = WORKLOADS[name]
        variants = {"all": [], "nothing": []} | {one: ["--disable", one] for one in left_out.split()}
        times, peaks = take_turns(folder / name, config_of(folder), variants, steps, turns)
        return [
            [name, one, paired_ratio(times[one], times["all"]), peaks[one], peaks["all"]] for one in list(times)[1:]
        ]

    names = os.environ.get("SLUICE_BENCH_MODELS", " ".join(WORKLOADS)).split()
    header = ["Workload", "Without", "Times as long", "Peak MiB", "With all"]
    show(header, (row for name in names for row in rows(name)))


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
