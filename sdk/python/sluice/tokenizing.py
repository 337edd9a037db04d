"""Runs a model's own tokenizer for the dataset `text`. plugins/datasets/text/tokens.cpp is the other end.

transformers adjusts a tokenizer.json by the model's class and settings, so `fetch` asks it once and keeps the adjusted
tokenizer. `encode` then needs only the library `tokenizers`, which starts much sooner, and no network.
"""

from __future__ import annotations

import hashlib
import json
import os
import struct
import sys
from array import array
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from sluice.child import Refusal, first_line, info, require, serve

Row = tuple[str, ...]
# For rows and a limit or None: the ids of each, and its token types.
Encoder = Callable[[list[Row], int | None], list[tuple[list[int], list[int]]]]

KNOWN_INPUTS = ("input_ids", "token_type_ids", "attention_mask")
PROBES: list[Row] = [("  Héllo, WORLD's 你好\t12.5 <s> [SEP] </s>\n",), ("",), ("a first text " * 9, "And a second?")]
# Runs store a hash of its tokens, so it never changes. It is plain, so that every version of a library agrees on it.
SPECIMEN: Row = ("The Café wasn't OPEN at 12.50, unbelievably!", "And a second text?")


def load_tokenizer(source: str) -> Any:
    # transformers then does without PyTorch, which takes seconds to import.
    sys.modules.setdefault("torch", None)  # type: ignore[arg-type]
    require("transformers")
    from transformers import AutoTokenizer

    is_folder = os.path.isdir(source)
    if not is_folder and (os.path.exists(source) or source.startswith(("/", ".", "~")) or source.count("/") > 1):
        raise Refusal(f'{source}: is not a folder; set "tokenizer" to one that save_pretrained wrote, or to a name')
    try:
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except Exception as error:  # the libraries raise every kind
        raise Refusal(f"the tokenizer {source} {_fault(error, is_folder)}") from None
    if set(tokenizer.get_vocab()) <= set(tokenizer.all_special_tokens):
        raise Refusal(f'{source}: has no tokenizer\'s files; set "tokenizer" to a folder or a name that has them')
    return tokenizer


def _fault(error: Exception, is_folder: bool) -> str:
    if "trust_remote_code" in str(error):
        return "needs code from its repository, which Sluice does not run; choose another model"
    if isinstance(error, OSError) and not is_folder:
        return (
            "cannot be fetched; check its name on the Hugging Face Hub, the network, and HF_TOKEN if it is private, "
            'or set "tokenizer" to a folder that has its files'
        )
    return f'cannot be loaded ({first_line(error)}); set "tokenizer" to a folder that save_pretrained wrote'


def _with_transformers(tokenizer: Any) -> Encoder:
    def encode(rows: list[Row], limit: int | None) -> list[tuple[list[int], list[int]]]:
        columns = map(list, zip(*rows))
        found = tokenizer(*columns, truncation=limit is not None, max_length=limit, return_token_type_ids=True)
        return list(zip(found["input_ids"], found["token_type_ids"]))

    return encode


def _with_tokenizers(folder: Path, about: dict[str, Any]) -> Encoder:
    require("tokenizers")
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    except Exception:  # it has no class of its own
        raise Refusal(f"{folder}: is damaged; delete that folder, and it is made again") from None
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = about["splits_special_tokens"]

    def encode(rows: list[Row], limit: int | None) -> list[tuple[list[int], list[int]]]:
        if limit is None:
            tokenizer.no_truncation()
        else:
            tokenizer.enable_truncation(limit, direction=about["truncation_side"])
        found = tokenizer.encode_batch_fast([row if len(row) > 1 else row[0] for row in rows])
        return [(each.ids, each.type_ids) for each in found]

    return encode


def _agree(one: Encoder, other: Encoder) -> bool:
    return all(one([row], limit) == other([row], limit) for row in PROBES for limit in (None, 12))


def fetch(source: str, folder: str) -> None:
    """Fill `folder` with the tokenizer's files, and about.json."""
    info(f"preparing the tokenizer {source}")
    tokenizer = load_tokenizer(source)
    if unknown := [name for name in tokenizer.model_input_names if name not in KNOWN_INPUTS]:
        raise Refusal(f'the tokenizer {source} is for a model that needs "{unknown[0]}"; choose a model of plain text')
    pad = next((token for token in (tokenizer.pad_token_id, tokenizer.eos_token_id) if token is not None), 0)
    encoder = _with_transformers(tokenizer)
    about = {
        "inputs": [name for name in KNOWN_INPUTS if name in (*tokenizer.model_input_names, "attention_mask")],
        "padding": {"input_ids": pad, "token_type_ids": tokenizer.pad_token_type_id, "attention_mask": 0},
        "limit": int(tokenizer.model_max_length) if tokenizer.model_max_length <= 1 << 20 else 0,
        "vocabulary": hashlib.sha256(json.dumps(sorted(tokenizer.get_vocab().items())).encode()).hexdigest(),
        "rules": hashlib.sha256(json.dumps(encoder([SPECIMEN], None)).encode()).hexdigest(),
        "special_tokens": [tokenizer.num_special_tokens_to_add(pair=pair) for pair in (False, True)],
        "truncation_side": tokenizer.truncation_side,
        "splits_special_tokens": tokenizer.split_special_tokens,
        "needs_transformers": True,
    }
    if hasattr(tokenizer, "backend_tokenizer"):
        tokenizer.backend_tokenizer.save(os.path.join(folder, "tokenizer.json"), pretty=False)
        # A class may do more in Python than its backend does.
        about["needs_transformers"] = not _agree(_with_tokenizers(Path(folder), about), encoder)
    if about["needs_transformers"]:
        tokenizer.save_pretrained(folder)
    Path(folder, "about.json").write_text(json.dumps(about))


def _read_batches(path: str, per_row: int) -> Iterator[list[Row]]:
    """A tokenizer needs some hundred bytes for each token, and cuts a text only afterwards."""
    most_rows, most_bytes = 1024, 1 << 20
    with open(path, "rb") as file:
        while file.peek(1):
            batch: list[Row] = []
            end = file.tell() + most_bytes
            while file.peek(1) and len(batch) < most_rows and file.tell() < end:
                batch.append(tuple(file.read(struct.unpack("=I", file.read(4))[0]).decode() for _ in range(per_row)))
            yield batch


def encode(folder: str, texts: str, per_row: int, max_length: int, output: str) -> None:
    """Write the number of rows, their lengths before and after cutting, all ids, and all token types."""
    about = json.loads(Path(folder, "about.json").read_text())
    least = about["special_tokens"][per_row - 1] + per_row
    if max_length < least:
        raise Refusal(f'"max_length" is {max_length}, which leaves no room for text; use {least} or more')
    info("tokenizing the texts")
    encoder = (
        _with_transformers(load_tokenizer(folder))
        if about["needs_transformers"]
        else _with_tokenizers(Path(folder), about)
    )
    full_lengths, lengths, all_ids, all_types = array("i"), array("i"), array("i"), array("B")
    for batch in _read_batches(texts, per_row):
        found = encoder(batch, None)
        full_lengths.extend(len(ids) for ids, _ in found)
        if too_long := [i for i, (ids, _) in enumerate(found) if len(ids) > max_length]:
            for i, cut in zip(too_long, encoder([batch[i] for i in too_long], max_length)):
                found[i] = cut
        for ids, types in found:
            # A tokenizer that adds no marks makes nothing of an empty text, and no model takes that.
            lengths.append(len(ids) or 1)
            all_ids.extend(ids or [about["padding"]["input_ids"]])
            all_types.extend(types or [0])
    with open(output, "wb") as file:
        file.write(struct.pack("=Q", len(lengths)))
        for values in (full_lengths, lengths, all_ids, all_types):
            values.tofile(file)


def _run(step: str, **arguments: Any) -> None:
    steps: dict[str, Callable[..., None]] = {"fetch": fetch, "encode": encode}
    steps[step](**arguments)


if __name__ == "__main__":
    serve(_run)
