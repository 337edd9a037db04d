"""Causal language models and LoRA, against transformers and PEFT, with and without their optimizations."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

from helpers import chats, files
from helpers.language_models import FAMILIES, save_model
from helpers.program import DEVICE, plugin_folders, run, table
from helpers.warm_python import warm_python
from sluice.pretrained.libraries import import_library

pytestmark = pytest.mark.uninstrumented

RATE = 0.1
LORA = {"rank": 3, "alpha": 5}
SYSTEM = {"role": "system", "content": "Its food is soup and its area is river."}
FUSING = ["sequence_packing", "chunked_loss", "fused_lora", "fused_rms_norm", "fused_rotary", "fused_gate"]
# Chunks of some 20 rows.
ALL = [*(name for name in FUSING if name != "chunked_loss"), {"plugin": "chunked_loss", "max_mb": 0.03}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    import_library("transformers")
    with warm_python(tmp_path_factory.mktemp("python")):
        yield tmp_path_factory.mktemp("language")


@pytest.fixture(scope="module")
def talks(folder):
    """Of unlike lengths. Most share a system prompt, two are the same, and one is the beginning of another."""
    made = [chat["messages"] for chat in chats.make_chats(9)]
    rows = [[SYSTEM, *made[0]], made[1], [SYSTEM, *made[0], *made[2]], [SYSTEM, *made[3]], [SYSTEM, *made[4]]]
    rows += [[SYSTEM, *made[4]], chats.turns("food?", "soup"), [SYSTEM, *made[5], *made[6]]]
    chats.write_lines(folder / "chats.jsonl", [{"messages": row} for row in rows])
    chats.write_tokenizer(folder / "tokenizer", chats.MARKED_TEMPLATE)
    return rows


@pytest.fixture(scope="module")
def batch(folder, talks):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder / "tokenizer")
    given = tokenizer.apply_chat_template(talks, padding=True, return_tensors="pt", return_assistant_tokens_mask=True)
    return {**given, "labels": given["input_ids"].masked_fill(given.pop("assistant_masks") == 0, -100)}


def model_of(folder, family):
    if not (folder / family).exists():
        shutil.copytree(folder / "tokenizer", save_model(family, folder / family), dirs_exist_ok=True)
    return folder / family


@pytest.fixture
def tuning(job, folder, talks):
    def make(family, lora, data=None, **changes):
        model = {"plugin": "pretrained", "name": str(model_of(folder, family)), "lora": lora}
        train = {"plugin": "chat", "path": str(folder / "chats.jsonl"), "tokenizer": str(folder / "tokenizer")}
        data = {"train": train, "batch_size": 8, "shuffle": False} | (data or {})
        usual = {"epochs": 1, "optimizer": {"name": "sgd", "lr": RATE}, "signals": ["loss", "tokens"]}
        return job(model=model, data=data, **usual | changes)

    return make


def in_library(folder, family, lora):
    """With adapters that are not zero, which it also saves for a run to start from."""
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    path = model_of(folder, family)
    module = AutoModelForCausalLM.from_pretrained(path, dtype=torch.float32, attn_implementation="eager")
    if lora is None:
        return module, {}
    torch.manual_seed(1)
    settings = {"r": lora["rank"], "lora_alpha": lora["alpha"], "target_modules": lora.get("targets", "all-linear")}
    module = get_peft_model(module, LoraConfig(**settings, init_lora_weights=False, fan_in_fan_out=family == "gpt2"))
    module.save_pretrained(folder / "start")
    return module, {"weights": str(folder / "start/adapter_model.safetensors")}


def step_in_library(module, batch):
    """Its outputs, and the gradients by the names that a run's weights have, each with its parameter."""
    outputs = module(**{key: batch[key] for key in ("input_ids", "attention_mask", "labels")})
    outputs.loss.backward()
    trained = {name.replace(".default", ""): own for name, own in module.named_parameters() if own.requires_grad}
    return outputs, trained


def gradient_error(job, trained):
    """The largest among the parameters, relative to each one's norm, or to a tenth of the typical one."""
    weights = load_file(job.out / "weights.safetensors")
    floor = 0.1 * np.median([own.grad.norm() for own in trained.values()])
    errors = {name: ((own - weights[name]) / RATE - own.grad).norm().item() for name, own in trained.items()}
    return max(error / max(trained[name].grad.norm().item(), floor) for name, error in errors.items())


def assert_steps_as(job, batch, outputs, trained):
    labels = batch["labels"][:, 1:]
    logs = outputs.logits.detach()[:, :-1][labels >= 0].log_softmax(1)
    rows = job.rows("instances").astype({"sample": int}).sort_values(["sample", "instance"])
    np.testing.assert_allclose(rows.loss, functional.nll_loss(logs, labels[labels >= 0], reduction="none"), 1e-3, 1e-3)
    np.testing.assert_array_equal(rows.prediction, logs.argmax(1))
    np.testing.assert_allclose(rows.entropy, -(logs * logs.exp()).sum(1), 2e-3, 1e-3)
    np.testing.assert_allclose(job.summary["train"]["loss"], outputs.loss.item(), 1e-5)
    assert gradient_error(job, trained) < 2e-3


@pytest.mark.parametrize(
    ("family", "lora"),
    [
        *((family, LORA) for family in FAMILIES if family != "qwen2"),
        ("qwen2", LORA | {"targets": ["q_proj", "v_proj"]}),
        *((family, None) for family in ("llama", "gemma3_text", "gpt2")),
    ],
)
def test_losses_and_gradients_are_the_librarys_with_and_without_the_optimizations(tuning, folder, batch, family, lora):
    module, start = in_library(folder, family, lora)
    expected = step_in_library(module, batch)
    assert_steps_as(tuning(family, lora, **start).train(), batch, *expected)
    fast = tuning(family, lora, optimizations=ALL, threads=2, **start).train()
    assert_steps_as(fast, batch, *expected)
    idle = {"fused_rms_norm", "fused_rotary", "fused_gate"} if family == "gpt2" else set()
    for name in set(FUSING) - idle - (set() if lora else {"fused_lora"}):
        assert fast.calls(name)[0] > 0, name
        assert fast.calls(name)[1] == {}, name


@pytest.mark.parametrize("lora", [LORA, None])
def test_each_instruction_set_and_device_gives_that_gradient(tuning, folder, batch, lora):
    module, start = in_library(folder, "gemma3_text", lora)
    expected = step_in_library(module, batch)
    for kernels in ("baseline", "avx2"):
        job = tuning("gemma3_text", lora, optimizations=ALL, **start).train(env={"SLUICE_KERNELS": kernels})
        assert_steps_as(job, batch, *expected)
    elsewhere = tuning(
        "gemma3_text", lora, optimizations=ALL, device=DEVICE, plugin_path=plugin_folders("simulated_device"), **start
    ).train()
    assert_steps_as(elsewhere, batch, *expected)
    assert elsewhere.calls("sequence_packing") == elsewhere.calls("chunked_loss") == (1, {})


@pytest.mark.parametrize("lora", [LORA, None])
def test_in_bfloat16_the_gradient_is_as_near_as_under_autocast(tuning, folder, batch, lora):
    module, start = in_library(folder, "llama", lora)
    _, trained = step_in_library(module, batch)
    with torch.autocast("cpu"):
        outputs = module(**{key: batch[key] for key in ("input_ids", "attention_mask", "labels")})
    rounded = torch.autograd.grad(outputs.loss, list(trained.values()))
    bound = max((theirs - own.grad).norm() / own.grad.norm() for theirs, own in zip(rounded, trained.values()))
    narrow = {"plugin": "mixed_precision", "emulate": True, "min_work": 0}
    job = tuning("llama", lora, optimizations=[*ALL, "fast_linear", narrow], **start).train()
    assert 1e-3 < gradient_error(job, trained) < 1.25 * bound


def test_a_step_is_the_mean_over_the_tokens_of_all_its_batches_and_ranks(tuning, folder, batch):
    module, start = in_library(folder, "llama", LORA)
    expected = step_in_library(module, batch)
    # The second rank is left without a second batch.
    job = tuning("llama", LORA, {"batch_size": 3}, accumulate=2, optimizations=ALL, **start).train("--ranks", 2)
    assert_steps_as(job, batch, *expected)


@pytest.mark.parametrize(("lora", "ranks"), [(LORA, 2), (None, 1)])
def test_a_batch_beyond_the_budget_runs_in_parts_that_backward_computes_again(tuning, folder, batch, lora, ranks):
    module, start = in_library(folder, "llama", lora)
    tight = ["all", {"plugin": "sequence_packing", "max_mb": 0.4}]
    job = tuning("llama", lora, {"batch_size": 8 // ranks}, optimizations=tight, **start).train("--ranks", ranks)
    assert_steps_as(job, batch, *step_in_library(module, batch))
    assert job.calls("chunked_loss")[0] >= 3 * job.calls("sequence_packing")[0] == 3


def test_the_fusions_hide_no_layer_from_sample_gradient(tuning, folder):
    start = in_library(folder, "llama", LORA)[1] | {"signals": ["sample_gradient"]}
    plain, fast = (tuning("llama", LORA, optimizations=own, **start).train().rows() for own in ([], ALL))
    assert plain.gradient_norm.min() > 0
    np.testing.assert_allclose(fast.gradient_norm, plain.gradient_norm, 1e-3)


def test_a_model_whose_attention_cannot_be_packed_is_padded(tuning, folder, batch):
    module, start = in_library(folder, "gemma2", LORA)
    job = tuning("gemma2", LORA, optimizations=ALL, **start).train()
    assert_steps_as(job, batch, *step_in_library(module, batch))
    assert (job.calls("sequence_packing")[0], job.calls("chunked_loss")[0]) == (0, 1)


def test_adapters_with_dropout_learn_alike_when_fused_and_resume_exactly(tuning, folder):
    lora = LORA | {"dropout": 0.3}
    start = in_library(folder, "mistral", LORA)[1] | {"epochs": 2, "data": {"batch_size": 3}}
    plain = tuning("mistral", lora, **start).train()
    tuning("mistral", lora, optimizations=["fused_lora"], **start).train().assert_close_to(plain)

    whole = tuning("mistral", lora, optimizations=["all"], **start).train()
    parts = tuning("mistral", lora, optimizations=["all"], **start).train("--set", "max_steps=4")
    parts.train("--resume", "--set", "max_steps=null").assert_same_as(whole)


def test_the_result_is_an_adapter_that_peft_loads_and_generates_with(tuning, folder, batch, tmp_path):
    from peft import AutoPeftModelForCausalLM
    from transformers import AutoTokenizer

    job = tuning("llama", LORA, epochs=3, optimizations=["all"], optimizer={"name": "adamw", "lr": 0.02})
    config = json.loads(job.config.read_text())
    config["data"] |= {"val": config["data"]["train"], "allow_overlap": True}
    job.config.write_text(json.dumps(config))
    job.train()
    for file in [job.out / "weights.safetensors", *(job.out / "checkpoints").glob("*.safetensors")]:
        assert all("lora_" in name for name, values in load_file(file).items() if values.dim() == 2)
    run("export", job.out, "--model", tmp_path / "adapter")
    for file in (job.out / "adapter").iterdir():
        assert file.read_bytes() == (tmp_path / "adapter" / file.name).read_bytes()
    assert "already there" in run("export", job.out, "--model", tmp_path / "adapter", status=2).stderr

    module = AutoPeftModelForCausalLM.from_pretrained(tmp_path / "adapter", dtype=torch.float32)
    given = {key: batch[key] for key in ("input_ids", "attention_mask", "labels")}
    np.testing.assert_allclose(job.summary["val"]["loss"], module(**given).loss.item(), 1e-4)
    with module.disable_adapter():
        assert module(**given).loss > job.summary["val"]["loss"] + 0.2
    prompt = AutoTokenizer.from_pretrained(tmp_path / "adapter")("Its food is", return_tensors="pt")
    assert module.generate(**prompt, min_new_tokens=3, max_new_tokens=3).shape[1] == prompt.input_ids.shape[1] + 3


def test_without_adapters_export_writes_a_model_for_transformers(tuning, folder, tmp_path):
    from transformers import AutoModelForCausalLM

    job = tuning("llama", None).train()
    assert not (job.out / "adapter").exists()
    run("export", job.out, "--model", tmp_path / "tuned")
    loaded = AutoModelForCausalLM.from_pretrained(tmp_path / "tuned").state_dict()
    torch.testing.assert_close(loaded, load_file(job.out / "weights.safetensors"), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("lora", "message"),
    [
        ({"r": 8}, 'lora.r: unknown key; did you mean "rank"?'),
        ({"rank": 0}, "lora.rank: expected a whole number"),
        ({"targets": ["query"]}, '"query" names no layer that can take an adapter; choose from q_proj, k_proj'),
    ],
)
def test_wrong_settings_of_lora_are_named(tuning, lora, message):
    assert message in tuning("llama", lora).refusal()


def save_bert(path):
    from transformers import BertConfig, BertForMaskedLM

    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
    dropouts = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    BertForMaskedLM(BertConfig(vocab_size=400, initializer_range=0.3, **sizes, **dropouts)).save_pretrained(path)


def test_a_model_that_sees_ahead_is_refused_for_chats(tuning, folder):
    save_bert(folder / "bert")
    assert "sees the tokens that it is to predict" in tuning("bert", None).refusal()


def assert_adapter_predicts_as(job, base, inputs):
    from peft import PeftModel

    weights = load_file(job.out / "weights.safetensors")
    assert all(values.any() for name, values in weights.items() if "lora_B" in name)
    outputs = PeftModel.from_pretrained(base, job.out / "adapter").eval()(**inputs)
    predicted = table("predict", job.out, "--probabilities").filter(regex="^probability.")
    np.testing.assert_allclose(predicted, getattr(outputs, "logits", outputs).detach().softmax(1), atol=1e-4)


def test_a_text_classifiers_adapter_holds_its_head(job, folder, talks):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    save_bert(shutil.copytree(folder / "tokenizer", folder / "encoder"))
    texts = [talk[-1]["content"] for talk in talks]
    pd.DataFrame({"text": texts, "label": list("abcabbca")}).to_csv(folder / "texts.csv", index=False)
    model = {"plugin": "pretrained", "name": str(folder / "encoder"), "lora": True}
    data = {"train": {"plugin": "text", "path": str(folder / "texts.csv")}}
    tuned = job(model=model, data=data, optimizer={"lr": 0.01}, optimizations=["all"]).train()
    assert tuned.calls("fused_lora")[0] > 0
    base = AutoModelForSequenceClassification.from_pretrained(folder / "encoder", num_labels=3)
    inputs = AutoTokenizer.from_pretrained(folder / "encoder")(texts, padding=True, return_tensors="pt")
    assert_adapter_predicts_as(tuned, base, inputs)


def test_a_convolutional_network_gets_adapters_on_its_convolutions(job, folder, random):
    import timm
    from timm.models._hub import save_for_hf

    save_for_hf(timm.create_model("test_resnet", zero_init_last=False), folder / "resnet", safe_serialization=True)
    pictures = [files.photo(random, 32, 32) for _ in range(6)]
    for number, picture in enumerate(pictures):
        files.save(picture, folder / "photos" / "aaabbb"[number] / f"{number}.png")
    model = {"plugin": "pretrained", "name": str(folder / "resnet"), "lora": LORA}
    photos = {"plugin": "image_folder", "path": str(folder / "photos"), "size": [32, 32]}
    data = {"train": photos, "transforms": [{"plugin": "normalize", "mean": [0], "std": [1]}]}
    tuned = job(model=model, data=data, epochs=3, optimizer={"lr": 0.01}).train()
    base = timm.create_model(f"local-dir:{folder / 'resnet'}", pretrained=True, num_classes=2)
    images = torch.tensor(np.stack([np.asarray(picture) for picture in pictures])).permute(0, 3, 1, 2) / 255
    assert_adapter_predicts_as(tuned, base, {"x": images})
