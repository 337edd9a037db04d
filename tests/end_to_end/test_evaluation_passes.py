"""What only validation, predict and frozen layers get: weights that stay packed, and batch norm in a convolution."""

import numpy as np
import pytest
import torch
from torch import nn

import sluice
from helpers import files
from helpers.program import table

SAMPLES, BATCH = 20, 4  # batches enough that weights are kept
EVERY_LAYER = {"plugin": "mixed_precision", "emulate": True, "min_work": 0}


def unit(inputs, outputs, window, *tail, **settings):
    norm = nn.BatchNorm2d(outputs)
    for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        nn.init.uniform_(values, 0.5, 1.5)
    return nn.Sequential(nn.Conv2d(inputs, outputs, window, padding=window // 2, **settings), norm, *tail)


class Residual(nn.Module):
    """`wide` is large enough for Winograd's convolution, and its images end within a tile."""

    def __init__(self):
        super().__init__()
        self.stem = unit(3, 70, 3, nn.SiLU())
        self.wide = unit(70, 70, 3, bias=False)
        self.down, self.shortcut = unit(70, 9, 5, stride=2), unit(70, 9, 1, stride=2)
        self.grouped, self.pointwise = unit(9, 9, 3, nn.ReLU(), groups=3), unit(9, 9, 1, nn.Hardtanh(0, 2))
        self.broadcast = unit(9, 9, 1)
        self.pooled = unit(9, 8, 3, nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        self.head = nn.Linear(8, 4)

    def forward(self, x):
        x = self.stem(x)
        x = (self.wide(x) + x).relu()
        x = (self.down(x) + self.shortcut(x)).relu()
        x = self.pointwise(self.grouped(x))
        x = self.broadcast(x) + x.mean((2, 3), keepdim=True)
        return self.head(self.pooled(x).mean((2, 3)))


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """The model with a frozen front, which a trained layer comes before, and its data."""
    folder = tmp_path_factory.mktemp("residual")
    torch.manual_seed(0)
    module = Residual()
    module.wide.eval().requires_grad_(False)
    inputs, labels = torch.randn(2 * SAMPLES, 3, 18, 19), torch.arange(2 * SAMPLES) % 4
    sluice.export(module, (inputs[:2],), folder / "model.zip")
    train, val = (
        files.hdf5(folder / f"{i}.h5", inputs[i : i + SAMPLES].numpy(), labels[i : i + SAMPLES].numpy())
        for i in (0, SAMPLES)
    )
    config = {
        "epochs": 3,
        "model": {"plugin": "pytorch", "path": str(folder / "model.zip")},
        "data": {"train": train, "val": val, "batch_size": BATCH},
        "optimizer": {"name": "adam", "lr": 0.01},
    }
    return config, module.eval(), inputs[SAMPLES:], labels[SAMPLES:]


@pytest.mark.parametrize(("more", "tolerance"), [([], 1e-4), ([EVERY_LAYER], 0.05)])
def test_the_last_validation_and_predict_use_the_last_weights_and_resume_is_exact(job, parts, more, tolerance):
    config, module, inputs, labels = parts
    whole, halves = (job(**config, optimizations=["all", *more], accumulate=3) for _ in range(2))
    whole.train()
    module.load_state_dict({name: torch.from_numpy(values) for name, values in whole.weights.items()})
    with torch.no_grad():
        expected = nn.functional.cross_entropy(module(inputs), labels, reduction="none").numpy()
    losses = whole.rows(split="val").loss.to_numpy().reshape(3, SAMPLES)
    np.testing.assert_allclose(losses[2], expected, atol=tolerance)
    assert np.abs(losses[1] - expected).max() > 2 * tolerance
    np.testing.assert_allclose(table("predict", whole.out).loss, losses[2], rtol=1e-6)
    halves.train("--set", "max_steps=3").train("--resume").assert_same_as(whole)


def test_a_folded_batch_norm_rounds_only_once(job, tmp_path):
    """Its input is near 1,000, where bfloat16 has steps of 4."""
    module = nn.Sequential(unit(1, 4, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 10))
    convolution, norm = module[0].eval().requires_grad_(False)
    convolution.bias.fill_(1000)
    norm.running_mean.fill_(1000)
    sluice.export(module, (torch.zeros(2, 1, 8, 8),), tmp_path / "model.zip")
    model = {"plugin": "pytorch", "path": str(tmp_path / "model.zip")}
    kernels = ["channels_last", "fast_convolution", "fused_batch_norm", EVERY_LAYER]
    folded, plain = (
        job(model=model, optimizations=names).train(env={"SLUICE_KERNELS": "avx512_bf16"}) for names in (kernels, [])
    )
    np.testing.assert_allclose(folded.rows().loss, plain.rows().loss, atol=0.03)


def test_a_convolution_has_the_same_precision_folded_and_unfolded(job, tmp_path):
    """Its work is above the bound only if the image's 1,024 pixels count."""
    module = nn.Sequential(unit(3, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 2))
    module[0].eval().requires_grad_(False)
    inputs = torch.randn(BATCH, 3, 32, 32)
    sluice.export(module, (inputs,), tmp_path / "model.zip")
    train = files.hdf5(tmp_path / "images.h5", inputs.numpy(), np.arange(BATCH) % 2)
    model = {"plugin": "pytorch", "path": str(tmp_path / "model.zip")}
    precision = EVERY_LAYER | {"min_work": BATCH * module[0][0].weight.numel() * 100}
    for folding in ([], ["fused_batch_norm"]):
        kernels = ["channels_last", "fast_convolution", precision, *folding]
        done = job(model=model, data={"train": train, "val": None, "batch_size": BATCH}, optimizations=kernels).train()
        assert done.calls("mixed_precision")[0] > 0
