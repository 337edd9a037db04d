"""Chats from a loop of one's own, from the Trainer, and from SFTTrainer."""

import json

import numpy as np
import pytest
import torch

import sluice
from helpers import chats
from helpers.program import run, table
from sluice.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = [{"prompt": chat["messages"][:1], "completion": chat["messages"][1:]} for chat in chats.make_chats(12)]


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    return str(chats.write_model(tmp_path_factory.mktemp("chats") / "model"))


@pytest.fixture(scope="module")
def tokenizer(model_folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(model_folder)


@pytest.fixture(scope="module")
def items(tokenizer):
    def encode(row):
        prompt = tokenizer.apply_chat_template(row["prompt"], add_generation_prompt=True)["input_ids"]
        tokens = tokenizer.apply_chat_template(row["prompt"] + row["completion"])["input_ids"]
        return {"input_ids": tokens, "labels": [-100] * len(prompt) + tokens[len(prompt) :]}

    return [encode(row) for row in ROWS]


def fresh_model(folder):
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(folder)


def assert_rows_are_the_models(out, folder, items, split="train"):
    """Each chat goes through the model alone. Returns the share of the tokens whose expected one is known."""
    model, rows = fresh_model(folder), sluice.read(out, "instances", split)
    assert sorted(set(rows["sample"])) == list(range(len(items)))
    for sample, own in rows.groupby("sample"):
        labels = np.array(items[sample]["labels"])
        places = np.flatnonzero(labels >= 0)
        logs = model(torch.tensor([items[sample]["input_ids"]])).logits[0].log_softmax(1).detach().numpy()[places - 1]
        assert (own.instance.tolist(), own.label.tolist()) == (places.tolist(), labels[places].tolist())
        np.testing.assert_allclose(own.loss, -logs[range(len(places)), labels[places]], atol=1e-4)
        np.testing.assert_allclose(own.entropy, -(np.exp(logs) * logs).sum(1), atol=1e-4)
        is_known = own.prediction.notna().to_numpy()
        assert own.prediction[is_known].tolist() == logs.argmax(1)[is_known].tolist()
    return rows.prediction.notna().mean()


def test_a_loop_gives_logits_or_each_tokens_loss_padded_on_either_side(tmp_path, model_folder, tokenizer, items):
    from transformers import AutoTokenizer, DataCollatorForSeq2Seq

    model = fresh_model(model_folder)
    batch = DataCollatorForSeq2Seq(AutoTokenizer.from_pretrained(model_folder, padding_side="left"))(items)
    logits = model(batch["input_ids"], batch["attention_mask"]).logits
    losses = torch.nn.functional.cross_entropy(logits[:, :-1].mT, batch["labels"][:, 1:], reduction="none")
    with sluice.Recorder(tmp_path / "run", tokenizer, items, val=items, task="chat") as recorder:
        recorder.log(range(12), logits, batch, epoch=0)
        recorder.log(range(12), {"token_loss": losses}, batch, epoch=0, split="val")
        with pytest.raises(InputError, match="give them and the labels unshifted"):
            recorder.log(range(12), logits[:, 1:], batch, epoch=0)
        with pytest.raises(InputError, match="3 indices, for 12 rows"):
            recorder.log(range(3), logits, batch, epoch=0)
    assert assert_rows_are_the_models(tmp_path / "run", model_folder, items) == 1
    loss = (losses.sum() / (batch["labels"] >= 0).sum()).item()
    figures = json.loads((tmp_path / "run/summary.json").read_text())["val"]
    assert figures == pytest.approx({"loss": loss, "perplexity": np.exp(loss)}, rel=1e-4)
    assert table("suspects", tmp_path / "run", "--split", "val").score.notna().all()
    run("report", tmp_path / "run")
    assert '"has_prompt":true' in (tmp_path / "run/report.html").read_text()


def settings(tmp_path, rate):
    quiet = {"report_to": [], "save_strategy": "no", "disable_tqdm": True, "use_cpu": True}
    return quiet | {
        "output_dir": str(tmp_path / "trainer"),
        "num_train_epochs": 1,
        "per_device_train_batch_size": 2,
        "gradient_accumulation_steps": 2,
        "eval_strategy": "epoch",
        "learning_rate": rate,
    }


@pytest.mark.parametrize("is_flat", [False, True])
def test_the_trainer_is_recorded_with_padding_and_without(tmp_path, model_folder, tokenizer, items, is_flat):
    from transformers import DataCollatorForSeq2Seq, DataCollatorWithFlattening, Trainer, TrainingArguments

    from sluice.huggingface import record

    collator = DataCollatorWithFlattening() if is_flat else DataCollatorForSeq2Seq(tokenizer)
    model = fresh_model(model_folder)
    model.config.use_cache = False  # only then does it keep flattened chats apart
    trainer = Trainer(model, TrainingArguments(**settings(tmp_path, 0)), collator, items, items[:5], tokenizer)
    record(trainer, tmp_path / "run")
    trainer.train()
    assert assert_rows_are_the_models(tmp_path / "run", model_folder, items) == 1
    assert assert_rows_are_the_models(tmp_path / "run", model_folder, items[:5], "val") == 1


def sft_trainer(tmp_path, model_folder, rate, **options):
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    rows = Dataset.from_list(ROWS)
    config = SFTConfig(**settings(tmp_path, rate), bf16=False, max_length=100, **options)
    return SFTTrainer(fresh_model(model_folder), config, train_dataset=rows, eval_dataset=rows), rows


@pytest.mark.parametrize("options", [{}, {"packing": True}, {"shuffle_dataset": True}], ids=str)
def test_sft_trainers_chats_keep_the_numbers_of_the_users_rows(tmp_path, model_folder, items, options):
    from sluice.huggingface import record

    trainer, rows = sft_trainer(tmp_path, model_folder, 0, **options)
    assert (len(trainer.train_dataset) < len(rows)) == ("packing" in options)
    record(trainer, tmp_path / "run", **({"dataset": rows, "val": rows} if options else {}))
    trainer.train()
    for split in ("train", "val"):
        assert assert_rows_are_the_models(tmp_path / "run", model_folder, items, split) > 0.05


def test_recording_does_not_change_the_training(tmp_path, model_folder):
    from sluice.huggingface import record

    weights = []
    for is_recorded in (False, True):
        trainer, _ = sft_trainer(tmp_path, model_folder, 0.01, packing=True)
        if is_recorded:
            record(trainer, tmp_path / "run")
        trainer.train()
        weights.append(torch.nn.utils.parameters_to_vector(trainer.model.parameters()))
    assert torch.equal(*weights)
    assert sorted(sluice.read(tmp_path / "run")["sample"]) == list(range(len(ROWS)))
