"""mixed_precision on a CPU. Without bfloat16 instructions, the kernels emulate them."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

import sluice
from helpers import files

EVERY_LAYER = {"plugin": "mixed_precision", "emulate": True, "min_work": 0}
OWN_PRODUCTS = {"SLUICE_KERNELS": "avx512_bf16"}  # or, where there is AMX, ATen would get them
CNN = {"plugin": "cnn", "channels": [4, 4], "hidden": [8]}
STEPS = 14  # of the small job
BATCH = 32


@pytest.mark.parametrize("others", [["all"], []])
def test_it_is_close_but_not_equal(job, others):
    mixed = job(model="cnn", optimizations=[*others, EVERY_LAYER]).train()
    error = np.abs(mixed.rows().loss - job(model="cnn").train().rows().loss)
    assert 1e-4 < error.max() < 0.2


def test_the_kernels_take_as_many_calls_as_without_it_and_resume_is_exact(job):
    plain = job(model=CNN, optimizations=["all"]).train()
    whole, parts = (job(model=CNN, optimizations=["all", EVERY_LAYER]) for _ in range(2))
    whole.train(env=OWN_PRODUCTS)
    for name in ("fast_convolution", "fused_batch_norm", "fast_linear", "fused_loss"):
        assert whole.calls(name) == plain.calls(name)
    assert whole.calls("mixed_precision")[0] >= 4 * STEPS
    parts.train("--set", "max_steps=5", env=OWN_PRODUCTS).train("--resume", env=OWN_PRODUCTS).assert_same_as(whole)


def test_small_layers_stay_in_float32_and_a_short_last_batch_changes_nothing(job):
    def trained(min_work):
        return job(optimizations=["all", EVERY_LAYER | {"min_work": min_work}]).train()

    first_layer = 8 * 64 * 8  # a full batch, through 64 by 8 weights
    assert trained(first_layer).calls("mixed_precision")[1] == {}
    small = trained(first_layer + 1)
    assert small.calls("mixed_precision")[0] == 0
    small.assert_same_as(job(optimizations=["all"]).train())


class Products(nn.Module):
    def __init__(self):
        super().__init__()
        self.spread = nn.ConvTranspose2d(1, 1, 1)
        self.rows, self.depthwise = nn.Conv1d(8, 4, 1), nn.Conv1d(4, 4, 1, groups=4)
        self.first, self.second = nn.Parameter(torch.randn(32, 8) / 6), nn.Parameter(torch.randn(8, 10) / 3)

    def forward(self, x):
        x = self.depthwise(self.rows(self.spread(x)[:, 0])).flatten(1)
        return torch.einsum("bi,io->bo", x @ self.first, self.second)


def test_atens_products_convert_from_a_quarter_of_the_work(job, tmp_path):
    sluice.export(Products(), (torch.zeros(2, 1, 8, 8),), tmp_path / "model.zip")
    model = {"plugin": "pytorch", "path": str(tmp_path / "model.zip")}

    def trained(min_work):
        return job(model=model, max_steps=1, optimizations=[EVERY_LAYER | {"min_work": min_work}]).train()

    assert trained(4 * 8 * 32 * 8).calls("mixed_precision")[0] == 3  # the matmul and `rows` have just enough
    assert trained(4 * 8 * 32 * 8 + 4).calls("mixed_precision")[0] == 1  # and the einsum counts as a little more


def test_it_stands_aside_where_the_kernels_would_emulate_it(job):
    done = job(optimizations=["mixed_precision"]).train(env={"SLUICE_KERNELS": "avx2"})
    assert done.summary["optimizations"]["mixed_precision"].startswith("inactive: ")
    assert "bfloat16 instructions" in done.summary["optimizations"]["mixed_precision"]


class Mixing(nn.Module):
    """Values of either precision meet in operators that want only one."""

    def __init__(self):
        super().__init__()
        self.first, self.gate, self.head = nn.Conv2d(1, 4, 3), nn.Linear(4, 4), nn.Linear(4, 10)
        self.grouped, self.norm = nn.Conv2d(4, 4, 1, groups=2), nn.LayerNorm(4, elementwise_affine=False)
        self.register_buffer("places", torch.tensor([0, 2]))

    def forward(self, x):
        x = self.first(x)
        x = self.grouped(x * self.gate(x.mean((2, 3))).sigmoid()[:, :, None, None]).mean((2, 3))
        narrow, wide = x.clone(), x.exp() * 0.5
        narrow.index_add_(1, self.places, x[:, :2].sin())
        wide.index_copy_(1, self.places, x[:, 2:])
        return self.head(self.norm(narrow) + wide)


def test_operators_that_no_kernel_takes_get_one_type(job, tmp_path):
    torch.manual_seed(0)
    sluice.export(Mixing(), (torch.zeros(2, 1, 8, 8),), tmp_path / "model.zip")
    model = {"plugin": "pytorch", "path": str(tmp_path / "model.zip")}
    mixed, plain = (job(model=model, optimizations=["all", *more]).train() for more in ([EVERY_LAYER], []))
    assert 1e-4 < np.abs(mixed.rows().loss - plain.rows().loss).max() < 0.2


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()

        def unit(inputs, outputs, window, *tail, **settings):
            convolution = nn.Conv2d(inputs, outputs, window, padding=window // 2, bias=False, **settings)
            return nn.Sequential(convolution, nn.BatchNorm2d(outputs), *tail)

        self.stem = unit(3, 16, 3, nn.SiLU())
        self.widen = nn.Sequential(unit(16, 48, 1, nn.Hardswish()), unit(48, 48, 3, nn.GELU(), groups=48))
        self.gate = nn.Sequential(nn.Conv2d(48, 48, 1), nn.Hardsigmoid())
        self.narrow = unit(48, 16, 1)
        self.head = nn.Sequential(
            unit(16, 32, 3, nn.SiLU(), stride=2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 4)
        )

    def forward(self, x):
        x = self.stem(x)
        wide = self.widen(x)
        return self.head(x + self.narrow(wide * self.gate(wide.mean((2, 3), keepdim=True))))


class Transformer(nn.Module):
    """One block has its norms first, and the other last."""

    def __init__(self):
        super().__init__()
        self.positions = nn.Parameter(torch.randn(12, 32))
        self.norms = nn.ModuleList(nn.LayerNorm(32) for _ in range(4))
        self.qkv = nn.ModuleList(nn.Linear(32, 96) for _ in range(2))
        self.mlps = nn.ModuleList(nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32)) for _ in range(2))
        self.head = nn.Linear(32, 4)

    def attend(self, block, x):
        heads = self.qkv[block](x).unflatten(2, (3, 2, 16)).permute(2, 0, 3, 1, 4)
        return nn.functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)

    def forward(self, x):
        x = x + self.positions
        x = x + self.attend(0, self.norms[0](x))
        x = x + self.mlps[0](self.norms[1](x))
        x = self.norms[2](x + self.attend(1, x))
        return self.head(self.norms[3](x + self.mlps[1](x)).mean(1))


@pytest.mark.parametrize(
    ("make", "shape", "kernels"),
    [
        (Convolutional, (3, 12, 12), ["fast_convolution", "fused_batch_norm", "fast_pooling"]),
        (Transformer, (12, 32), ["fast_linear", "fast_attention", "fused_layer_norm", "fast_activation"]),
    ],
)
def test_its_gradients_are_no_further_from_float32s_than_autocasts(job, tmp_path, make, shape, kernels):
    torch.manual_seed(0)
    module, inputs, labels = make(), torch.randn(BATCH, *shape), torch.arange(BATCH) % 4

    def gradients(in_bfloat16):
        own = copy.deepcopy(module)
        with torch.autocast("cpu", enabled=in_bfloat16):
            loss = nn.functional.cross_entropy(own(inputs), labels)
        loss.backward()
        return {name: parameter.grad.numpy() for name, parameter in own.named_parameters()}

    exact = gradients(False)

    def error_of(found):
        return np.sqrt(sum(np.square(found[name] - exact[name]).sum() for name in exact))

    sluice.export(module, (inputs[:2],), tmp_path / "model.zip")
    done = job(
        model={"plugin": "pytorch", "path": str(tmp_path / "model.zip")},
        data={"train": files.hdf5(tmp_path / "data.h5", inputs.numpy(), labels.numpy()), "batch_size": BATCH},
        epochs=1,
        optimizer={"name": "sgd", "lr": 1},
        optimizations=["all", EVERY_LAYER],
    ).train(env=OWN_PRODUCTS)
    after = done.weights
    ours = {name: before.detach().numpy() - after[name] for name, before in module.named_parameters()}
    assert 0.05 < error_of(ours) / error_of(gradients(True)) <= 1
    for name in kernels:
        taken, reasons = done.calls(name)
        assert (taken > 0, reasons) == (True, {}), name
