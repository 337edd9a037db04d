"""TRL, and a loop tuned by hand, as peers that train on the chats in a file. See measure.Peer."""

import itertools
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import torch

from sluice.pretrained.libraries import import_library

MODEL = os.environ.get("SLUICE_BENCH_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
BATCH = 8
RANK, ALPHA = 16, 32
RATE = 5e-5


def lora_config():
    from peft import LoraConfig

    return LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules="all-linear", task_type="CAUSAL_LM")


def batches_in(path):
    """The first one warms up, and the others go round."""
    talks = [json.loads(line)["messages"] for line in Path(path).read_text().splitlines()]
    first, *others = (talks[start : start + BATCH] for start in range(0, len(talks), BATCH))
    return itertools.chain([first], itertools.cycle(others))


def turns(answers):
    """Yields before each step that it is told to take."""
    for line in sys.stdin:
        started = time.perf_counter()
        yield from range(int(line))
        print(1000 * (time.perf_counter() - started) / int(line), file=answers, flush=True)


def trl(path, steps, *, lora, narrow, checkpointing):
    from datasets import Dataset
    from transformers import TrainerCallback
    from trl import SFTConfig, SFTTrainer

    class Paced(TrainerCallback):
        def on_train_begin(self, *_arguments, **_others):
            next(steps)

        def on_step_end(self, _settings, _state, control, **_others):
            control.should_training_stop = next(steps, None) is None

    talks = itertools.chain.from_iterable(itertools.islice(batches_in(path), 100))
    rows = Dataset.from_list([{"prompt": talk[:-1], "completion": talk[-1:]} for talk in talks])
    with tempfile.TemporaryDirectory() as folder:
        settings = SFTConfig(
            folder,
            use_cpu=True,
            bf16=narrow,
            gradient_checkpointing=checkpointing,
            per_device_train_batch_size=BATCH,
            train_sampling_strategy="sequential",
            learning_rate=RATE,
            max_grad_norm=0,
            save_strategy="no",
            report_to=[],
            model_init_kwargs={"dtype": torch.float32},
        )
        peft = lora_config() if lora else None
        SFTTrainer(MODEL, settings, train_dataset=rows, peft_config=peft, callbacks=[Paced()]).train()


def tuned(path, steps, *, lora, narrow):
    """Each chat alone, so without padding, and the head only where there is a loss."""
    from peft import get_peft_model
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    module = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).train()
    body, head = module.base_model, module.get_output_embeddings()
    if lora:
        get_peft_model(module, lora_config())
    optimizer = torch.optim.AdamW([own for own in module.parameters() if own.requires_grad], RATE, fused=True)

    def encode(talk):
        prompt = tokenizer.apply_chat_template(talk[:-1], add_generation_prompt=True)["input_ids"]
        return torch.tensor(tokenizer.apply_chat_template(talk)["input_ids"]), len(prompt)

    batches = [[encode(talk) for talk in batch] for batch in itertools.islice(batches_in(path), 100)]
    for _, batch in zip(steps, batches):
        count = sum(len(tokens) - start for tokens, start in batch)
        for tokens, start in batch:
            with torch.autocast("cpu", enabled=narrow):
                hidden = body(tokens[None], use_cache=False).last_hidden_state[0, start - 1 : -1]
                loss = torch.nn.functional.cross_entropy(head(hidden).float(), tokens[start:], reduction="sum")
            (loss / count).backward()
        optimizer.step()
        optimizer.zero_grad()


def main(path, style, weights):
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the libraries print too
    import_library("transformers")
    choices = {"lora": weights == "LoRA", "narrow": "bfloat16" in style}
    if style.startswith("TRL"):
        trl(path, turns(answers), checkpointing="checkpointing" in style, **choices)
    else:
        tuned(path, turns(answers), **choices)


if __name__ == "__main__":
    main(*sys.argv[1:])
