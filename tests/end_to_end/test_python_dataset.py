"""The `python` dataset plugin, from a config."""

import json
import signal
import textwrap

import numpy as np
import pytest

from helpers.processes import alive_with
from helpers.program import plugin_folders, run, table

pytestmark = pytest.mark.threads

HEAD = """
import os, random, signal, time
import numpy as np

class Items:
    def __init__(self, count="40"):
        self.count = int(count)
    def __len__(self):
        return self.count
    def __getitem__(self, i):
"""


@pytest.fixture
def served(job, tmp_path):
    def make(body, options=None, tail="", **changes):
        file = tmp_path / "items.py"
        file.write_text(HEAD + textwrap.indent(textwrap.dedent(body).strip(), " " * 8) + "\n" + tail)
        train = {"plugin": "python", "path": str(file), "name": "Items", **(options or {})}
        data = {"train": train} | changes.pop("data", {})
        return job(data=data, **{"signals": ["loss", "classification", "witness"]} | changes)

    return make


PLAIN = "return np.full(3, i, np.float64), i % 3"
RANDOM = """
import torch
return np.array([random.random(), np.random.rand(), torch.rand(()).item()], np.float32), i % 2
"""


def test_every_item_reaches_the_model_and_the_classes_are_found(served):
    done = served(PLAIN, {"args": ["21"], "workers": 3}, optimizations=[{"plugin": "prefetch", "workers": 4}]).train()
    rows = done.rows()
    assert sorted(rows["sample"]) == sorted([*range(21)] * 2)
    assert np.array_equal(np.stack(rows.input), np.repeat(rows["sample"].to_numpy()[:, None], 3, 1))
    assert (rows.label == rows["sample"] % 3).all()
    assert done.classes == ["0", "1", "2"]


def test_randomness_depends_on_seed_epoch_and_sample_alone_so_a_resume_is_exact(served):
    whole = served(RANDOM, {"classes": [0, 1], "workers": 1}).train()
    values = np.stack(whole.rows().input)
    assert len(np.unique(values)) == values.size
    broken = served(RANDOM, {"classes": [0, 1], "workers": 2}, optimizations=["prefetch"])
    broken.train("--set", "max_steps=3").train("--resume").assert_same_as(whole)
    assert not np.isin(np.stack(served(RANDOM, {"classes": [0, 1]}, seed=1).train().rows().input), values).any()


def test_a_generator_of_the_datasets_own_is_seeded_too(served):
    body = "return np.array([self.own.random(), OTHER.random()], np.float32), i % 2"
    tail = "Items.own, OTHER = np.random.default_rng(), random.Random()"
    one, three = (served(body, {"classes": [0, 1], "workers": workers}, tail).train() for workers in (1, 3))
    assert len(np.unique(np.stack(one.rows().input))) == 160
    three.assert_same_as(one)


def test_each_worker_has_its_own_place_in_an_open_file(served, tmp_path):
    (tmp_path / "numbers").write_bytes(bytes(range(40)))
    tail = f"FILE = open({str(tmp_path / 'numbers')!r}, 'rb', buffering=0)"
    body = "FILE.seek(i)\ntime.sleep(0.001)\nreturn [float(FILE.read(1)[0])], i % 2"
    rows = served(body, {"classes": [0, 1], "workers": 3}, tail).train().rows()
    assert np.stack(rows.input).ravel().tolist() == rows["sample"].tolist()


def test_workers_share_no_connection(served):
    tail = "import socket\nOURS, THEIRS = socket.socketpair()"
    body = "OURS.send(b'?')\n" + PLAIN
    assert "connect in __getitem__" in served(body, {"workers": 2}, tail).refusal()
    served(body, {"workers": 1}, tail, epochs=1).train()


def test_pictures_keep_their_depth_and_what_their_transparency_shows(served):
    tail = """
from PIL import Image
drawing = Image.new("RGBA", (2, 1))
drawing.putpixel((0, 0), (0, 0, 0, 255))
PICTURES = [Image.new("I;16", (2, 1), 13107), Image.new("F", (2, 1), 300.5), Image.new("L", (2, 1), 102), drawing]
"""
    done = served("return PICTURES[i % 4], str(i % 12)", tail=tail).train()
    inputs = np.stack(done.rows().sort_values(["epoch", "sample"]).input[:4]).reshape(4, 3, 2)
    np.testing.assert_allclose(inputs, [[row] * 3 for row in ([0.2] * 2, [300.5] * 2, [0.4] * 2, [0, 1])], 1e-6)
    assert done.classes == [str(number) for number in range(12)]


def test_dicts_are_padded_named_inputs_and_their_texts_are_shown(served):
    body = """
    length = 1 + i % 5
    return {"input_ids": [i + 1] * length, "attention_mask": [1] * length, "text": f"=text {i}", "label": "ab"[i % 2]}
    """
    done = served(body, model="token_bag", plugin_path=plugin_folders("token_bag"), signals=["loss", "classification"])
    stored = json.loads((done.train().out / "data.json").read_text())
    assert (stored["classes"], [each["varies"] for each in stored["named_inputs"]]) == (["a", "b"], [True, True])
    run("report", done.out)
    assert "=text 17" in (done.out / "report.html").read_text()


@pytest.mark.parametrize(
    ("body", "task", "figure"),
    [("return [i, 1.0], i / 7", "auto", "rmse"), ("return [i, 1.0], [i % 2, 1, 0]", "multi_label", "f1")],
)
def test_values_and_sets_of_labels(served, body, task, figure):
    assert figure in served(body, {"task": task}, data={"val": 0.25}, signals=["loss"]).train().summary["val"]


def test_an_exception_shows_the_users_traceback_and_the_sample_and_can_be_skipped(served):
    failing = served("if i == 33: {}['x']\n" + PLAIN)
    log = failing.train(status=2).log
    assert "sample 33 cannot be used: Traceback" in log
    assert 'items.py", line 11, in __getitem__' in log
    assert "KeyError: 'x'" in log
    assert "sluice/" not in log.split("Traceback")[1]
    assert failing.train("--resume", "--set", "data.unreadable=skip").summary["skipped"] == 1


@pytest.mark.parametrize(
    ("body", "options", "tail", "message"),
    [
        (PLAIN, {"name": "other"}, "", 'defines no "other"'),
        (PLAIN, {}, "import nothing_of_that_name", "ModuleNotFoundError"),
        (PLAIN, {"name": "stream"}, "stream = iter([1])", "not a map-style dataset"),
        (PLAIN, {"args": ["0"]}, "", "has no items"),
        ("return [1.0], 0, 0", {}, "", "an item has 3 parts"),
        ("return 'text', 0", {}, "", "its input is a str"),
        ("return [1.0], 'c'", {"classes": ["a", "b"]}, "", 'its label "c" is not among the classes'),
        ("return [1.0], 10**9", {}, "", "100,000 or more"),
        ("return [1.0], float(i == 33)", {}, "", 'floats that are all 0 or 1; set "task"'),
        (PLAIN, {"path": None}, "", 'needs the "path" of a Python file'),
    ],
)
def test_refusals(served, body, options, tail, message):
    assert message in served(body, options, tail).refusal()


@pytest.mark.parametrize(
    ("death", "message"),
    [("os.kill(os.getpid(), signal.SIGKILL)", "killed by signal 9"), ("raise SystemExit(3)", "exited with status 3")],
)
def test_a_dead_worker_is_an_error(served, death, message):
    dying = served(f"if i == 33: {death}\n{PLAIN}", {"classes": [0, 1, 2], "workers": 2}, optimizations="all")
    assert message in dying.train(status=1).log


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_no_worker_outlives_the_host_even_one_that_is_stuck(served, tmp_path, wait_until, number):
    stuck = tmp_path / "stuck"
    body = f"if i == 33: open({str(stuck)!r}, 'w'); time.sleep(1000)\n{PLAIN}"
    with served(body, {"classes": [0, 1, 2], "workers": 2}).start(env={"MARK": str(tmp_path)}) as host:
        wait_until(stuck.exists)
        assert len(alive_with(f"MARK={tmp_path}")) == 4
        host.send_signal(number)
        host.send_signal(signal.SIGTERM)  # the second one does not wait
        host.wait()
        wait_until(lambda: not alive_with(f"MARK={tmp_path}"))


PICTURES = "return np.random.default_rng(i % 39).integers(0, 255, (3, 64, 64), np.uint8), i % 2"


def test_reading_a_run_runs_none_of_its_python_unless_asked(served, tmp_path):
    ran = tmp_path / "ran"
    done = served(PICTURES, tail=f"open({str(ran)!r}, 'w')", signals=["loss", "classification"], data={"val": 0.2})
    done.train()
    ran.unlink()
    run("suspects", done.out)
    run("report", done.out)
    assert (done.out / "report.html").read_text().count("data:image/jpeg") >= 40
    assert set(table("duplicates", done.out).query("flagged == 1")["sample"]) == {0, 39}
    assert table("export", done.out, "--table", "labels").label.tolist() == [0, 1] * 20
    from_copy = run("predict", done.out).stdout
    assert not ran.exists()
    assert run("predict", done.out, "--trust").stdout == from_copy
    assert ran.exists()


@pytest.mark.parametrize("noise", ["0", "random.random()"])
def test_the_copy_follows_changed_data_and_only_that(served, tmp_path, noise):
    done = served(f"return [SIGN * i + {noise}, 1.0], i % 2", tail="SIGN = 1", signals=["classification"]).train()
    done.train("--resume", "--set", "epochs=3")
    assert len(list(done.out.glob("samples/*.rows"))) == 1
    (tmp_path / "items.py").write_text((tmp_path / "items.py").read_text().replace("SIGN = 1", "SIGN = -1"))
    done.train("--resume", "--set", "epochs=4", "--accept-changed-data")
    assert run("predict", done.out).stdout == run("predict", done.out, "--trust").stdout


def test_a_damaged_count_in_the_copy_takes_no_memory(served):
    done = served(PICTURES, signals=["loss", "classification"]).train()
    (described,) = done.out.glob("samples/*.json")
    described.write_text(json.dumps(json.loads(described.read_text()) | {"count": 2**40}))
    run("report", done.out)
    assert (done.out / "report.html").read_text().count("data:image/jpeg") >= 40


def test_the_copy_keeps_to_its_budget_and_says_what_it_cannot_give(served):
    small = served(PICTURES, {"keep_mb": 0.15}, signals=["loss", "classification"]).train()
    (rows,) = small.out.glob("samples/*.rows")
    assert rows.stat().st_size < 0.16 * 2**20
    assert set(table("duplicates", small.out).query("flagged == 1")["sample"]) == {0, 39}
    assert "only a smaller copy of it; add --trust" in run("predict", small.out, status=2).stderr

    rows.write_bytes(rows.read_bytes()[:100] + b"damage" + rows.read_bytes()[106:-10])
    noted = run("duplicates", small.out).stderr
    assert "the inputs of 2 samples could not be compared" in noted

    none = served(PICTURES, {"keep_mb": 0}).train()
    assert not (none.out / "samples").exists()
    assert "add --trust" in run("report", none.out).stderr
