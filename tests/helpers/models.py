"""The bundled models in PyTorch, under the same parameter names."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional


class Mlp(nn.Module):
    def __init__(self, inputs=784, hidden=(256, 128, 100), classes=10):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise([inputs, *hidden, classes]))

    def forward(self, x):
        x = x.flatten(1)
        for layer in self.layers[:-1]:
            x = layer(x).relu()
        return self.layers[-1](x)


class Cnn(Mlp):
    def __init__(self, side=28, channels=(16, 32), hidden=(128,), classes=10):
        super().__init__(channels[-1] * (side >> len(channels)) ** 2, hidden, classes)
        self.convs = nn.ModuleList(nn.Conv2d(a, b, 3, padding=1) for a, b in pairwise([1, *channels]))
        self.norms = nn.ModuleList(nn.BatchNorm2d(c) for c in channels)

    def forward(self, x):
        for conv, norm in zip(self.convs, self.norms):
            x = functional.max_pool2d(norm(conv(x)).relu(), 2)
        return super().forward(x)


def import_torchvision():
    """Its wheel's compiled operators do not load beside conda's PyTorch. Only detection needs them."""
    for name in ("nms", "qnms"):
        if not hasattr(torch.ops.torchvision, name):
            torch.library.define(f"torchvision::{name}", "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor")
    import torchvision

    return torchvision
