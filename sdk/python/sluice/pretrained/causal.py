"""Causal language models from transformers, with their own head. The `pretrained` plugin adds the loss."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
import transformers
from torch.nn import functional
from transformers.activations import NewGELUActivation
from transformers.masking_utils import sdpa_mask
from transformers.pytorch_utils import Conv1D

from sluice.child import Refusal
from sluice.pretrained.classifier import Classifier
from sluice.pretrained.files import read_config
from sluice.pretrained.from_transformers import config_of, position_limit

ATTENTION = "sluice_causal"
EXAMPLE_LENGTH = 12
CHOOSE = "for chats, choose a causal language model such as HuggingFaceTB/SmolLM2-135M-Instruct"


def causal_mask(**request: Any) -> torch.Tensor | None:
    """The padding comes last, where causal attention never looks. So only a sliding window needs a mask."""
    window, config, length = request.get("local_size"), request["config"], request["q_length"]
    if not request.get("allow_is_causal_skip") or window not in (None, getattr(config, "sliding_window", None)):
        request["allow_is_causal_skip"] = False
        return sdpa_mask(**request)
    if window is None or window >= getattr(config, "max_position_embeddings", window + 1):
        return None
    return torch.ones(length, length, dtype=torch.bool, device=request["device"]).tril().triu(1 - window)


def attention(
    _layer: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    **others: Any,
) -> tuple[torch.Tensor, None]:
    """Unlike the library's, it leaves the keys that several heads share as they are, also under a mask."""
    if any(others.get(name) is not None for name in ("softcap", "s_aux", "position_bias")):
        raise NotImplementedError
    mixed = functional.scaled_dot_product_attention(
        query,
        key,
        value,
        attention_mask,
        dropout,
        is_causal=attention_mask is None,
        scale=scaling,
        enable_gqa=query.shape[1] != key.shape[1],
    )
    return mixed.transpose(1, 2).contiguous(), None


transformers.AttentionInterface.register(ATTENTION, attention)
transformers.AttentionMaskInterface.register(ATTENTION, causal_mask)


class LinearConv1D(Conv1D):
    """GPT-2's linear layer, with the operator that the optimizations know."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return functional.linear(x, self.weight.t(), self.bias)


def are_close(ours: torch.Tensor, theirs: torch.Tensor) -> bool:
    return bool((ours - theirs).abs().max() <= 1e-3 * theirs.abs().max())


@torch.no_grad()
def choose_attention(name: str, module: Any, examples: dict[str, torch.Tensor]) -> None:
    """`module` has the library's plain attention, and keeps it unless the one above gives the same."""
    expected = module.eval()(**examples).logits
    shorter = module(**{key: values[:, :3] for key, values in examples.items()}).logits
    if not are_close(shorter, expected[:, :3]):
        raise Refusal(f"{name}: sees the tokens that it is to predict; {CHOOSE}")
    if not module._supports_sdpa:
        return
    module.set_attn_implementation(ATTENTION)
    try:
        is_alike = are_close(module(**examples).logits, expected)
    except NotImplementedError:
        is_alike = False
    if not is_alike:
        module.set_attn_implementation("eager")


def load(name: str, folder: Path) -> Classifier:
    config: Any = config_of(name, folder) if "model_type" in read_config(name, folder) else None
    if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or config.is_encoder_decoder:
        raise Refusal(f"{name}: is no causal language model; {CHOOSE}")
    loaded: Any = transformers.AutoModelForCausalLM.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        attn_implementation="eager",
        use_safetensors=True,
        output_loading_info=True,
        local_files_only=True,
        trust_remote_code=False,
    )
    module, report = loaded
    if lacking := sorted(dict(module.named_parameters()).keys() & set(report["missing_keys"])):
        raise Refusal(f"{name}: has no weights for {lacking[0]}; {CHOOSE}")
    for own in (module.config, module.config.get_text_config()):
        own.use_cache = False
        own.return_dict = True
        own.output_hidden_states = False
    for layer in list(module.modules()):
        if type(layer) is Conv1D:
            layer.__class__ = LinearConv1D
        elif type(getattr(layer, "act", None)) is NewGELUActivation:  # the same function, as one operator
            layer.act = torch.nn.GELU(approximate="tanh")
    tokens = torch.randint(module.get_input_embeddings().num_embeddings, (2, EXAMPLE_LENGTH))
    examples = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    choose_attention(name, module, examples)
    return Classifier(module, examples, head=set(), new=set(), body=[], max_length=position_limit(module))
