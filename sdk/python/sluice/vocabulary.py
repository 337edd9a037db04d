"""The text of each of a tokenizer's tokens, by which a run on chats names its classes."""

from __future__ import annotations

import re
from typing import Any

# Byte-level tokenizers write each byte as a character: a printable one as itself, the others from 256 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + place): byte for place, byte in enumerate(sorted({*range(256)} - {*_PRINTABLE}))
}


def _with_stray_bytes(token: str) -> str:
    """A byte that is only part of a character becomes <0xE2>, as SentencePiece has it. The page joins those."""
    if re.fullmatch("<0x..>", token) or not {*token} <= _BYTES.keys():
        return token
    whole = bytes(_BYTES[character] for character in token).decode(errors="surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda stray: f"<0x{ord(stray[0]) - 0xDC00:02X}>", whole)


def token_texts(tokenizer: Any) -> list[str]:
    """Each is decoded after another, since a decoder drops the space before a first word."""
    tokens = {number: token for token, number in tokenizer.get_vocab().items()}
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    before = next((number for number, token in sorted(tokens.items()) if token.isascii() and token.isalpha()), 0)
    start = len(backend.decode([before], skip_special_tokens=False))
    texts = [""] * (max(tokens) + 1)
    for number, token in tokens.items():
        text = backend.decode([before, number], skip_special_tokens=False)[start:]
        texts[number] = (_with_stray_bytes(token) if "\ufffd" in text else text).replace("\0", "<0x00>")
    return texts
