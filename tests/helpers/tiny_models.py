"""Classifiers of transformers' families with one small layer, random weights and no dropout."""

import torch
import transformers

TEXT = {"vocab_size": 12, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
SIZES = {
    "bert": TEXT | {"intermediate_size": 8},
    "distilbert": TEXT | {"hidden_dim": 8},
    "roberta": TEXT | {"intermediate_size": 8},
    "mpnet": TEXT | {"intermediate_size": 8},
    "gpt2": TEXT | {"pad_token_id": 10, "bos_token_id": 10, "eos_token_id": 10},
    "llama": TEXT | {"intermediate_size": 8, "num_key_value_heads": 1, "pad_token_id": 0},
    "xlnet": {"vocab_size": 12, "d_model": 8, "n_layer": 1, "n_head": 2, "d_inner": 8},
    "resnet": {"embedding_size": 4, "hidden_sizes": [8], "depths": [1]},
    "convnext": {"num_stages": 1, "hidden_sizes": [8], "depths": [1]},
    "vit": TEXT | {"intermediate_size": 8, "image_size": 8, "patch_size": 4},
    "dinov2": TEXT | {"image_size": 16, "patch_size": 4},  # so that it interpolates its positions
}


def classifier(family, frozen=False):
    """Of three classes. Those for images take 3 channels of 8 by 8."""
    config = transformers.AutoConfig.for_model(family, **SIZES[family], num_labels=3, initializer_range=0.5)
    config.update({key: 0.0 for key, rate in config.to_dict().items() if "drop" in key and rate} | {"use_cache": False})
    is_for_images = hasattr(config, "num_channels")
    maker = (
        transformers.AutoModelForImageClassification
        if is_for_images
        else transformers.AutoModelForSequenceClassification
    )
    torch.manual_seed(0)
    module = maker.from_config(config).train()
    if frozen:
        module.base_model.requires_grad_(False).eval()
    return module
