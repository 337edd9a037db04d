"""length_groups and frozen_cache: the same results from less work, or a reason to stand aside."""

import numpy as np
import pytest
import torch
from torch import nn

import sluice
from helpers import captions, files
from helpers.program import plugin_folders
from helpers.random_transformers import RandomTransformer

GROUPS = {"plugin": "length_groups", "group_cost": 1}
NOT_KEPT = "samples that were not kept yet"


@pytest.fixture
def on_captions(job, tmp_path):
    """Exports a module, and gives what makes its jobs. An epoch has three steps and three batches of validation."""

    def export(module):
        sluice.export(module, captions.batch_of([2, 3]), tmp_path / "model.zip")
        settings = captions.settings(tmp_path / "model.zip", batch_size=7)
        return lambda *optimizations, **changes: job(**settings | changes, optimizations=list(optimizations))

    return export


class Bag(nn.Module):
    """`read(self, words, mask)` gives 4 values for each sample."""

    def __init__(self, read, frozen=False):
        super().__init__()
        torch.manual_seed(0)
        self.read = read
        self.words = nn.Sequential(nn.Embedding(12, 4), nn.Linear(4, 4)).requires_grad_(not frozen)
        self.norm, self.head = nn.BatchNorm1d(4), nn.Linear(4, 3)
        self.adapter = nn.Parameter(torch.zeros(4))
        self.register_buffer("passes", torch.zeros(()))

    def forward(self, tokens, mask, picture):
        return self.head(self.read(self, self.words(tokens), mask[..., None])) * picture.mean((2, 3))


def masked_sum(_module, words, mask):
    return (words * mask).sum(1)


def windows(_module, words, mask):
    """It needs six positions."""
    return nn.functional.conv1d((words * mask).transpose(1, 2), torch.ones(4, 4, 6))[..., 0]


def attend(words, mask):
    return nn.functional.scaled_dot_product_attention(words, words, words, mask)


def spoilt_through_a_view(_module, words, mask):
    masked = words * mask
    masked[..., 0].add_(1)
    return masked.sum(1)


def masked_in_many_ways(module, words, mask):
    is_real = mask != 0
    words = nn.functional.conv1d((words * mask).mT, torch.ones(4, 4, 3) / 9, padding=1).mT
    words = words + attend(words, torch.ones(words.shape[1], words.shape[1], dtype=torch.bool).tril())
    words = words + module.attention(words, words, words, key_padding_mask=~is_real[..., 0])[0]
    shares = (words[..., 0] + (1 - mask[..., 0].float()) * -1e9).softmax(1) * torch.tensor(0.5)
    return torch.einsum("bp,bpw->bw", shares, words) + words.masked_fill(~is_real, -torch.inf).max(1).values


def test_groups_follow_a_mask_through_a_models_own_arithmetic(on_captions):
    module = Bag(masked_in_many_ways)
    module.attention = nn.MultiheadAttention(4, 2, batch_first=True)
    make = on_captions(module)
    grouped = make(GROUPS).train()
    grouped.assert_close_to(make().train())
    assert grouped.calls("length_groups") == (12, {})


@pytest.mark.parametrize("device", ["cpu", "simulated"])
def test_groups_give_the_same_rows_embeddings_and_weights(on_captions, device):
    make = on_captions(Bag(masked_sum))
    settings = {"device": device, "signals": ["loss", "classification", "embedding"]}
    plain, grouped = make(**settings).train(), make(GROUPS, **settings).train()
    grouped.assert_close_to(plain)
    assert grouped.calls("length_groups") == (12, {})
    ours, theirs = (np.stack(done.rows("embeddings").embedding) for done in (grouped, plain))
    np.testing.assert_allclose(ours, theirs, atol=1e-2)


def test_validation_sorts_several_batches_together(on_captions):
    make = on_captions(Bag(masked_sum))
    grouped = make(GROUPS | {"group_cost": 60}).train()  # more than a cut can save in one batch
    grouped.assert_close_to(make().train())
    assert grouped.calls("length_groups") == (6, {"too little padding to pay for a second group": 6})


@pytest.mark.parametrize(
    ("read", "reason"),
    [
        (lambda m, words, mask: m.norm(masked_sum(m, words, mask)), "changes its own state"),
        (lambda m, words, mask: masked_sum(m, words, mask) / m.passes.add_(1), "changes its own state"),
        (lambda _m, words, _mask: words.amax(1), "depend on the padding"),
        (lambda _m, words, mask: (words * mask).amax(1), "depend on the padding"),
        (lambda m, words, mask: masked_sum(m, words, mask) + m.adapter * words.mean(1), "depend on the padding"),
        (lambda m, words, mask: masked_sum(m, words, mask) / words.shape[1], "depend on the padding"),
        (lambda m, words, mask: masked_sum(m, attend(words, mask.mT.float()), mask), "depend on the padding"),
        (windows, "depend on the padding"),
        (lambda m, words, mask: masked_sum(m, words, mask).softmax(0), "on other samples"),
        (lambda m, words, mask: masked_sum(m, words, mask) + torch.arange(words.shape[0])[:, None], "on other samples"),
        (lambda m, words, mask: masked_sum(m, words + torch.rand_like(words), mask), "cannot tell"),
        (spoilt_through_a_view, "cannot tell"),
    ],
)
def test_groups_stand_aside_where_the_model_could_tell(on_captions, read, reason):
    make = on_captions(Bag(read))
    data = {"train": "captioned", "batch_size": 7}
    grouped = make(GROUPS, data=data).train()
    grouped.assert_same_as(make(data=data).train())
    taken, reasons = grouped.calls("length_groups")
    assert taken == 0
    assert [reason in each for each in reasons] == [True]


def test_a_transformer_with_dropout_resumes_exactly_with_every_optimization(on_captions):
    make = on_captions(RandomTransformer(0, dropout=0.2))
    whole, parts = (make("all", GROUPS, epochs=4, threads=2) for _ in range(2))
    parts.train("--set", "max_steps=4").train("--resume").assert_same_as(whole.train())
    assert whole.calls("length_groups") == (24, {})


@pytest.mark.parametrize("more", [[], [GROUPS]])
def test_a_frozen_front_over_tokens_is_kept_and_resumes_exactly(on_captions, more):
    make = on_captions(RandomTransformer(1, frozen=3))
    whole, parts = (make("frozen_cache", *more, epochs=3) for _ in range(2))
    whole.train().assert_close_to(make(epochs=3).train())
    first_epoch = make("frozen_cache", *more, epochs=1).train()
    assert whole.calls("frozen_cache")[1] == first_epoch.calls("frozen_cache")[1]  # it passes on nothing after that
    parts.train("--set", "max_steps=4").train("--resume").assert_same_as(whole)


@pytest.mark.parametrize(
    "read",
    [
        lambda _m, words, _mask: words.mean(1),
        lambda _m, words, _mask: words.amax(1),
        lambda m, words, _mask: (words + m.adapter).tanh().mean(1),  # what trains reads the front's padding
        lambda m, words, mask: (words.transpose(1, 2) * (m.adapter[:, None] + mask.transpose(1, 2))).tanh().sum(2),
    ],
)
def test_a_front_that_depends_on_the_batch_is_not_used(on_captions, read):
    make = on_captions(Bag(read, frozen=True))
    cached = make("frozen_cache").train()
    cached.assert_same_as(make().train())
    assert cached.calls("frozen_cache")[0] == 0


@pytest.mark.parametrize(
    "read",
    [
        lambda m, words, mask: masked_sum(m, words, mask).softmax(0),
        lambda m, words, mask: masked_sum(m, words, mask) * words.shape[0],
        lambda m, words, mask: masked_sum(m, words, mask).flip(0),
        # Zeros in the padding would make a NaN here.
        lambda m, words, mask: masked_sum(m, (x := words * (1 + m.adapter)) / x.norm(dim=2, keepdim=True), mask),
    ],
)
def test_a_front_ends_before_what_reads_other_samples_or_trains(on_captions, read):
    make = on_captions(Bag(read, frozen=True))
    cached = make("frozen_cache").train()
    cached.assert_close_to(make().train())
    assert cached.calls("frozen_cache")[0] > 0


def test_a_front_may_end_between_a_sum_and_its_layer_norm(on_captions):
    module = Bag(lambda m, words, mask: masked_sum(m, m.after(words + words.tanh()), mask), frozen=True)
    module.after = nn.LayerNorm(4, eps=0.01)
    make = on_captions(module)
    cached = make("all").train()
    cached.assert_close_to(make().train())
    assert cached.calls("frozen_cache")[0] > 0


@pytest.fixture
def on_pictures(job, tmp_path, random):
    """Jobs of 4 epochs of 6 steps, for a frozen backbone under a head with dropout."""

    def export(backbone_trains=False):
        torch.manual_seed(0)
        backbone = nn.Sequential(nn.Conv2d(2, 8, 3), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.Flatten())
        module = nn.Sequential(
            backbone.requires_grad_(False).train(backbone_trains), nn.Dropout(0.2), nn.Linear(128, 3)
        )
        inputs = random.normal(size=(24, 2, 6, 6)).astype("float32")
        sluice.export(module, (torch.tensor(inputs[:2]),), tmp_path / "model.zip")
        train = files.hdf5(tmp_path / "data.h5", inputs, np.arange(24) % 3) | {"layout": "channels_first"}

        def make(*optimizations, transforms=(), **changes):
            model = {"plugin": "pytorch", "path": str(tmp_path / "model.zip")}
            data = {"train": train, "batch_size": 4, "transforms": list(transforms)}
            return job(model=model, data=data, optimizer="sgd", epochs=4, optimizations=list(optimizations), **changes)

        return make

    return export


def test_a_backbone_runs_once_for_each_picture(on_pictures):
    make = on_pictures()
    cached = make("frozen_cache", "fast_convolution", "fused_batch_norm").train()
    cached.assert_close_to(make().train())
    assert cached.calls("frozen_cache") == (18, {NOT_KEPT: 6})
    assert cached.calls("fast_convolution") == (6, {})


def test_kept_values_reach_a_device(on_pictures):
    make = on_pictures()
    cached = make("frozen_cache", device="simulated", plugin_path=plugin_folders("simulated_device")).train()
    cached.assert_close_to(make().train())
    assert cached.calls("frozen_cache") == (18, {NOT_KEPT: 6})


def test_the_cache_keeps_to_its_budget_in_the_checkpoint_too(on_pictures):
    make = on_pictures()
    budget = 8000  # for about half of the pictures, at 512 bytes each and their index
    plain, cached = make().train(), make({"plugin": "frozen_cache", "max_mb": budget / 2**20}).train()
    cached.assert_close_to(plain)
    assert "samples that do not fit into max_mb" in cached.calls("frozen_cache")[1]
    sizes = [max(path.stat().st_size for path in done.out.glob("checkpoints/*")) for done in (cached, plain)]
    assert budget / 2 < sizes[0] - sizes[1] <= budget


@pytest.mark.parametrize(
    ("transform", "reason"),
    [("flip", NOT_KEPT), ({"plugin": "crop", "padding": 3}, "the inputs differ from epoch to epoch")],
)
def test_augmented_pictures_never_get_the_values_of_others(on_pictures, transform, reason):
    make = on_pictures()
    cached = make("frozen_cache", transforms=[transform]).train()
    cached.assert_close_to(make(transforms=[transform]).train())
    assert reason in cached.calls("frozen_cache")[1]


def test_a_full_cache_notices_augmentation_too(on_pictures):
    cached = on_pictures()({"plugin": "frozen_cache", "max_mb": 0.01}, transforms=[{"plugin": "crop", "padding": 3}])
    assert "the inputs differ from epoch to epoch" in cached.train().calls("frozen_cache")[1]


def test_values_from_another_precision_are_computed_again_after_a_resume(on_pictures):
    cached = on_pictures()("frozen_cache", {"plugin": "mixed_precision", "emulate": True})
    cached.train("--set", "max_steps=6").train("--resume", "--disable", "mixed_precision")
    assert cached.calls("frozen_cache") == (12, {NOT_KEPT: 6})


def test_a_batch_norm_that_learns_its_statistics_ends_the_front(on_pictures):
    make = on_pictures(backbone_trains=True)
    make("frozen_cache").train().assert_close_to(make().train())


def test_two_ranks_each_keep_what_they_have_seen_and_resume_exactly(on_pictures):
    make = on_pictures()
    whole, parts = make("frozen_cache").train("--ranks", 2), make("frozen_cache")
    whole.assert_close_to(make().train("--ranks", 2))
    assert whole.calls("frozen_cache")[0] > 0
    parts.train("--ranks", 2, "--set", "max_steps=5").train("--ranks", 2, "--resume").assert_same_as(whole)
