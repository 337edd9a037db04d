"""Named inputs of varying length through sluice.export, the pytorch plugin and the optimizations."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

import sluice
from helpers import captions
from helpers.captions import SGD, batch_of
from helpers.eager import assert_losses_follow_pytorch
from helpers.program import table


class Captions(nn.Module):
    """It averages over the padding too, so it shows a batch that is padded further than its longest sample."""

    def __init__(self, dropout=0.2, positions=16, norm=nn.BatchNorm2d):
        super().__init__()
        self.eye = nn.Sequential(nn.Conv2d(3, 8, 3), norm(8), nn.Tanh())
        self.words = nn.Embedding(12, 8)
        self.positions = nn.Parameter(torch.randn(positions, 8))
        self.attention = nn.TransformerEncoderLayer(8, 2, 16, dropout, "gelu", batch_first=True)
        self.head = nn.Linear(8, 3)

    def forward(self, picture, tokens, mask):
        words = self.words(tokens) + self.positions[: tokens.shape[1]]
        read = self.attention(words, src_key_padding_mask=mask == 0)
        return self.head(read.mean(1) + self.eye(picture).mean((2, 3)))


class WithOwnLoss(Captions):
    def forward(self, targets, **inputs):
        logits = super().forward(**inputs)
        return {"logits": logits, "loss": functional.multi_margin_loss(logits, targets, reduction="none")}


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    torch.manual_seed(1)
    module, path = Captions(), tmp_path_factory.mktemp("usual") / "model.zip"
    sluice.export(module, batch_of([2, 3]), path)
    return module.state_dict(), path


@pytest.fixture
def captioned(job):
    def make(path, dataset=None, batch_size=4, **changes):
        return job(**captions.settings(path, dataset, batch_size), **changes)

    return make


def assert_follows_pytorch(job, module, losses_of):
    assert_losses_follow_pytorch(job.rows(), module, losses_of, SGD["lr"])
    torch.testing.assert_close(load_file(job.out / "weights.safetensors"), module.state_dict(), atol=1e-5, rtol=1e-4)


def restored(state):
    module = Captions()
    module.load_state_dict(state)
    return module


def cross_entropy(module, indices, varies=True):
    return functional.cross_entropy(module(**batch_of(indices, varies)), torch.tensor(indices) % 3, reduction="none")


@pytest.mark.parametrize("batch_size", [4, 1])  # a batch of one has a length of 1 too
def test_each_batch_trains_at_its_own_length_as_in_pytorch(usual, captioned, batch_size):
    module = restored(usual[0])
    job = captioned(usual[1], batch_size=batch_size, epochs=1).train()
    assert_follows_pytorch(job, module, lambda indices: cross_entropy(module, indices))
    module.eval()
    batches = torch.arange(21).split(batch_size)
    expected = torch.cat([cross_entropy(module, indices.tolist()) for indices in batches])
    np.testing.assert_allclose(table("predict", "--trust", job.out).loss, expected.detach(), rtol=1e-4, atol=1e-5)


def test_several_labels_get_binary_cross_entropy(usual, captioned):
    module = restored(usual[0])

    def losses_of(indices):
        flags = (torch.tensor(indices)[:, None] % torch.tensor([2, 3, 4]) == 0).float()
        return functional.binary_cross_entropy_with_logits(module(**batch_of(indices)), flags, reduction="none").mean(1)

    job = captioned(usual[1], {"multi_label": True})
    assert "of which a sample may have several" in job.refusal("--set", "model.loss=cross_entropy")
    assert_follows_pytorch(job.train(), module, losses_of)


def test_a_module_with_its_own_loss_gets_the_targets_by_name(captioned, tmp_path):
    module = WithOwnLoss(norm=nn.Identity)
    sluice.export(module, {"targets": torch.tensor([2, 0])} | batch_of([2, 3]), tmp_path / "model.zip")
    job = captioned(tmp_path / "model.zip").train()
    assert_follows_pytorch(job, module, lambda indices: module(torch.tensor(indices) % 3, **batch_of(indices))["loss"])


@pytest.mark.parametrize("varies", [False, True])
def test_a_rewritten_graph_reads_each_batchs_own_inputs(usual, captioned, varies):
    module = restored(usual[0])
    job = captioned(usual[1], {"varies": varies}, optimizations=["fused_batch_norm"]).train()
    assert_follows_pytorch(job, module, lambda indices: cross_entropy(module, indices, varies))
    assert job.summary["optimization_calls"]["fused_batch_norm"]["reasons"] == {}


def test_a_run_with_every_optimization_resumes_exactly(usual, captioned):
    whole, parts = (captioned(usual[1], optimizations="all") for _ in range(2))
    parts.train("--set", "max_steps=3").train("--resume").assert_same_as(whole.train())


def test_the_inputs_reach_a_device_and_two_ranks(captioned, tmp_path):
    module = Captions(dropout=0, norm=nn.Identity)
    module.attention.register_forward_hook(  # so that a rank's own padding changes nothing
        lambda _layer, _args, named, read: (read * ~named["src_key_padding_mask"][..., None]).sum(1, keepdim=True),
        with_kwargs=True,
    )
    sluice.export(module, batch_of([2, 3]), tmp_path / "model.zip")
    plain = captioned(tmp_path / "model.zip").train().weights
    moving = ["prefetch", "non_blocking_copy", "uint8_transfer"]
    on_device = captioned(tmp_path / "model.zip", device="simulated", optimizations=moving).train()
    two_ranks = captioned(tmp_path / "model.zip", batch_size=2).train("--ranks", 2)
    assert all(on_device.summary["optimization_calls"][name]["taken"] > 0 for name in moving[1:])
    for job in (on_device, two_ranks):
        for name, values in job.weights.items():
            np.testing.assert_allclose(values, plain[name], atol=1e-5, err_msg=name)


class Words(nn.Embedding):
    def __init__(self, read=lambda words: words.mean(1)):
        super().__init__(12, 3)
        self.read = read

    def forward(self, tokens):
        return self.read(super().forward(tokens))


class Renamed(Words):
    def forward(self, ids):
        return super().forward(ids)


def test_inputs_that_do_not_match_the_data_are_named(usual, captioned, tmp_path):
    tokens, path = batch_of([2, 3])["tokens"], tmp_path / "model.zip"
    flattening = Words(lambda words: words.flatten(1) @ torch.ones(30, 3))
    for module, examples, says in (
        (Renamed(), {"ids": tokens}, 'it needs the input "ids", but the data has [picture, tokens, mask]'),
        (Words(), (tokens,), "one input without a name, but the data has [picture, tokens, mask]"),
        (flattening, {"tokens": tokens}, 'the input "tokens" of one length, but the data\'s varies'),
    ):
        sluice.export(module, examples, path)
        assert says in captioned(path).refusal()
    sluice.export(Words(), {"tokens": tokens}, path)
    assert 'does not take the data\'s input "mask"' in captioned(path).train().log
    assert "several inputs, but the data has one" in captioned(usual[1], {"plugin": "synthetic"}).refusal()
    assert "has a length of 17, but the model takes at most 16" in (
        captioned(usual[1], {"longest": 17, "varies": False}).refusal()
    )
    assert "takes at most 16" in captioned(usual[1], {"longest": 40}).train(status=2).log


@pytest.mark.parametrize(
    ("module", "key", "says"),
    [
        (Words(), "words", "must name forward's arguments"),
        (Words(lambda words: words.sum(1) if words.shape[1] % 2 else words.mean(1)), "tokens", "depends on the length"),
    ],
)
def test_what_a_graph_would_get_wrong_is_refused(tmp_path, module, key, says):
    with pytest.raises(sluice.ExportError, match=says):
        sluice.export(module, {key: batch_of([2, 3])["tokens"]}, tmp_path / "model.zip")
