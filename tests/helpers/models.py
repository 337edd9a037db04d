"""The bundled models in PyTorch, under the same parameter names, and what comparing with them takes."""

import math
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode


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


class Stage(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.conv1, self.norm1 = nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs)
        self.conv2, self.norm2 = nn.Conv2d(outputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs)

    def forward(self, x):
        return self.norm2(self.conv2(self.norm1(self.conv1(x)).relu())).relu()


class Unet(nn.Module):
    """With two levels."""

    def __init__(self, channels, classes):
        super().__init__()
        fine, coarse = channels
        self.down = nn.ModuleList([Stage(1, fine), Stage(fine, coarse)])
        self.up = nn.ModuleList([Stage(fine + coarse, fine)])
        self.head = nn.Conv2d(fine, classes, 1)

    def forward(self, x):
        skip = self.down[0](x)
        x = functional.interpolate(self.down[1](functional.max_pool2d(skip, 2)), skip.shape[2:])
        return self.head(self.up[0](torch.cat([skip, x], 1)))


class Kinks(TorchFunctionMode):
    """Notes how near a value comes to the other side of a ReLU, or to winning a 2x2 max pooling.

    Rounding can carry such a value across, which moves a gradient by far more than rounding.
    """

    nearest = math.inf

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.Tensor.relu:
            self.nearest = min(self.nearest, args[0].abs().min().item())
        elif function is functional.max_pool2d:
            best, second = args[0].unfold(2, 2, 2).unfold(3, 2, 2).flatten(4).topk(2).values.unbind(4)
            self.nearest = min(self.nearest, (best - second)[best > 0].min().item())
        return function(*args, **(kwargs or {}))


def smoothed(module):
    """The same network without kinks, so that a gradient changes by as little as the values do."""
    for name, child in module.named_children():
        if isinstance(child, nn.ReLU | nn.Hardswish):
            setattr(module, name, nn.SiLU())
        elif isinstance(child, nn.Hardsigmoid):
            setattr(module, name, nn.Sigmoid())
        elif isinstance(child, nn.MaxPool2d):
            setattr(module, name, nn.AvgPool2d(child.kernel_size, child.stride, child.padding))
        else:
            smoothed(child)
    return module
