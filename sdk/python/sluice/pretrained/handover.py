"""The files that make a folder for PEFT or transformers, once the plugin adds a run's weights."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any

from sluice.pretrained.lora import Adapters

# PEFT's names, by the end of the name of transformers' class.
TASK_TYPES = {"ForSequenceClassification": "SEQ_CLS", "ForTokenClassification": "TOKEN_CLS"}


def task_type_of(module: Any) -> str | None:
    usual = "CAUSAL_LM" if getattr(module, "can_generate", bool)() else None
    return next((task for end, task in TASK_TYPES.items() if type(module).__name__.endswith(end)), usual)


def write_library_files(
    target: Path, name: str, revision: str | None, source: Path, module: Any, adapters: Adapters | None
) -> None:
    """`source` has the files of the model `name`."""
    target.mkdir()
    copied = ["preprocessor_config.json"]
    if adapters:
        config = adapters.config(name, None if Path(name).is_absolute() else revision, task_type_of(module))
        (target / "adapter_config.json").write_text(json.dumps(config, indent=2) + "\n")
    else:
        config = json.loads((source / "config.json").read_bytes())
        config.pop("torch_dtype", None)
        (target / "config.json").write_text(json.dumps(config | {"dtype": "float32"}, indent=2) + "\n")
        copied.append("generation_config.json")
    for file in copied:
        if (source / file).is_file():
            shutil.copyfile(source / file, target / file)
    if type(module).__module__.startswith("timm"):
        return
    from sluice.pretrained.from_transformers import tokenizer_in

    if (tokenizer := tokenizer_in(source)) is not None:
        tokenizer.save_pretrained(target)
