"""The wrong tags that audit finds among people's, against cleanlab on three fine-tuned folds."""

import json
import time

import numpy as np
import torch
from cleanlab.token_classification import filter as word_filter
from cleanlab.token_classification import rank as word_rank
from sklearn.metrics import average_precision_score, f1_score
from transformers import AutoModelForTokenClassification, AutoTokenizer

from benchmarks.measure import data_folder, show
from helpers.program import run, table

PEER = "sentence-transformers/all-MiniLM-L6-v2"
FOLDS, EPOCHS, BATCH_SIZE, RATE = 3, 3, 32, 3e-4
# Sentences come by document. Every second stretch of so many had no part in choosing the method.
STRETCH = 50


def batches_of(sentences, indices, random):
    """Of like length, which spares the padding."""
    order = sorted(indices, key=lambda index: len(sentences[index]) + 4 * random.random())
    batches = [order[first : first + BATCH_SIZE] for first in range(0, len(order), BATCH_SIZE)]
    return [batches[place] for place in random.permutation(len(batches))]


def fine_tuned_folds(sentences, tags, classes):
    """For each sentence, its words' probabilities by a model that has not trained on it."""
    tokenizer, random = AutoTokenizer.from_pretrained(PEER), np.random.default_rng(0)
    folds = random.permutation(len(sentences)) % FOLDS
    found = [None] * len(sentences)

    def logits_of(model, batch):
        inputs = tokenizer([sentences[i] for i in batch], is_split_into_words=True, padding=True, return_tensors="pt")
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            logits = model(**inputs).logits.float()
        firsts = [[inputs.word_ids(row).index(w) for w in range(len(sentences[i]))] for row, i in enumerate(batch)]
        return [own[places] for own, places in zip(logits, firsts)]

    for fold in range(FOLDS):
        torch.manual_seed(fold)
        model = AutoModelForTokenClassification.from_pretrained(PEER, num_labels=classes).train()
        steps = [one for _ in range(EPOCHS) for one in batches_of(sentences, np.flatnonzero(folds != fold), random)]
        optimizer = torch.optim.AdamW(model.parameters(), RATE, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, RATE, len(steps), pct_start=0.1, anneal_strategy="linear", cycle_momentum=False
        )
        for batch in steps:
            targets = torch.tensor([tag for index in batch for tag in tags[index]])
            torch.nn.functional.cross_entropy(torch.cat(logits_of(model, batch)), targets).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
        with torch.no_grad():
            for batch in batches_of(sentences, np.flatnonzero(folds == fold), random):
                for index, own in zip(batch, logits_of(model.eval(), batch)):
                    found[index] = own.softmax(1).numpy()
    return found


def with_cleanlab(sentences, names):
    classes = sorted({name for own in names for name in own})
    tags = [[classes.index(name) for name in own] for own in names]
    chances = fine_tuned_folds(sentences, tags, len(classes))
    issues = set(word_filter.find_label_issues(tags, chances, n_jobs=1))
    flags = [(index, word) in issues for index, own in enumerate(tags) for word in range(len(own))]
    return -np.concatenate(word_rank.get_label_quality_scores(tags, chances)[1]), np.array(flags)


def with_audit(path, label, out):
    run("audit", path, "--label", label, "--out", out)
    words = table("suspects", out, "--table", "instances").sort_values(["sample", "instance"])
    return words.score.to_numpy(), words.flagged.to_numpy() == 1


def figures(scores, flags, wrong):
    found = [average_precision_score(wrong, scores), f1_score(wrong, flags)] if wrong.any() else []
    return [*([f"{figure:.2f}" for figure in found] or ["", ""]), f"{flags.mean():.1%}"]


def tags(folder):
    path = data_folder() / "tags.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    sentences = [row["tokens"] for row in rows]
    is_held_out = np.repeat(np.arange(len(rows)) // STRETCH % 2 == 1, list(map(len, sentences)))
    lines = []
    for label in ("crowd", "expert", "truth"):
        wrong = np.concatenate([np.array(row[label]) != row["truth"] for row in rows])[is_held_out]
        judges = {
            "audit": lambda label=label: with_audit(path, label, folder / label),
            "cleanlab": lambda label=label: with_cleanlab(sentences, [row[label] for row in rows]),
        }
        for name, judge in judges.items():
            began = time.monotonic()
            scores, flags = judge()
            measured = figures(scores[is_held_out], flags[is_held_out], wrong)
            lines.append([label, f"{wrong.mean():.1%}", name, *measured, round(time.monotonic() - began)])
    show(["tags", "wrong", "judge", "AP", "F1", "flagged", "seconds"], lines)
