"""Small random PyTorch models that do what an optimization is likely to get wrong."""

import copy
import random

import torch
from torch import nn
from torch.nn import functional

CLASSES = 4

# Each may share memory with its argument. For some, that depends on the argument's layout.
ALIASES = [
    lambda x: x.view(x.shape[0], -1),
    lambda x: x.reshape(x.shape[0], -1),
    lambda x: x.flatten(1),
    lambda x: x.flatten(2),
    lambda x: x.contiguous(),
    lambda x: x.contiguous(memory_format=torch.channels_last),
    lambda x: x.view_as(x),
    lambda x: x.detach(),
    lambda x: x[:, 1:],
    lambda x: x[:, :1],
    lambda x: x[..., ::2],
    lambda x: x[:, -1],
    lambda x: x.chunk(2, 1)[0],
    lambda x: x.unsqueeze(1),
    lambda x: x.transpose(-1, 1),
    lambda x: x.transpose(2, 3),
    lambda x: x.permute(0, 2, 3, 1),
    lambda x: x.permute(0, 3, 1, 2),
    lambda x: x.permute(0, 2, 3, 1).contiguous(),
    lambda x: x.permute(0, 2, 3, 1).reshape(x.shape[0], -1),
    lambda x: x.permute(0, 2, 3, 1).view(x.shape[0], -1, x.shape[1]),
    lambda x: x.reshape(x.shape[0], 1, -1, x.shape[3]),
    lambda x: x.as_strided((x.shape[0], 2), (x.shape[1:].numel(), 1)),
]
WRITES = [
    lambda x: x.mul_(-1.5),
    lambda x: x.add_(0.5),
    lambda x: x.relu_(),
    lambda x: x[:, 0].add_(1),
    lambda x: x[..., :1].zero_(),
    lambda x: x.view(x.shape[0], -1)[:, 1:].mul_(0.5),
    lambda x: x.flatten(1).sub_(0.3),
    lambda x: x.permute(0, 2, 3, 1).flatten(1).add_(1),
    lambda x: x.detach().add_(0.25),
    lambda x: functional.dropout(x, 0.3, inplace=True),
]
FUNCTIONS = [
    torch.relu,
    torch.tanh,
    functional.silu,
    functional.gelu,
    lambda x: x.clone(),
    lambda x: x * x.mean((2, 3), keepdim=True).sigmoid(),
    lambda x: x + torch.rand_like(x),
    lambda x: x + torch.empty_like(x).uniform_(),
    lambda x: x * torch.empty_like(x).bernoulli_(0.7),
    lambda x: x.softmax(1),
    lambda x: functional.max_pool2d(x, 2, ceil_mode=True),
    lambda x: functional.avg_pool2d(x, 2),
    lambda x: functional.adaptive_avg_pool2d(x, 1),
    lambda x: functional.interpolate(x, size=(3, 4)),
    lambda x: functional.pad(x, (1, 0, 0, 1)),
]
PAIRS = [torch.add, torch.mul, lambda a, b: a.add_(b), lambda a, b: a.copy_(b), lambda a, b: torch.cat([a, b], 1)]


class Apply(nn.Module):
    """Calls functions one after another. The first may take several tensors."""

    def __init__(self, first, *others):
        super().__init__()
        self.first, self.others = first, others

    def forward(self, *tensors):
        x = self.first(*tensors)
        for function in self.others:
            x = function(x)
        return x


class Normalized(nn.Module):
    """Batch norm, with some of what can be fused with it."""

    def __init__(self, draw, norm, convolution):
        super().__init__()
        self.convolution, self.norm = convolution, norm
        self.residual = draw.choice([None, None, torch.add, lambda y, x: x + y, lambda y, x: y.add_(x)])
        self.between = draw.choice([None] * 6 + WRITES[:2] + [lambda x: x[0, 0, 0, 0].add_(2)])
        window = draw.randint(1, 3)
        pooling = nn.MaxPool2d(window, draw.randint(1, 2), draw.randint(0, window // 2))
        activation = draw.choice([nn.ReLU] * 4 + [nn.ReLU6, nn.LeakyReLU, nn.Hardswish, nn.SiLU])
        tail = [activation(inplace=draw.random() < 0.5), pooling]
        self.tail = nn.Sequential(*draw.choice([tail, tail, tail[:1], tail[1:], tail[::-1], []]))

    def forward(self, x):
        y = self.norm(self.convolution(x))
        if self.between:
            self.between(x)
        return self.tail(self.residual(y, x) if self.residual and y.shape[1:] == x.shape[1:] else y)


class OwnFilter(nn.Module):
    """Views its filter, or writes to it, before convolving."""

    def __init__(self, draw, channels):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3, channels, 2, 2) / 3)
        self.kind = draw.choice(["centred", "shrunk", "shrunk through a view", "transposed"])

    def forward(self, x):
        weight = self.weight
        if self.kind == "centred":
            weight = weight - weight.view(3, -1)[:, :3].mean(1).view(3, 1, 1, 1)
        elif self.kind == "transposed":
            weight = weight.transpose(2, 3)
        elif self.training:
            with torch.no_grad():
                (weight if self.kind == "shrunk" else weight.flatten(1)[:, 1:]).mul_(0.9)
        return functional.conv2d(x, weight, padding=1)


def convolution(draw, x):
    channels = x.shape[1]
    outputs = draw.choice([1, 2, 5, 17, channels, channels])
    if draw.random() < 0.1:
        return nn.ConvTranspose2d(channels, outputs, 2)
    if draw.random() < 0.5:
        padding = draw.choice([1, 1, 1, "same"])
        return nn.Conv2d(channels, outputs, 3, padding=padding, groups=draw.choice([1, 1, 1, channels]))
    spans = [(1, 3), (1, 2), (0, 1), (1, 2)]
    window, stride, padding, dilation = ((draw.randint(*span), draw.randint(*span)) for span in spans)
    return nn.Conv2d(channels, outputs, window, stride, padding, dilation, bias=draw.random() < 0.7)


def normalized(draw, x):
    before = convolution(draw, x) if draw.random() < 0.8 else nn.Identity()
    options = draw.choice([{}] * 6 + [{"momentum": None}, {"affine": False}, {"track_running_stats": False}])
    norm = nn.BatchNorm2d(before(x).shape[1], eps=0.01, **options)  # a small eps would magnify rounding
    for parameter in norm.parameters():
        nn.init.uniform_(parameter, -1, 1)
    return Normalized(draw, norm, before)


# How often each kind of step is drawn, and what makes one for the tensor x.
KINDS = [
    (5, convolution),
    (6, normalized),
    (1, lambda draw, x: OwnFilter(draw, x.shape[1])),
    (2, lambda draw, x: nn.Linear(x.shape[-1], draw.randint(1, 6), bias=draw.random() < 0.7)),
    (1, lambda draw, _: draw.choice([nn.Dropout, nn.Dropout2d])(0.3)),
    (1, lambda _, x: nn.GroupNorm(1, x.shape[1], eps=0.01)),
    (1, lambda _, x: nn.LayerNorm(x.shape[-1], eps=0.01)),
    (3, lambda draw, _: Apply(draw.choice(ALIASES))),
    (4, lambda draw, _: Apply(draw.choice(ALIASES), draw.choice(WRITES))),
    (3, lambda draw, _: Apply(draw.choice(WRITES))),
    (3, lambda draw, _: Apply(draw.choice(FUNCTIONS))),
]


class RandomModel(nn.Module):
    """Each step reads or writes tensors that earlier ones made, and the logits depend on them all."""

    def __init__(self, seed, steps=12):
        super().__init__()
        draw = random.Random(seed)
        torch.manual_seed(seed)
        self.input_shape = (draw.choice([1, 2, 3]), draw.randint(2, 7), draw.randint(2, 7))
        self.ignores_class_0 = draw.random() < 0.5
        self.unused = nn.Conv2d(2, 2, 2)
        self.layers = nn.ModuleList()
        self.steps = []  # the number of a layer, and those of its arguments
        tensors = self.trial()
        while len(self.steps) < steps:
            tensors = self.try_to_grow(draw, tensors) or tensors
        self.head = nn.Linear(sum(x[0].numel() for x in tensors), CLASSES)

    def try_to_grow(self, draw, tensors):
        """Adds a step and returns the tensors, unless PyTorch itself refuses that step."""
        layers, steps = len(self.layers), len(self.steps)
        images = [i for i, x in enumerate(tensors) if x.dim() == 4]
        sources = [draw.choice([images[-1], images[-1], draw.choice(images), draw.randrange(len(tensors))])]
        try:
            layer = draw.randrange(layers) if layers and draw.random() < 0.15 else layers  # an old one is shared
            if layer == layers and draw.random() < 0.15:
                sources.append(draw.choice([i for i, x in enumerate(tensors) if x.shape == tensors[sources[0]].shape]))
                self.layers.append(Apply(draw.choice(PAIRS)))
            elif layer == layers:
                weights, makers = zip(*KINDS, strict=True)
                self.layers.append(draw.choices(makers, weights)[0](draw, tensors[sources[0]]))
            if draw.random() < 0.1:
                self.layers[layer].requires_grad_(False)
            self.steps.append((layer, sources))
            self.trial(batch=1)
            self.trial(training=False)
            return self.trial()
        except (RuntimeError, ValueError, IndexError, TypeError):
            del self.layers[layers:], self.steps[steps:]
            return None

    def trial(self, batch=3, training=True):
        tensors = copy.deepcopy(self).train(training).run(torch.rand(batch, *self.input_shape))
        if not all(len(x) == batch and x.dim() > 1 and 0 < x[0].numel() < 2000 for x in tensors):
            raise ValueError
        total = sum(x.sum() for x in tensors)
        if training and total.requires_grad:
            total.backward()
        return [x.detach() for x in tensors]

    def run(self, x):
        tensors = [x]
        for layer, sources in self.steps:
            tensors.append(self.layers[layer](*(tensors[source] for source in sources)))
        return tensors

    def forward(self, x, y):
        logits = self.head(torch.cat([tensor.flatten(1) for tensor in self.run(x)], 1))
        labels = y.masked_fill(y == 0, -100) if self.ignores_class_0 else y
        return functional.cross_entropy(logits, labels, reduction="none"), logits
