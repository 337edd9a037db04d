"""The Recorder inside Lightning's and Hugging Face's own trainers."""

import random

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

import sluice

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def samples_by_epoch(run, split="train"):
    return run.samples(split).groupby("epoch")["sample"].agg(sorted).tolist()


def test_lightning_records_training_and_validation_and_goes_on_from_a_checkpoint(tmp_path):
    import lightning

    from sluice.lightning import Record

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 2)

        def training_step(self, batch, _):
            _, inputs, labels = batch
            logits = self.layer(inputs)
            return {"loss": torch.nn.functional.cross_entropy(logits, labels), "logits": logits.detach()}

        validation_step = training_step

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    def fit(epochs, checkpoint=None):
        callbacks = [Record(tmp_path / "run", ["a", "b"], data, val=val)]
        trainer = lightning.Trainer(
            max_epochs=epochs,
            callbacks=callbacks,
            default_root_dir=tmp_path,
            logger=False,
            enable_progress_bar=False,
            accelerator="cpu",
        )
        trainer.fit(
            module,
            DataLoader(sluice.Indexed(data), 8, shuffle=True),
            DataLoader(sluice.Indexed(val), 8),
            ckpt_path=checkpoint,
        )
        return trainer.checkpoint_callback.best_model_path

    data, val = (TensorDataset(torch.randn(count, 4), torch.arange(count) % 2) for count in (20, 9))
    module = Module()
    fit(3, fit(2))
    done = sluice.Run(tmp_path / "run")
    assert (samples_by_epoch(done), samples_by_epoch(done, "val")) == ([[*range(20)]] * 3, [[*range(9)]] * 3)
    assert done.metrics().step.tolist() == [*range(9)]
    expected = torch.nn.functional.cross_entropy(module.layer(val.tensors[0]), val.tensors[1]).item()
    assert done.summary["val"]["loss"] == pytest.approx(expected, rel=1e-5)


def test_lightning_finds_the_labels_among_other_parts_or_asks_for_them(tmp_path):
    import lightning

    from sluice.lightning import Record

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 3)

        def training_step(self, batch, _):
            if isinstance(batch, dict):
                batch = [batch.pop(key) for key in ("index", "x", "label")]
            logits = self.layer(batch[1])
            return {"loss": torch.nn.functional.cross_entropy(logits, batch[2]), "logits": logits}

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    def recorded_labels(name, item):
        quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        trainer = lightning.Trainer(max_epochs=1, callbacks=[Record(tmp_path / name, 3)], accelerator="cpu", **quiet)
        trainer.fit(Module(), DataLoader(sluice.Indexed([item(torch.ones(4), i % 3) for i in range(6)]), 4))
        return sluice.read(tmp_path / name).label.tolist()

    assert recorded_labels("more", lambda x, y: (x, y, "file.png", torch.zeros(2))) == [0, 1, 2] * 2
    assert recorded_labels("popped", lambda x, y: {"x": x, "label": y}) == [0, 1, 2] * 2
    with pytest.raises(sluice.InputError, match='have training_step return "labels" too'):
        recorded_labels("site", lambda x, y: (x, y, 1))


class Noisy(list):
    """It draws from every global generator."""

    def __getitem__(self, index):
        noise = [random.randrange(9), np.random.randint(9), torch.randint(9, ()).item()]
        return {"input_ids": noise, "text": f"text {index}", "labels": super().__getitem__(index)}


def small_trainer(folder, labels, kind=None, config=None, val=None, **settings):
    import transformers

    transformers.set_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model = transformers.BertForSequenceClassification(transformers.BertConfig(vocab_size=9, **sizes, **config or {}))
    usual = {"num_train_epochs": 2, "per_device_train_batch_size": 4, "report_to": [], "disable_tqdm": True}
    arguments = transformers.TrainingArguments(folder, use_cpu=True, **usual | settings)
    return (kind or transformers.Trainer)(model, arguments, train_dataset=Noisy(labels), eval_dataset=val)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_recorded_trainer_is_the_same_to_its_steps_callbacks_files_and_generators(tmp_path, monkeypatch, workers):
    import transformers

    from sluice.huggingface import record

    class Own(transformers.Trainer):
        def training_step(self, model, inputs, *more):
            self.seen.append(list(inputs))
            return super().training_step(model, inputs, *more)

        def compute_loss(self, model, inputs, return_outputs=False, **more):
            self.seen.append(return_outputs)
            return super().compute_loss(model, inputs, return_outputs, **more)

    class Curious(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **others):
            control.should_epoch_stop = state.global_step == 1

        def on_epoch_end(self, args, state, control, train_dataloader, **others):
            self.trainer.seen.append((type(train_dataloader.dataset), type(self.trainer.data_collator)))
            self.trainer.evaluate()
            self.trainer.evaluate(self.trainer.train_dataset, metric_key_prefix="train")
            control.should_evaluate = True

    def outcome(name):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        loading = {"dataloader_num_workers": workers, "dataloader_persistent_workers": workers > 0}
        val = {"near": Noisy([1, 0, 1]), "far": Noisy([0] * 5)}
        trainer = small_trainer(
            "out", [0, 1] * 8, Own, val=val, gradient_accumulation_steps=2, save_strategy="epoch", **loading
        )
        trainer.seen, callback = [], Curious()
        callback.trainer = trainer
        trainer.add_callback(callback)
        if name == "recorded":
            record(trainer, tmp_path / "run", keep_mb=0)
        trainer.train()
        last = tmp_path / name / "out/checkpoint-3"
        return (
            {file.name: file.read_bytes() for file in last.iterdir() if file.name != "trainer_state.json"},
            [{key: value for key, value in entry.items() if "loss" in key} for entry in trainer.state.log_history],
            (random.random(), np.random.rand(), torch.rand(()).item()),
            (trainer.seen, [type(own) for own in trainer.callback_handler.callbacks]),
        )

    assert outcome("recorded") == outcome("plain")
    done = sluice.Run(tmp_path / "run")
    assert [len(epoch) for epoch in samples_by_epoch(done)] == [8, 16]
    assert done.samples("val").label.tolist() == [1, 0, 1] * 2


def test_a_trainers_task_and_classes_are_those_of_its_first_pass(tmp_path):
    import transformers

    from sluice.huggingface import record

    class ByParts(transformers.Trainer):
        def compute_loss(self, model, inputs, return_outputs=False, **_):
            logits = model.classifier(model.bert(inputs["input_ids"]).pooler_output)
            loss = torch.nn.functional.cross_entropy(logits, inputs["labels"])
            return (loss, {"logits": logits}) if return_outputs else loss

    def recorded(name, labels, kind=None, **config):
        trainer = small_trainer(tmp_path / "out", labels, kind, save_strategy="no", config={"num_labels": 1} | config)
        if "id2label" in config:
            trainer.model.config.id2label = config["id2label"]
        record(trainer, tmp_path / name, keep_mb=0)
        trainer.train()
        return sluice.Run(tmp_path / name)

    names = list("abcdefghijk")
    assert (
        recorded("names", [0, 10], num_labels=11, id2label={str(i): own for i, own in enumerate(names)}).classes
        == names
    )
    assert len(recorded("sets", [[1.0, 0.0, 1.0]], num_labels=3).samples()) == 2
    assert sorted(set(recorded("values", [0.5, 2.0]).samples().label)) == [0.5, 2.0]
    assert samples_by_epoch(recorded("parts", [0, 1], ByParts, num_labels=2)) == [[0, 1]]


def test_hugging_faces_trainer_trains_as_without_the_hook_and_its_texts_are_shown(tmp_path):
    from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

    from sluice.huggingface import record

    def items(count):
        return [{"input_ids": [2, 3 + i % 2, i], "text": f"text {i}", "label": i % 2} for i in range(count)]

    def make(name):
        torch.manual_seed(0)
        sizes = {
            "vocab_size": 30,
            "hidden_size": 8,
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "intermediate_size": 8,
        }
        model = BertForSequenceClassification(BertConfig(id2label={0: "no", 1: "yes"}, **sizes))
        settings = {
            "per_device_train_batch_size": 8,
            "eval_strategy": "epoch",
            "save_steps": 4,
            "report_to": [],
            "use_cpu": True,
            "disable_tqdm": True,
        }
        return Trainer(
            model,
            TrainingArguments(tmp_path / name, num_train_epochs=2, **settings),
            train_dataset=items(20),
            eval_dataset=items(6),
        )

    plain, recorded, resumed = make("plain"), make("recorded"), make("recorded")
    torch.manual_seed(1)
    plain.train()
    record(recorded, tmp_path / "run")
    with pytest.raises(sluice.InputError, match="already recorded"):
        record(recorded, tmp_path / "other")
    torch.manual_seed(1)
    recorded.train()
    torch.testing.assert_close(recorded.model.state_dict(), plain.model.state_dict(), rtol=0, atol=0)
    done = sluice.Run(tmp_path / "run")
    assert (samples_by_epoch(done), samples_by_epoch(done, "val")) == ([[*range(20)]] * 2, [[*range(6)]] * 2)
    assert done.summary["val"]["loss"] == pytest.approx(recorded.evaluate()["eval_loss"], rel=1e-5)
    assert np.array_equal(recorded.predict(items(4)).predictions, plain.predict(items(4)).predictions)
    assert done.classes == ["no", "yes"]
    assert "text 17" in done.report().path.read_text()

    record(resumed, tmp_path / "run")
    resumed.train(resume_from_checkpoint=str(tmp_path / "recorded/checkpoint-4"))
    assert samples_by_epoch(done) == [[*range(20)]] * 2
    assert done.metrics().step.tolist() == [*range(6)]
