"""What a module does in Python is either kept by its export, or refused by name."""

import itertools
import random

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import sluice
from helpers.eager import assert_ends_like_the_plain_loop

PASSES = []


class Net(nn.Linear):
    def __init__(self, before=lambda self, x: x, **attributes):
        super().__init__(4, 2)
        self.before = before
        vars(self).update(attributes)

    def forward(self, x):
        return super().forward(self.before(self, x))


def hooked(register):
    module = Net()
    register(module)
    return module


def counts(self, x):
    self.steps += 1
    return x * (2 if self.steps > 1000 else 1)


def averages(self, x):
    if self.training:
        self.mean = 0.9 * self.mean + 0.1 * x.mean(0)
        return x
    return x - self.mean


def starts_from_the_data(self, x):
    if not self.has_started:
        self.has_started, self.bias.data = True, -x.mean(0)[:2]
    return x


def hooks_an_activation(self, x):
    x = x * self.bias[0]
    x.register_hook(torch.neg)
    return x


def reaches_outside():
    outside = {}
    outside["module"] = Net(lambda self, x: x * outside["module"].bias[0])
    return outside["module"]


def under_autocast(self, x):
    with torch.autocast("cpu", torch.bfloat16):
        return (x @ torch.eye(4)).float()


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda: hooked(lambda m: m.bias.register_hook(torch.neg)), "bias has a hook"),
        (lambda: hooked(lambda m: m.weight.register_post_accumulate_grad_hook(print)), "weight has a hook"),
        (lambda: hooked(lambda m: m.register_full_backward_hook(print)), "the module has a backward hook"),
        (lambda: nn.Sequential(hooked(lambda m: m.register_full_backward_pre_hook(print))), "the layer 0 has a"),
        (lambda: hooked(lambda m: m.register_forward_hook(lambda *_: PASSES.append(1))), "uses PASSES"),
        (lambda: Net(hooks_an_activation), "registers a hook"),
        (lambda: Net(lambda _, x: -x if random.random() < 1e-9 else x), "draws random numbers|Python's random"),
        (lambda: Net(lambda _, x: -x if np.random.rand() < 1e-9 else x), "draws from numpy.random"),
        (lambda: Net(lambda _, x: -x if np.random.default_rng().random() < 1e-9 else x), "draws random numbers"),
        (lambda: Net(lambda m, x: -x if m.own.random() < 1e-9 else x, own=np.random.default_rng()), "from self.own"),
        (lambda: Net(lambda m, x: x + torch.rand(4, generator=m.own), own=torch.Generator()), "from self.own"),
        (lambda: Net(lambda _, x: x + torch.rand(4, generator=torch.manual_seed(1))), "seeds PyTorch's"),
        (lambda: Net(counts, steps=0), "changes self.steps"),
        (lambda: Net(lambda m, x: x * (next(m.steps) < 1000), steps=itertools.count()), "changes self.steps"),
        (lambda: Net(averages, mean=torch.zeros(4)), "changes self.mean"),
        (lambda: Net(starts_from_the_data, has_started=False), "depends on earlier passes"),
        (reaches_outside, "reaches bias through a variable outside"),
        (lambda: Net(under_autocast), "autocast cannot be replayed"),
    ],
)
def test_what_a_graph_would_lose_is_refused_and_no_generator_moves(tmp_path, make, says):
    module, example = make(), torch.randn(2, 4)
    before = random.getstate(), np.random.get_state()[2], torch.get_rng_state().tolist()
    with pytest.raises(sluice.ExportError, match=says):
        sluice.export(module, (example,), tmp_path / "model.zip")
    assert (random.getstate(), np.random.get_state()[2], torch.get_rng_state().tolist()) == before


def test_a_hook_on_all_modules_is_refused(tmp_path):
    with nn.modules.module.register_module_forward_hook(print), pytest.raises(sluice.ExportError, match="all modules"):
        sluice.export(Net(), (torch.ones(2, 4),), tmp_path / "model.zip")


class Habits(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.last = nn.Linear(4, 4), nn.Linear(4, 2)
        self.gain = nn.Parameter(torch.ones(4))
        self.scale = lambda x: x * self.gain
        self.register_buffer("mean", torch.zeros(4))
        self.table = None
        self.first.register_forward_hook(lambda _layer, _inputs, output: output.tanh())

    def forward(self, x):
        self.last.weight.data.clamp_(-0.2, 0.2)
        if self.table is None:
            self.table = torch.arange(4.0) / 4
        if self.training:
            self.mean = 0.9 * self.mean + 0.1 * x.mean(0)
        with torch.autocast(x.device.type, enabled=False):
            x = x.float() - self.mean + self.table
        return self.last(self.scale(self.first(x)))


@pytest.mark.filterwarnings("ignore:The tensor attribute")
def test_closures_assignments_caches_and_compiled_layers_train_as_in_the_plain_loop(tmp_path):
    module, inputs = Habits(), torch.randn(24, 4)
    module.last = torch.compile(module.last)
    items = [(x, int(x[0] > 0)) for x in inputs]
    done = assert_ends_like_the_plain_loop(torch.compile(module), items, tmp_path / "run", plain=Habits())
    Habits().load_state_dict(load_file(done.path / "weights.safetensors"))
