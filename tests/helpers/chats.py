"""Made-up chats, and a tiny tokenizer with a chat template."""

import json

import numpy as np
from tokenizers import ByteLevelBPETokenizer

TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for call in m.tool_calls %}{{ call.function | tojson }}{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
# The same, with the marks that TRL needs.
MARKED_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% if m.role == 'assistant' %}{% generation %}{{ m.content }}"
    "{% for call in m.tool_calls %}{{ call.function | tojson }}{% endfor %}<|im_end|>\n{% endgeneration %}"
    "{% else %}{{ m.content }}<|im_end|>\n{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
FACTS = {
    "food": ("soup", "bread", "fish"),
    "area": ("river", "hill", "harbour"),
    "price": ("low", "fair", "high"),
    "owner": ("Ada", "Bo", "Cyril"),
    "music": ("jazz", "folk", "opera"),
}


def turns(*contents):
    return [{"role": ("user", "assistant")[i % 2], "content": content} for i, content in enumerate(contents)]


def describe(facts):
    return "Its " + " and its ".join(f"{name} is {value}" for name, value in facts.items()) + "."


def make_chats(count, omitting=(), garbled=()):
    """All differ. Each answer tells its prompt's facts, but those `omitting` leave one out, and those `garbled` have
    a word that is out of place."""
    random = np.random.default_rng(0)
    chats = {}
    while len(chats) < count:
        facts = {name: str(random.choice(values)) for name, values in FACTS.items()}
        prompt = " " + " ".join(f"{name} {value}" for name, value in facts.items())
        if prompt in chats:
            continue
        if len(chats) in omitting:
            del facts["area"]
        answer = describe(facts).replace(" is ", " music ", 1 if len(chats) in garbled else 0)
        if len(chats) % 4 == 0:
            answer = "Well. " + answer
        chats[prompt] = {"messages": turns(prompt, answer), "source": f"shop {len(chats) % 3}"}
    return list(chats.values())


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    return path


def write_tokenizer(folder, template=TEMPLATE):
    folder.mkdir(parents=True)
    tokenizer = ByteLevelBPETokenizer()
    texts = [turn["content"] for chat in make_chats(60) for turn in chat["messages"]] + ["user", "assistant"] * 9
    marks = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokenizer.train_from_iterator(texts, vocab_size=400, special_tokens=marks, show_progress=False)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "GPT2Tokenizer", "eos_token": marks[2], "pad_token": marks[0], "model_max_length": 128}
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"chat_template": template}))
    return folder


def write_model(folder):
    """A tiny Llama with that tokenizer."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    write_tokenizer(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=400, eos_token_id=2, initializer_range=0.3, max_position_embeddings=128, **sizes)
    LlamaForCausalLM(config).save_pretrained(folder)
    return folder
