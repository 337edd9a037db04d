"""Tiny causal language models of the usual families, with random weights."""

import torch

VOCABULARY = 403
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 40,
    "intermediate_size": 72,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 12,
    "max_position_embeddings": 128,
    "initializer_range": 0.2,
}
NO_DROPOUT = {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
# Each family's config, and the type that its weights are stored in.
FAMILIES = {
    "llama": (SIZES | {"num_hidden_layers": 2, "tie_word_embeddings": True}, torch.bfloat16),
    "qwen2": (SIZES, torch.float16),
    "mistral": (SIZES | {"sliding_window": 9}, torch.bfloat16),
    "gemma3_text": (SIZES | {"sliding_window": 20, "final_logit_softcapping": 3.0}, torch.bfloat16),
    "gpt2": ({"vocab_size": VOCABULARY, "n_embd": 40, "n_layer": 1, "n_head": 4} | NO_DROPOUT, torch.float32),
}


def save_model(family, folder, **changes):
    from transformers import AutoConfig, AutoModelForCausalLM

    settings, dtype = FAMILIES.get(family, (SIZES, torch.bfloat16))
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, bos_token_id=1, eos_token_id=2, pad_token_id=None, **settings | changes)
    module = AutoModelForCausalLM.from_config(config)
    with torch.no_grad():
        for parameter in module.parameters():
            if parameter.dim() == 1:  # norms and biases start at values that would hide a mistake
                parameter += 0.2 * torch.randn_like(parameter)
    module.to(dtype).save_pretrained(folder)
    return folder
