"""The Recorder inside Lightning's and Hugging Face's own trainers."""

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
