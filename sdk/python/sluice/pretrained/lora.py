"""Low-rank adapters (Hu et al., 2021, arXiv:2106.09685), with PEFT's names and initial values."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from sluice.archive import Archive
from sluice.child import Refusal
from sluice.copies import share_among_copies
from sluice.graph import Json
from sluice.pretrained.classifier import Classifier
from sluice.pretrained.storage import store_narrowly

PREFIX = "base_model.model."
ALL_LINEAR = "all-linear"
PEFT_NAMES = {"r": "rank", "lora_alpha": "alpha", "lora_dropout": "dropout", "target_modules": "targets"}


@dataclass
class Settings:
    rank: int
    alpha: float
    dropout: float
    targets: list[str] | str

    @staticmethod
    def of(given: Json) -> Settings:
        known = [field.name for field in fields(Settings)]
        if not isinstance(given, dict):
            raise Refusal('lora: expected an object, as in {"rank": 16, "alpha": 32}')
        for key in given.keys() - known:
            fix = f'did you mean "{PEFT_NAMES[key]}"?' if key in PEFT_NAMES else f"choose from {', '.join(known)}"
            raise Refusal(f"lora.{key}: unknown key; {fix}")
        given = {key: value for key, value in given.items() if value is not None}
        rank = given.get("rank", 16)
        if type(rank) is not int or not 1 <= rank <= 4096:
            raise Refusal("lora.rank: expected a whole number from 1 to 4096, such as 16")
        alpha, dropout = given.get("alpha", 2 * rank), given.get("dropout", 0.0)
        if type(alpha) not in (int, float) or alpha <= 0:
            raise Refusal("lora.alpha: expected a number above 0, such as twice the rank")
        if type(dropout) not in (int, float) or not 0 <= dropout < 1:
            raise Refusal("lora.dropout: expected a number from 0 to below 1, such as 0.05")
        targets = given.get("targets", ALL_LINEAR)
        if not targets or not isinstance(targets, str | list) or not all(isinstance(each, str) for each in targets):
            raise Refusal('lora.targets: expected names of layers, as in ["q_proj", "v_proj"]')
        return Settings(rank, alpha, float(dropout), targets)


@dataclass
class AddUpdate:
    """A hook after a layer's forward. Unlike a wrapper, it leaves the layer its attributes."""

    scale: float
    dropout: float

    def __call__(self, layer: Any, arguments: tuple[torch.Tensor, ...], output: torch.Tensor) -> Any:
        x = nn.functional.dropout(arguments[0], self.dropout, layer.training) if self.dropout else arguments[0]
        return output + layer.lora_B(layer.lora_A(x)) * self.scale


def is_transposed(layer: nn.Module) -> bool:
    """Whether it is transformers' Conv1D, a linear layer whose weight is [inputs, outputs]."""
    return any(kind.__name__ == "Conv1D" for kind in type(layer).__mro__)


def is_linear(layer: nn.Module) -> bool:
    return isinstance(layer, nn.Linear) or is_transposed(layer)


def is_plain_convolution(layer: nn.Module) -> bool:
    return type(layer) is nn.Conv2d and layer.groups == 1


def is_named(name: str, target: str) -> bool:
    return name == target or name.endswith(f".{target}")


def is_within(name: str, layers: Iterable[str]) -> bool:
    return any(name == layer or name.startswith(f"{layer}.") for layer in layers)


def layers_of_head(classifier: Classifier) -> list[str]:
    """The outermost ones that have only parameters of the head."""
    found: list[str] = []
    for name, layer in classifier.module.named_modules():
        own = {key for key, _ in layer.named_parameters(name)}
        if own and own <= classifier.head and not is_within(name, found):
            found.append(name)
    return found


def layers_in_use(classifier: Classifier) -> dict[str, nn.Module]:
    """Those that could take an adapter. A model may also read a layer's weight without calling the layer."""
    module = classifier.module
    able = {name: layer for name, layer in module.named_modules() if is_linear(layer) or is_plain_convolution(layer)}
    called: set[nn.Module] = set()
    hooks = [layer.register_forward_hook(lambda own, *_: called.add(own)) for layer in able.values()]
    with torch.no_grad():
        module.eval()(**classifier.examples)
    for hook in hooks:
        hook.remove()
    return {name: layer for name, layer in able.items() if layer in called}


def choose_layers(layers: dict[str, nn.Module], targets: list[str] | str, output_layer: nn.Module | None) -> list[str]:
    """As PEFT reads `target_modules`: a list has the ends of names, and a text is a pattern for whole names."""
    if targets == ALL_LINEAR:
        inner = [name for name, layer in layers.items() if layer is not output_layer]
        return [name for name in inner if is_linear(layers[name])] or inner
    chosen: set[str] = set()
    for target in [targets] if isinstance(targets, str) else targets:
        found = [name for name in layers if is_named(name, target)]
        if not found and isinstance(targets, str):
            try:
                found = [name for name in layers if re.fullmatch(target, name)]
            except re.error as error:
                raise Refusal(f"lora.targets: is no regular expression ({error}); give a list of names") from error
        if not found:
            ends = ", ".join(dict.fromkeys(name.rpartition(".")[2] for name in layers))
            raise Refusal(f'lora.targets: "{target}" names no layer that can take an adapter; choose from {ends}')
        chosen.update(found)
    return [name for name in layers if name in chosen]


def add_adapter(layer: Any, settings: Settings) -> None:
    outputs, inputs = layer.weight.shape[:2][:: -1 if is_transposed(layer) else 1]
    if is_linear(layer):
        layer.lora_A = nn.Linear(inputs, settings.rank, bias=False)
        layer.lora_B = nn.Linear(settings.rank, outputs, bias=False)
    else:
        window = layer.kernel_size, layer.stride, layer.padding, layer.dilation
        layer.lora_A = nn.Conv2d(inputs, settings.rank, *window, bias=False, padding_mode=layer.padding_mode)
        layer.lora_B = nn.Conv2d(settings.rank, outputs, 1, bias=False)
    nn.init.zeros_(layer.lora_B.weight)
    layer.register_forward_hook(AddUpdate(settings.alpha / settings.rank, settings.dropout))


class Adapters:
    """Puts a model in training, with only its new adapters and its head left to learn."""

    def __init__(self, classifier: Classifier, settings: Settings) -> None:
        self.settings = settings
        self.module = module = classifier.module
        self.head = layers_of_head(classifier)
        able = {name: layer for name, layer in layers_in_use(classifier).items() if not is_within(name, self.head)}
        output_layer = getattr(module, "get_output_embeddings", lambda: None)()
        self.layers = choose_layers(able, settings.targets, output_layer)
        if not self.layers:
            raise Refusal('lora: the model has no linear layer or convolution to adapt; remove "lora"')
        ends = sorted({name.rpartition(".")[2] for name in self.layers})
        matched = [name for name, _ in module.named_modules() if any(is_named(name, end) for end in ends)]
        self.target_modules = ends if matched == self.layers else self.layers

        for name, parameter in module.named_parameters():
            if not is_within(name, self.head):
                share_among_copies(parameter.requires_grad_(False))
        for name in self.layers:
            add_adapter(able[name], settings)
        classifier.new = classifier.new | {f"{name}.lora_A.weight" for name in self.layers}
        module.train()
        for name, layer in module.named_modules():
            if isinstance(layer, _BatchNorm) and not is_within(name, self.head):
                layer.eval()  # an adapter holds no statistics

    def leave_only_adapter_named(self, archive: Archive) -> None:
        """A tensor without a name is in no checkpoint, and the names that are left are those of PEFT's file."""
        base = []
        for number, entry in enumerate(archive.model["tensors"]):
            if entry["role"] == "frozen":
                entry.update(role="constant", names=[])
                base.append(number)
            elif entry["role"] == "buffer" and not is_within(entry["names"][0], self.head):
                entry["role"] = "transient"
            entry["names"] = [PREFIX + name for name in entry["names"]]
        store_narrowly(archive, base)

    def config(self, name: str, revision: str | None, task_type: str | None) -> Json:
        """adapter_config.json"""
        return {
            "peft_type": "LORA",
            "task_type": task_type,
            "base_model_name_or_path": name,
            "revision": revision,
            "r": self.settings.rank,
            "lora_alpha": self.settings.alpha,
            "lora_dropout": self.settings.dropout,
            "target_modules": self.target_modules,
            "modules_to_save": self.head or None,
            "fan_in_fan_out": is_transposed(self.module.get_submodule(self.layers[0])),
            "bias": "none",
            "inference_mode": True,
        }
