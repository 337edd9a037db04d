"""sluice.train and sluice.Run."""

import copy
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.utils.data import TensorDataset

import sluice
from helpers.eager import assert_ends_like_the_plain_loop
from helpers.processes import alive_with
from helpers.program import ROOT, run, table
from sluice.first_items import FirstItems


def points(count=60, seed=0):
    inputs = torch.randn(count, 1, 6, 6, generator=torch.Generator().manual_seed(seed))
    return TensorDataset(inputs, inputs.flatten(1)[:, :3].argmax(1))


def small_net():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(1, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(64, 3))


def test_it_ends_with_the_plain_loops_weights_and_an_ordinary_run(tmp_path):
    done = assert_ends_like_the_plain_loop(
        small_net(), points(), tmp_path / "run", val=points(20, 1), classes=["007", "=b", "NA"]
    )
    assert (len(done.samples()), len(done.samples("val")), len(done.metrics())) == (120, 40, 16)
    assert done.metrics("val").accuracy.iloc[-1] == done.summary["val"]["accuracy"]
    suspects = done.suspects()
    assert sorted(suspects["sample"]) == [*range(60)]
    assert (set(suspects.label), suspects.flagged.dtype) == ({"007", "=b", "NA"}, bool)
    assert len(done.duplicates()) == 80
    assert os.fspath(done.report()) == str(tmp_path / "run/report.html")
    assert done._repr_html_().startswith('<iframe srcdoc="&lt;!')
    assert "data:image/jpeg" in done._repr_html_()
    assert len(table("predict", done.path)) == 20
    assert "resume=True" in run("train", done.path / "config.json", "--out", done.path, "--resume", status=2).stderr
    with pytest.raises(sluice.InputError, match="has no instances"):
        done.suspects(table="instances")


class Bag(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(30, 6)
        self.head = nn.Linear(6, 2)
        self.again = self.words

    def forward(self, tokens, mask):
        return self.head((self.again(tokens) * mask[..., None]).sum(1))


def test_the_arrays_of_a_dict_are_padded_for_each_batch(tmp_path):
    items = [
        {"tokens": [i] * (2 + i % 4), "mask": [1] * (2 + i % 4), "row": i, "text": f"text {i}", "label": i % 2}
        for i in range(30)
    ]

    def collate(batch):
        padded = {
            k: nn.utils.rnn.pad_sequence([torch.tensor(item[k]) for item in batch], True) for k in ("tokens", "mask")
        }
        return padded, torch.tensor([item["label"] for item in batch])

    with pytest.warns(UserWarning, match=r"forward does not take \['row'\]"):
        done = assert_ends_like_the_plain_loop(Bag(), items, tmp_path / "run", collate=collate)
    assert "text 17" in done.report().path.read_text()


def test_an_array_of_a_dict_is_padded_also_if_its_key_is_input():
    module = nn.EmbeddingBag(2, 2)  # whose forward takes `input`
    items = [{"input": [1] * length, "label": 0} for length in (1, 2, 3)]
    assert FirstItems.of(items, module).inputs["input"].tolist() == [[1, 0, 0], [1, 1, 0], [1, 1, 1]]
    with pytest.raises(sluice.InputError, match="put them in dicts"):
        FirstItems.of([(item["input"], 0) for item in items], module)


class Scaling(nn.Linear):
    def forward(self, x):
        return super().forward(x.flatten(1).float() / 100).squeeze(1)


@pytest.mark.parametrize(
    ("outputs", "labels", "loss", "task"),
    [
        (1, torch.arange(20) / 9, nn.functional.mse_loss, "auto"),
        (1, torch.arange(20.0) % 2, nn.functional.binary_cross_entropy_with_logits, "classification"),
        (3, torch.arange(60.0).view(20, 3) % 2, nn.functional.binary_cross_entropy_with_logits, "multi_label"),
    ],
)
def test_other_tasks_on_bytes_that_the_model_scales_itself(tmp_path, outputs, labels, loss, task):
    dataset = TensorDataset(torch.randint(100, (20, 2, 2), dtype=torch.uint8), labels)
    assert (
        len(assert_ends_like_the_plain_loop(Scaling(4, outputs), dataset, tmp_path / "run", loss, task=task).suspects())
        == 20
    )


def test_pictures_with_named_labels(tmp_path):
    items = [(Image.new("L", (6, 6), 200 * (i % 2)), ["dark", "light"][i % 2]) for i in range(40)]
    model = nn.Sequential(nn.Flatten(), nn.Linear(36, 2))
    done = sluice.train(model, items, 0.25, out=tmp_path / "run", epochs=20, optimizer={"lr": 0.05}, quiet=True)
    assert done.classes == ["dark", "light"]
    assert model(torch.stack([torch.zeros(1, 6, 6), torch.full((1, 6, 6), 200 / 255)])).argmax(1).tolist() == [0, 1]


def test_a_label_that_stands_for_none_is_left_out(tmp_path):
    inputs, labels = points().tensors
    dataset = TensorDataset(inputs, labels.masked_fill(torch.arange(60) < 10, -1))
    done = sluice.train(small_net(), dataset, out=tmp_path / "run", ignore_label=-1)
    assert (done.classes, sorted(done.samples()["sample"])) == (["0", "1", "2"], [*range(10, 60)])


class Failing(list):
    def __getitem__(self, index):
        return 1 / (index - 9) and super().__getitem__(index)


def test_errors_are_exceptions_in_pythons_terms_and_leave_nothing(tmp_path):
    out = tmp_path / "run"
    with pytest.raises(sluice.InputError, match=r'^optimizer.lrr: unknown key; did you mean "lr"'):
        sluice.train(small_net(), points(), out=out, optimizer={"lrr": 1})
    with pytest.raises(sluice.InputError, match="have no label"):
        sluice.train(small_net(), [torch.zeros(1, 6, 6)], out=out)
    assert not out.exists()
    with pytest.raises(
        sluice.InputError, match=r"(?s)sample 9 cannot be used.*test_python_train.py.*ZeroDivisionError"
    ):
        sluice.train(small_net(), Failing(points()), out=out)
    with pytest.raises(sluice.InputError, match="give resume=True"):
        sluice.train(small_net(), points(), out=out)
    with pytest.raises(sluice.InputError, match="another model"):
        sluice.train(nn.Sequential(nn.Flatten(), nn.Linear(36, 3)), points(), out=out, resume=True)
    with pytest.raises(sluice.SluiceError, match="not finite"):
        sluice.train(
            small_net(), points(), out=tmp_path / "wild", epochs=3, batch_size=4, optimizer={"name": "sgd", "lr": 1e30}
        )


SCRIPT = """
import signal, sys, time, torch, sluice
signal.signal(signal.SIGINT, signal.default_int_handler)  # tests started in a shell's background inherit it ignored
sys.modules["ipykernel"] = sys  # as in a notebook, where the bar is drawn though there is no terminal

class Slow(list):
    def __getitem__(self, i):
        time.sleep(0.002)
        return super().__getitem__(i)[0] + torch.randn(4), i % 2

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Dropout(0.1), torch.nn.Linear(4, 2))
dataset = Slow([(torch.ones(4) * i,) for i in range(40)])
sluice.train(model, dataset, out=sys.argv[1], epochs=25, batch_size=4, resume=True)
print(model[1].weight.tolist())
"""


def test_ctrl_c_leaves_a_run_that_goes_on_to_the_same_bits(tmp_path, wait_until):
    def start(name):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
        return subprocess.Popen(
            [sys.executable, "-c", SCRIPT, tmp_path / name], env=os.environ | {"MARK": str(tmp_path / name)}, **options
        )

    whole, broken = start("whole"), start("broken")
    printed = b""
    while b"\repoch" not in printed:
        printed += broken.stderr.read1() or pytest.fail(printed.decode())
    os.killpg(broken.pid, signal.SIGINT)
    assert b"resume=True" in broken.communicate()[1]
    assert broken.returncode == -signal.SIGINT
    assert sluice.Run(tmp_path / "broken").summary["status"] == "interrupted"
    wait_until(lambda: not alive_with(f"MARK={tmp_path / 'broken'}"))
    assert start("broken").communicate()[0] == whole.communicate()[0] != b""


def test_reading_a_run_imports_no_pytorch_and_the_package_alone_imports_nothing(job):
    out = job(signals=["loss", "classification"]).train().out
    script = f"""
import sys, sluice
assert not {{"numpy", "pandas"}} & set(sys.modules)
run = sluice.Run({str(out)!r})
print(len(run.suspects()), len(run.samples()), len(run.duplicates()), run.report(), "torch" in sys.modules)
"""
    assert run("-c", script, program=sys.executable).stdout == f"50 100 50 {out}/report.html False\n"


@pytest.mark.parametrize("name", ["train.py", "recorder.py", "dataset.json"])
def test_the_examples_find_the_label_that_they_have_spoilt(tmp_path, name):
    example = ROOT / "examples" / name
    if name.endswith(".py"):
        run(example, program=sys.executable, cwd=tmp_path)
    else:
        run("train", example, "--out", "runs/dataset", cwd=tmp_path)
    assert np.array_equal(sluice.Run(tmp_path / "runs" / example.stem).suspects()["sample"][:1], [7])


def test_going_on_with_a_changed_module_is_refused(tmp_path):
    model = small_net()
    model[0].requires_grad_(False)
    for epochs in (1, 2):
        sluice.train(model, points(), out=tmp_path / "run", epochs=epochs, resume=True)
    other = copy.deepcopy(model)
    other[2] = nn.Tanh()
    for changed, says in ((other, "their settings"), (model.requires_grad_(True), 'that train.*"0.weight"')):
        with pytest.raises(sluice.InputError, match=says):
            sluice.train(changed, points(), out=tmp_path / "run", epochs=3, resume=True)


def test_the_module_gets_the_best_weights_where_they_are_kept(tmp_path):
    model, (inputs, labels) = small_net(), points().tensors
    contrary = TensorDataset(inputs, (labels + 1) % 3)
    settings = {"epochs": 4, "keep_best": True, "optimizer": {"lr": 0.05}}
    losses = sluice.train(model, points(), contrary, out=tmp_path / "run", **settings).metrics("val").loss
    own = nn.functional.cross_entropy(model.eval()(inputs), contrary.tensors[1]).item()
    assert own == pytest.approx(losses.min(), rel=1e-4)
    assert own < losses.iloc[-1]


def test_a_forward_with_any_keywords_gets_those_that_it_uses():
    class Open(Bag):
        def forward(self, tokens, **others):
            return super().forward(tokens, others.get("mask", torch.ones_like(tokens)))

    class Passing(Bag):
        def forward(self, tokens, **others):
            return super().forward(tokens, **others)

    for module in (Open(), Passing()):
        first = FirstItems.of([{"tokens": [1, 2], "mask": [1, 0], "row": 0, "label": 0}], module)
        assert (list(first.inputs), first.unused) == (["tokens", "mask"], ["row"])


def test_pytorchs_habits_are_taken_or_refused_by_name(tmp_path):
    model, dataset, val = small_net(), points(), points()
    with pytest.raises(sluice.InputError, match="Adam cannot be a setting"):
        sluice.train(model, dataset, out=tmp_path / "run", optimizer=torch.optim.Adam(model.parameters()))
    dataset.classes, val.classes = ["a", "b", "c"], ["b", "c"]
    with pytest.raises(sluice.InputError, match='class 0 is "a" in the dataset, but "b" in val'):
        sluice.train(model, dataset, val, out=tmp_path / "run")
    floats = TensorDataset(dataset.tensors[0], dataset.tensors[1].float())
    done = sluice.train(model, floats, out=tmp_path / "run", epochs=1, classes=list("xyz"), device=torch.device("cpu"))
    assert done.classes == list("xyz")
    assert sorted(done.samples().label) == sorted(dataset.tensors[1].tolist())
