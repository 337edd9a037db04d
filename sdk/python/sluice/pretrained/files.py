"""Finds a model's files: in its folder, in Hugging Face's cache, or on the hub. Only data is fetched, never code."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sluice.child import Refusal, first_line, info, require

WANTED = ["*.json", "*.txt", "*.jinja", "*.model", "*.codes", "model.safetensors", "model-*.safetensors"]
NAMES = 'give a name such as "timm/resnet18.a1_in1k" or "distilbert/distilbert-base-uncased", or a folder\'s path'


def explain_failure(error: BaseException) -> str | None:
    from huggingface_hub import constants, errors

    answer = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
    status = answer.response.status_code if isinstance(answer, errors.HfHubHTTPError) else None
    if isinstance(error, errors.HFValidationError):
        return f"is neither a folder nor a model's name; {NAMES}"
    if isinstance(answer, errors.GatedRepoError):
        return 'is gated; accept its terms on its page at Hugging Face, and run "hf auth login"'
    if isinstance(answer, errors.RevisionNotFoundError):
        return 'has no such "revision" on Hugging Face; name one of its commits, branches or tags'
    if status in (401, 403, 404):
        return f'is not a folder, and Hugging Face has no such model that you may read; {NAMES}. For a private one, run "hf auth login"'  # noqa: E501
    if constants.HF_HUB_OFFLINE:
        return (
            "has not been downloaded, and HF_HUB_OFFLINE is set; unset it for one run, or give a folder with its files"
        )
    if isinstance(error, OSError) and error.errno is not None:
        return None  # the disk's doing
    return (
        f"cannot be downloaded from {constants.ENDPOINT} ({first_line(error.__cause__ or error)}); connect to the "
        "network for one run, or give a folder with its files"
    )


@contextmanager
def failures_explained(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if explanation := explain_failure(error):
            raise Refusal(f"{name}: {explanation}") from error
        raise


def download(name: str, revision: str | None) -> Path:
    require("huggingface_hub")
    from huggingface_hub import errors, snapshot_download

    def snapshot(*, local: bool) -> Path:
        return Path(
            snapshot_download(
                name, revision=revision, allow_patterns=WANTED, ignore_patterns="*/*", local_files_only=local
            )
        )

    if revision is not None:
        with suppress(errors.LocalEntryNotFoundError):
            return snapshot(local=True)
    info(f"fetching {name}")
    with failures_explained(name):
        return snapshot(local=False)


def find_files(name: str, revision: str | None) -> tuple[Path, str | None]:
    """The folder with the model's files, and the revision that a name stands for."""
    is_folder = Path(name).is_absolute()
    folder = Path(name) if is_folder else download(name, revision)
    if not (folder / "config.json").is_file():
        raise Refusal(f"{name}: has no config.json; give a model that save_pretrained() or timm's save_for_hf() wrote")
    if not any((folder / file).is_file() for file in ("model.safetensors", "model.safetensors.index.json")):
        raise Refusal(
            f"{name}: has no model.safetensors, and Sluice opens no pickled weights, since those can run code; if you "
            "trust them, load the model in Python, save it as safetensors, and give that folder"
        )
    return folder, revision if is_folder else folder.name


def find_nested_file(name: str, revision: str | None, file: str) -> Path:
    """One from a subfolder. `download` leaves those out, since they often hold the weights again."""
    if Path(name).is_absolute():
        return Path(name) / file
    from huggingface_hub import hf_hub_download

    with failures_explained(name):
        return Path(hf_hub_download(name, file, revision=revision))


def read_config(name: str, folder: Path) -> dict[str, Any]:
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except ValueError as error:
        raise Refusal(f"{name}: its config.json is not JSON ({error}); save the model again") from error
    if not isinstance(config, dict) or not config.keys() & {"model_type", "architecture"}:
        raise Refusal(f"{name}: its config.json is that of neither transformers nor timm; choose another model")
    return config
