"""The plugins in sdk/examples: named inputs of varying length, and a figure for a whole validation pass."""

import json

import numpy as np
import pytest
import torch
from torch.nn import functional

from helpers.program import BUILD, DEVICE, plugin_folders, run

EXAMPLES = ["text_lines", "bag_of_tokens", "median_confidence"]
FOLDERS = plugin_folders(*EXAMPLES, "batch_log", "witness")
PADDING = 256
SGD = {"name": "sgd", "lr": 0.5, "momentum": 0.9}


class Lines:
    """A file for text_lines. Each class prefers its own end of the alphabet, and one text is empty."""

    def __init__(self, path, count, random):
        self.labels = [i % 2 for i in range(count)]
        letters = [list("abcdefgé"), list("efghijkl")]
        self.texts = ["".join(random.choice(letters[label], random.integers(1, 30))) for label in self.labels]
        self.texts[3] = ""
        lines = [f"{'ab'[label]}\t{text}\n" for label, text in zip(self.labels, self.texts)]
        path.write_text("".join(lines), encoding="utf-8")
        self.entry = {"plugin": "text_lines", "path": str(path)}

    def tokens(self, index):
        return list(self.texts[index].encode())


@pytest.fixture
def lines(tmp_path, random):
    """With 2 ranks and batches of 4, the last batch of each split leaves one rank without a sample."""
    return {split: Lines(tmp_path / f"{split}.tsv", count, random) for split, count in (("train", 41), ("val", 17))}


@pytest.fixture
def bag(job, lines):
    def make(batch_size=8, **changes):
        data = {"train": lines["train"].entry, "val": lines["val"].entry, "batch_size": batch_size}
        signals = ["loss", "batch_log", "median_confidence"]
        settings = {"model": "bag_of_tokens", "optimizer": SGD, "signals": signals, "plugin_path": FOLDERS}
        return job(data=data, **settings | changes)

    return make


def batches(done):
    logged = [json.loads(line) for path in done.out.glob("batches-*.jsonl") for line in path.read_text().splitlines()]
    return [
        {key: np.reshape(v["values"], v["shape"]).tolist() if isinstance(v, dict) else v for key, v in batch.items()}
        for batch in logged
    ]


def assert_padded_to_the_longest(done, lines):
    widths, samples = set(), 0
    for batch in batches(done):
        own = [lines[batch["split"]].tokens(index) for index in batch["indices"]]
        longest = max(map(len, own))
        assert batch["tokens"] == [tokens + [PADDING] * (longest - len(tokens)) for tokens in own]
        assert batch["mask"] == [[1] * len(tokens) + [0] * (longest - len(tokens)) for tokens in own]
        assert batch["lengths"] == [len(tokens) for tokens in own]
        widths.add(longest)
        samples += len(own)
    assert samples == 2 * (41 + 17)
    assert len(widths) > 3


def assert_close(ours, theirs):
    for name, values in theirs.weights.items():
        np.testing.assert_allclose(ours.weights[name], values, atol=1e-5)
    for split in ("train", "val"):
        losses = [done.rows(split=split).sort_values(["epoch", "sample"]).loss for done in (ours, theirs)]
        np.testing.assert_allclose(*losses, atol=1e-5)


def test_each_batch_is_padded_only_to_its_longest_sample(bag, lines):
    assert_padded_to_the_longest(bag().train(), lines)


def test_losses_and_weights_equal_pytorchs_without_any_padding(bag, lines):
    first = bag(optimizer=SGD | {"lr": 0}, epochs=1).train().weights
    weights = {name: torch.tensor(values, requires_grad=True) for name, values in first.items()}
    optimizer = torch.optim.SGD(weights.values(), lr=SGD["lr"], momentum=SGD["momentum"])
    done, train = bag().train(), lines["train"]
    for _, rows in done.rows().groupby("step"):
        tokens = [torch.tensor(train.tokens(index), dtype=torch.int64) for index in rows["sample"]]
        starts = torch.tensor([0, *map(len, tokens)]).cumsum(0)[:-1]
        means = functional.embedding_bag(torch.cat(tokens), weights["embedding.weight"], starts, mode="mean")
        logits = functional.linear(means, weights["out.weight"], weights["out.bias"])
        labels = torch.tensor([train.labels[index] for index in rows["sample"]])
        losses = functional.cross_entropy(logits, labels, reduction="none")
        torch.testing.assert_close(torch.tensor(rows.loss.to_numpy()), losses.detach())
        optimizer.zero_grad()
        losses.mean().backward()
        optimizer.step()
    torch.testing.assert_close({name: torch.tensor(values) for name, values in done.weights.items()}, weights)


@pytest.mark.parametrize("arguments", [[], ["--enable", "all"]])
def test_two_ranks_match_one_and_each_pads_for_itself(bag, lines, arguments):
    one, two = bag(8).train(), bag(4).train("--ranks", 2, *arguments)
    assert_close(two, one)
    assert_padded_to_the_longest(two, lines)
    assert sum(batch["split"] == "train" for batch in batches(two)) == 2 * (6 + 5)
    figures = [done.rows("metrics", "val").median_confidence for done in (one, two)]
    np.testing.assert_allclose(*figures, atol=1e-5)
    assert figures[0].notna().tolist() == [True, True]


@pytest.mark.any_device
@pytest.mark.parametrize("arguments", [[], ["--enable", "all"]])
def test_every_input_reaches_the_device(bag, lines, arguments):
    folders = FOLDERS + plugin_folders("simulated_device") * (DEVICE == "simulated")
    done = bag(device=DEVICE, plugin_path=folders).train(*arguments)
    assert_close(done, bag().train())
    assert_padded_to_the_longest(done, lines)


def test_all_optimizations_keep_the_results(bag, lines):
    done = bag(optimizations=[{"plugin": "prefetch", "workers": 3}]).train("--enable", "all")
    assert_close(done, bag().train())
    assert_padded_to_the_longest(done, lines)


def test_optimizations_built_before_named_inputs_pass_them_along(bag):
    folders = FOLDERS + plugin_folders("frozen_owner", "frozen_wrapper", "simulated_device")
    settings = {"device": "simulated", "plugin_path": folders}
    bag(optimizations=["owner", "wrapper"], **settings).train().assert_same_as(bag(**settings).train())


@pytest.mark.parametrize("arguments", [[], ["--ranks", 2, "--enable", "all"]])
def test_a_resumed_run_has_the_same_bits(bag, arguments):
    stopped = bag().train(*arguments, "--set", "max_steps=4")
    stopped.train(*arguments, "--resume").assert_same_as(bag().train(*arguments))


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_passes_validation(bag, name):
    library, config = BUILD / f"test_plugins/{name}/{name}.so", bag(signals=["loss"]).config
    report = run("validate", library, "--config", config).stdout
    assert "state: ok" in report
    assert ("gradients: ok" in report) == (name == "bag_of_tokens")


def test_a_model_and_data_that_disagree_on_inputs_are_refused(bag, job):
    assert 'model "mlp" takes one input of a fixed shape' in bag(model="mlp").refusal()
    assert 'it needs an input named "tokens"' in job(model="bag_of_tokens", plugin_path=FOLDERS).refusal()


@pytest.mark.parametrize(("ranks", "maximize"), [(1, True), (2, True), (1, False)])
def test_a_signals_figure_is_of_the_whole_pass_and_can_choose_the_best_epoch(bag, lines, ranks, maximize):
    signals = ["median_confidence", {"plugin": "witness", "columns": ["logits"]}]
    monitor = {"monitor": "val.median_confidence", "maximize": maximize, "keep_best": True}
    done = bag(8 // ranks, epochs=3, signals=signals, **monitor).train("--ranks", ranks)
    medians = []
    for _, rows in done.rows(split="val").groupby("epoch"):
        probabilities = torch.tensor(np.stack(rows.logits)).softmax(1).numpy()
        medians.append(np.median(probabilities[range(17), np.take(lines["val"].labels, rows["sample"])]))
    np.testing.assert_allclose(done.rows("metrics", "val").median_confidence, medians, atol=1e-6)
    # It rises as the loss falls, so neither another figure nor the other direction would choose right in all cases.
    assert medians[0] < medians[1] < medians[2]
    until_best = bag(8 // ranks, epochs=3 if maximize else 1).train("--ranks", ranks)
    assert (done.out / "best.safetensors").read_bytes() == (until_best.out / "weights.safetensors").read_bytes()
