"""Made-up sentences with names in them, and tiny taggers."""

import json

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers

import sluice

NAMES = {"PER": [["Ann"], ["Bo", "Larsson"], ["Cy", "van", "Dam"]], "LOC": [["Oslo"], ["New", "Delhi"], ["Rome"]]}
OTHERS = ["met", "in", "the", "left", "visiting", ",", "#", "#tag", "and"]
CLASSES = ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]
PIECES = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]", "Lars", "##son", "visit", "##ing", "tag", "?"]


def marks(scheme, length, follows_same_type):
    if scheme == "BIOES":
        return ["S"] if length == 1 else ["B", *"I" * (length - 2), "E"]
    return ["B" if scheme == "IOB2" or follows_same_type else "I", *"I" * (length - 1)]


def make_sentences(count, scheme="IOB2", seed=0):
    random, rows = np.random.default_rng(seed), []
    for _ in range(count):
        words, tags = [], []
        for _ in range(random.integers(2, 12)):
            kind = random.choice(["PER", "LOC", "", "", ""])
            own = NAMES[kind][random.integers(3)] if kind else [OTHERS[random.integers(len(OTHERS))]]
            follows = bool(tags) and tags[-1][2:] == kind
            tags += [f"{mark}-{kind}" for mark in marks(scheme, len(own), follows)] if kind else ["O"]
            words += own
        rows.append({"tokens": words, "tags": tags})
    return rows


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def as_conll(rows, line="{word} {tag}\n", before="", after="\n"):
    def sentence(row):
        pairs = enumerate(zip(row["tokens"], row["tags"]), 1)
        return before + "".join(line.format(word=word, tag=tag, place=place) for place, (word, tag) in pairs) + after

    return "".join(map(sentence, rows))


def write_tokenizer(folder):
    folder.mkdir(parents=True)
    whole = {word for names in NAMES.values() for name in names for word in name} | set(OTHERS)
    pieces = PIECES + sorted(whole - {"Larsson", "visiting", "#tag"})
    tokenizer = Tokenizer(models.WordPiece({piece: i for i, piece in enumerate(pieces)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "BertTokenizer", "do_lower_case": False, "model_max_length": 64}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


class TokenTagger(torch.nn.Module):
    """It sees each token by itself, so windows make no difference to it."""

    def __init__(self, classes):
        super().__init__()
        torch.manual_seed(0)
        self.tokens, self.head = torch.nn.Embedding(300, 32), torch.nn.Linear(32, classes)

    def forward(self, input_ids, attention_mask):
        return self.head(self.tokens(input_ids).tanh())


def export_tagger(path, classes):
    ones = torch.ones(2, 7, dtype=torch.int64)
    sluice.export(TokenTagger(classes), {"input_ids": ones, "attention_mask": ones}, path)
    return {"plugin": "pytorch", "path": str(path)}
