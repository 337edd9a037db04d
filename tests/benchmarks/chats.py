"""Answers that people got wrong, and what the Trainer's hook costs. docs/chats.md describes both."""

import json
import time

import numpy as np
from sklearn.metrics import average_precision_score, f1_score

import sluice
from benchmarks.measure import data_folder, seconds_of, show
from helpers.chats import write_lines
from helpers.program import run, table

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def read_chats(name):
    return [json.loads(line) for line in (data_folder() / name).read_text().splitlines()]


def wrong_answers(folder):
    rows = read_chats("facts.jsonl")
    wrong = np.array([row.pop("wrong") for row in rows])
    seconds = seconds_of(lambda: run("audit", write_lines(folder / "facts.jsonl", rows), "--out", folder / "audit"))
    found = table("suspects", folder / "audit").sort_values("sample")
    scores = {name: found[name] for name in ("score", "excess_loss", "worst_token", "omission")}
    scores["the last epoch's loss"] = sluice.read(folder / "audit").groupby("sample").loss.last()
    held_out = np.arange(len(rows)) % 3 == 2
    show(
        ["AP", "All", "The third that was held out"],
        [
            [name, *(f"{average_precision_score(wrong[part], np.array(own)[part]):.2f}" for part in (..., held_out))]
            for name, own in scores.items()
        ],
    )
    print(f"\n{found.flagged.sum()} flagged, with an F1 of {f1_score(wrong, found.flagged):.2f}, in {seconds:.0f} s")


def chat_hook(folder, steps=4):
    """Each step is timed within the hook and around it, since two runs differ by more than it costs."""
    from datasets import Dataset
    from peft import LoraConfig
    from transformers import DataCollatorForSeq2Seq, Trainer, TrainingArguments
    from trl import SFTConfig, SFTTrainer

    from sluice import chat_trainer
    from sluice.huggingface import record

    def timed(function, seconds):
        def call(*arguments, **options):
            began = time.perf_counter()
            result = function(*arguments, **options)
            seconds.append(time.perf_counter() - began)
            return result

        return call

    reducing = []
    for name in ("token_outputs", "_from_fused_head"):
        setattr(chat_trainer, name, timed(getattr(chat_trainer, name), reducing))
    rows = Dataset.from_list(read_chats("maths.jsonl")[: 8 * steps])
    settings = {"output_dir": str(folder), "max_steps": steps, "save_strategy": "no", "disable_tqdm": True}
    settings |= {"per_device_train_batch_size": 8, "use_cpu": True, "bf16": True}
    lora = LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM")
    sft = SFTTrainer(MODEL, SFTConfig(**settings, assistant_only_loss=True), train_dataset=rows, peft_config=lora)
    collator = DataCollatorForSeq2Seq(sft.processing_class)
    tokens = sft.train_dataset.select_columns(["input_ids", "labels"])
    results = []
    for trainer in (sft, Trainer(sft.model, TrainingArguments(**settings), collator, tokens)):
        inner, outer = [], []
        reducing.clear()
        trainer.training_step = timed(trainer.training_step, inner)
        record(trainer, folder / type(trainer).__name__)
        trainer.training_step = timed(trainer.training_step, outer)
        trainer.train()
        own, whole = (np.array(outer) - inner + reducing)[1:].sum(), sum(outer[1:])  # the first starts the host
        results.append([type(trainer).__name__, f"{whole / (steps - 1):.2f}", f"{own / (whole - own):.2%}"])
    show(["", "Seconds for a step", "The hook's share"], results)
