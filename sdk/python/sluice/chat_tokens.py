"""Turns chats into tokens for the dataset `chat`. plugins/datasets/chat/encoded.cpp is the other end."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
from array import array
from typing import Any

import numpy as np

from sluice.chat_template import ChatTemplate, Span, Unsuitable
from sluice.child import Refusal, info, json_bytes, require, serve
from sluice.tokenizing import load_tokenizer
from sluice.vocabulary import token_texts

CHATS_AT_ONCE = 256
# Tokens, and for each whether it is trained on.
Encoded = tuple[list[int], Any]


def _encode_turns(tokenizer: Any, rendered: list[tuple[str, list[Span]]]) -> list[Encoded]:
    """As in transformers, a token belongs to an answer if any of its characters does."""
    if not rendered:
        return []
    texts = [text for text, _ in rendered]
    found = tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    encoded = []
    for ids, offsets, (_, spans) in zip(found["input_ids"], found["offset_mapping"], rendered, strict=True):
        starts, ends = np.array(offsets).reshape(-1, 2).T
        trained = np.zeros(len(ids), bool)
        for start, end in spans:
            trained |= (ends > start) & (starts < end)
        encoded.append((ids, trained))
    return encoded


def _encode_plain(tokenizer: Any, prompt: str, completion: str) -> Encoded:
    """As in TRL, the answer begins where the tokens part from those of the prompt alone."""

    def ids_of(text: str) -> list[int]:
        has_start = tokenizer.bos_token is not None and text.startswith(tokenizer.bos_token)
        return list(tokenizer(text, add_special_tokens=not has_start, verbose=False)["input_ids"])

    end = tokenizer.eos_token or ""
    ids = ids_of(prompt + completion.removesuffix(end) + end)
    shared = os.path.commonprefix([ids_of(prompt), ids]) if prompt else []
    return ids, np.arange(len(ids)) >= len(shared)


def _encode(template: ChatTemplate, chats: dict[int, Any], refusals: dict[int, str]) -> dict[int, Encoded]:
    encoded, rendered = {}, {}
    for row, chat in chats.items():
        if "messages" not in chat:
            completion = chat.get("text") or chat["completion"]
            encoded[row] = _encode_plain(template.tokenizer, chat.get("prompt", ""), completion)
            continue
        try:
            rendered[row] = template.apply(chat)
        except Unsuitable as reason:
            refusals[row] = str(reason)
    return encoded | dict(zip(rendered, _encode_turns(template.tokenizer, list(rendered.values())), strict=True))


def encode(source: str, template: str, date: str, max_length: int, chats: str, output: str) -> None:
    """Write a line of JSON, the rows' needed lengths and their lengths, all ids, and which of those are trained on."""
    tokenizer = load_tokenizer(source)
    require("jinja2")
    if not tokenizer.is_fast:
        raise Refusal(f"the tokenizer {source} cannot tell where its tokens lie; use one that has a tokenizer.json")
    info("tokenizing the chats")
    applied = ChatTemplate(tokenizer, template, date)
    needed_lengths, lengths, all_ids, all_trained = array("i"), array("i"), array("i"), bytearray()
    refusals: dict[int, str] = {}
    has_messages = False
    with open(chats, "rb") as file:
        rows = enumerate(map(json.loads, file))
        while batch := dict(itertools.islice(rows, CHATS_AT_ONCE)):
            usable = {row: chat for row, chat in batch.items() if chat is not None}
            has_messages |= any("messages" in chat for chat in usable.values())
            encoded = _encode(applied, usable, refusals)
            for row in batch:
                ids, trained = encoded.get(row, ([], None))
                if not ids:  # no model takes that
                    ids, trained = [0], np.zeros(1, bool)
                trained[0] = False  # nothing comes before it
                if row in encoded and not trained.any():
                    refusals[row] = "it leaves no token to train on"
                needed_lengths.append(int(np.flatnonzero(trained).max(initial=-1)) + 1)
                lengths.append(min(len(ids), max_length))
                all_ids.extend(ids[:max_length])
                all_trained += trained[:max_length].tobytes()
    about = {
        "rows": len(lengths),
        "vocabulary": token_texts(tokenizer),
        "refusals": list(refusals.items()),
        "template": hashlib.sha256(applied.source.encode()).hexdigest(),
        "uses_date": "strftime_now" in applied.source,
        "has_plain_template": applied.is_plain and has_messages,
        "adaptations": applied.adaptations,
    }
    with open(output, "wb") as written:
        written.writelines([json_bytes(about), b"\n", needed_lengths, lengths, all_ids, all_trained])


if __name__ == "__main__":
    serve(encode)
