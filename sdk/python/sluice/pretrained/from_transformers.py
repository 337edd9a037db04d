"""Classifiers of text and of images from transformers."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import Any

import torch
import transformers

from sluice.child import Refusal, require
from sluice.graph import Json
from sluice.pretrained.classifier import Classifier, ImageInput, describe_images
from sluice.pretrained.files import read_config

ONLY_DATA: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
LENGTH_WITHOUT_LIMIT = 512


def config_of(name: str, folder: Path) -> Any:
    saved = read_config(name, folder)
    kind = saved["model_type"]
    if kind not in transformers.CONFIG_MAPPING:
        if "auto_map" in saved:
            raise Refusal(f"{name}: needs code from its repository, which Sluice does not run; choose another model")
        raise Refusal(
            f'{name}: transformers {transformers.__version__} has no "{kind}"; upgrade it, or choose another model'
        )
    if saved.get("quantization_config") or saved.get("transformers_weights"):
        raise Refusal(f"{name}: its weights are quantized or not in model.safetensors; choose the plain model")
    return transformers.AutoConfig.from_pretrained(folder, **ONLY_DATA)


def classifier_class(name: str, config: Any, *, or_causal: bool = False) -> tuple[Any, bool]:
    """The class, and whether it is for images."""
    for mapping, for_images in (
        (transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING, False),
        (transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING, True),
        *([(transformers.MODEL_FOR_CAUSAL_LM_MAPPING, False)] if or_causal else []),
    ):
        if type(config) in mapping:
            found = mapping[type(config)]
            return found[0] if isinstance(found, tuple | list) else found, for_images
    raise Refusal(
        f'{name}: transformers has no classifier of text or images for a "{config.model_type}"; choose another model'
    )


def tagger_class(name: str, config: Any) -> Any:
    if type(config) not in transformers.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING:
        raise Refusal(f'{name}: transformers has no tagger for a "{config.model_type}"; choose another model')
    return transformers.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING[type(config)]


def position_limit(module: Any) -> int | None:
    """RoBERTa and its kin count positions from behind the padding token's number."""
    limit = getattr(module.config, "max_position_embeddings", None)
    if limit is None or limit <= 0:
        return None
    table = getattr(getattr(module.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return int(limit if padding is None else limit - padding - 1)


def tokenizer_in(folder: Path) -> Any:
    """None for a folder without one, such as a Trainer's checkpoint. The dataset must then name it."""
    if not any(any(folder.glob(pattern)) for pattern in ("tokenizer*", "vocab*", "*.model", "tekken.json")):
        return None
    return transformers.AutoTokenizer.from_pretrained(folder, **ONLY_DATA)


def prepared_colour(folder: Path, channels: int) -> tuple[torch.Tensor, torch.Tensor, bool]:
    """What the model's image processor makes of black and of white, and whether it puts red last.

    Processors spell their sizes and scaling in many ways, so this measures them.
    """
    require("PIL")
    from PIL import Image

    processor = transformers.AutoImageProcessor.from_pretrained(folder, **ONLY_DATA)
    mode = "L" if channels == 1 else "RGB"
    black, white, red = (
        processor(Image.new(mode, (224, 224), colour), return_tensors="pt")["pixel_values"][0].double()
        for colour in ("black", "white", "red")
    )
    return black, white, bool((red - black)[-1].mean() > (red - black)[0].mean())


def describe(name: str, folder: Path) -> Json:
    config = config_of(name, folder)
    model_class, for_images = classifier_class(name, config, or_causal=True)
    if not for_images:
        with torch.device("meta"):
            limit = position_limit(model_class._from_config(config, attn_implementation="eager"))
        tokenizer = tokenizer_in(folder)
        if tokenizer is None:
            return {"suggested": {"dataset": {"max_length": limit or LENGTH_WITHOUT_LIMIT}}}
        own = tokenizer.model_max_length
        unset = own > 10**9
        length = min(LENGTH_WITHOUT_LIMIT if unset and limit is None else own, limit or own)
        return {"suggested": {"dataset": {"tokenizer": name, "max_length": length}}}
    if not (folder / "preprocessor_config.json").is_file():
        raise Refusal(f"{name}: has no preprocessor_config.json; add it with the image processor's save_pretrained()")
    black, white, is_reversed = prepared_colour(folder, channels_of(config))
    std = 1 / (white - black).mean((1, 2))
    mean = -black.mean((1, 2)) * std
    order = -1 if is_reversed else 1
    mean_list, std_list = ([round(value, 6) + 0.0 for value in values.tolist()[::order]] for values in (mean, std))
    return describe_images(black.shape, mean_list, std_list)


def channels_of(config: Any) -> int:
    return int(getattr(getattr(config, "vision_config", config), "num_channels", 3))


def with_new_head(name: str, folder: Path, outputs: int, *, tags: bool) -> tuple[Any, set[str], set[str]]:
    """The model, the names of its head's parameters, and the names of those that are new."""
    config = config_of(name, folder)
    config.num_labels = outputs
    config.use_cache = False
    config.return_dict = True
    config.output_hidden_states = False
    model_class = tagger_class(name, config) if tags else classifier_class(name, config)[0]
    module, report = model_class.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        # The config could name a kernel to download.
        attn_implementation="sdpa" if model_class._supports_sdpa else "eager",
        use_safetensors=True,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
        local_files_only=True,
    )
    parameters = dict(module.named_parameters())
    in_body = set() if module.base_model is module else {id(parameter) for parameter in module.base_model.parameters()}
    new = parameters.keys() & {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    # A model that was saved without a head often lacks the pooler that its classifier has.
    if lacking := sorted(key for key in new if id(parameters[key]) in in_body and ".pooler." not in key):
        raise Refusal(f"{name}: its weights do not fit its config.json, as in {lacking[0]}; save the model again")
    # A head of the same width has been loaded, but it is for other classes.
    last_name, last = [(key, layer) for key, layer in module.named_modules() if isinstance(layer, torch.nn.Linear)][-1]
    if last.out_features == outputs and f"{last_name}.weight" not in new:
        torch.nn.init.normal_(last.weight, std=getattr(config, "initializer_range", 0.02))
        if last.bias is not None:
            torch.nn.init.zeros_(last.bias)
        new |= {f"{last_name}.{key}" for key, _ in last.named_parameters()}
    outside = {key for key, parameter in parameters.items() if in_body and id(parameter) not in in_body}
    return module, new | outside, new


def text_examples(folder: Path, module: Any, inputs: list[str]) -> dict[str, torch.Tensor]:
    tokenizer = tokenizer_in(folder)
    count = module.get_input_embeddings().num_embeddings
    config = module.config.get_text_config()
    if getattr(config, "pad_token_id", None) not in range(count):
        # A decoder such as GPT-2 finds a text's last token by the padding after it.
        known = (getattr(own, key, None) for own in (tokenizer, config) for key in ("pad_token_id", "eos_token_id"))
        config.pad_token_id = module.config.pad_token_id = next((token for token in known if token in range(count)), 0)
    ids = (
        list(range(12))
        if tokenizer is None
        else tokenizer("A sentence of a few words to trace the model with.")["input_ids"]
    )
    # Tokens that the model lacks are reported when the data has one, with a better message than tracing would give.
    tokens = torch.tensor([ids] * 2).clamp(max=count - 1)
    examples = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens), "token_type_ids": tokens * 0}
    taken = inspect.signature(module.forward).parameters
    return {key: examples[key] for key in inputs if key in examples and key in taken}


def load(
    name: str, folder: Path, outputs: int, image: list[int] | None, inputs: list[str], *, tags: bool = False
) -> Classifier:
    module, head, new = with_new_head(name, folder, outputs, tags=tags)
    body = [module.base_model] if module.base_model is not module else list(module.children())
    if image is None:
        return Classifier(module, text_examples(folder, module, inputs), head, new, body, position_limit(module))
    channels = channels_of(module.config)
    black, _, is_reversed = prepared_colour(folder, channels)
    can_interpolate = "interpolate_pos_encoding" in inspect.signature(module.forward).parameters
    hook = ImageInput("pixel_values", channels, is_reversed, can_interpolate and list(black.shape[1:]) != image[1:])
    module.register_forward_pre_hook(hook, with_kwargs=True)
    return Classifier(module, {"pixel_values": torch.rand(2, *image)}, head, new, body)
