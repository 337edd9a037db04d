"""Runs that are killed at random moments, again and again, must end as unbroken ones do."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from torch import nn

import sluice
from helpers import boxes, texts
from helpers.edits import curate
from helpers.every_format import Words
from helpers.processes import alive_with
from helpers.program import PROGRAM, run

pytestmark = pytest.mark.soak

KILLS = 50
SAVING = {"store": {"flush_rows": 50}, "checkpoint": {"every_steps": 7}}


def pictures(_folder):
    data = {"train": {"plugin": "synthetic", "count": 600}, "val": 0.1, "transforms": ["flip"]}
    return {"model": "cnn", "epochs": 4, "data": data, "signals": ["loss", "classification", "observer"]}


def pictures_appended(folder):
    return pictures(folder) | {"optimizations": [{"plugin": "append_only_flush", "fan_in": 2}, "prefetch"]}


def text(folder):
    texts.write_tokenizer(folder / "tokenizer", "bert")
    rows = {"text": texts.SENTENCES * 20, "label": ["good", "bad"] * 10 * len(texts.SENTENCES)}
    pd.DataFrame(rows).to_csv(folder / "t.csv", index=False)
    module = Words()
    module.head = nn.Sequential(nn.Dropout(0.2), module.head)
    module.export(folder / "model.zip")
    train = {"plugin": "text", "path": str(folder / "t.csv"), "tokenizer": str(folder / "tokenizer")}
    return {
        "epochs": 8,
        "model": {"plugin": "pytorch", "path": str(folder / "model.zip")},
        "data": {"train": train, "val": 0.1, "batch_size": 16},
        "signals": ["loss", "classification", "embedding"],
        "optimizations": ["all", {"plugin": "length_groups", "group_cost": 4}],
    }


def photos_with_boxes(folder):
    transforms = [{"plugin": "letterbox", "size": [64, 64]}, "flip"]
    return boxes.detection(
        boxes.write_yolo(boxes.make_photos(60), folder), transforms, 0.1, epochs=4, optimizations="all"
    )


def was_killed(process, seconds):
    """False if it has ended by itself within the time."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    process.kill()
    log = process.finish()
    assert process.returncode in (0, -signal.SIGKILL), log
    return process.returncode != 0


@pytest.mark.parametrize(
    ("workload", "wanted"), [(pictures, 100), (pictures_appended, 100), (text, 50), (photos_with_boxes, 50)]
)
def test_a_run_ends_the_same_however_it_is_killed(job, random, tmp_path, workload, wanted):
    settings = workload(tmp_path) | SAVING
    run("check", job(**settings).config)  # which fills the cache
    started = time.monotonic()
    whole = job(**settings).train()
    seconds, kills, kills_with_rows = time.monotonic() - started, 0, 0
    while kills < wanted:
        broken = job(**settings)
        while kills < wanted and was_killed(broken.start("--resume"), random.uniform(0.2, 0.7) * seconds):
            kills += 1
            kills_with_rows += broken.assert_begins_as(whole) > 0
        broken.train("--resume").assert_same_as(whole)
        pd.testing.assert_frame_equal(broken.rows("embeddings"), whole.rows("embeddings"))
    assert kills_with_rows > wanted / 2


@pytest.mark.parametrize("ranks", [1, 2])
def test_commands_and_edits_hold_from_the_same_steps_however_the_run_is_killed(job, random, wait_until, ranks):
    """It is compared with a run that goes through the same logs from the first checkpoint on, without a break."""
    slow = {"plugin": "scripted", "busy_microseconds": 2000}
    settings = {"epochs": 10**6, "data": {"train": slow}, "checkpoint": {"every_steps": 20, "keep": 10**4}}
    steered, again = (job(**settings, store={"flush_seconds": 0.1}) for _ in range(2))
    steered.train("--ranks", ranks, "--set", "max_steps=1")
    mark = {"SOAKED": str(steered.out)}
    for _ in range(KILLS // 2):
        attempts = (steered.out / "attempts.json").read_text()
        process = steered.start("--resume", "--ranks", ranks, env=mark)
        wait_until(lambda before=attempts: (steered.out / "attempts.json").read_text() != before)
        action = random.choice(["discard,", "restore,", "weight,2"])
        curate(steered, f"sample,action,value\n{random.integers(20)},{action}\n")
        word = random.choice(["pause", "resume", "checkpoint", f"lr={random.uniform(1e-4, 1e-2):.5f}", "lr=0.003"])
        control = subprocess.Popen([PROGRAM, "control", steered.out, word], stderr=subprocess.DEVNULL)
        if random.random() < 0.6:  # the others race with the kill
            assert control.wait(60) == 0
        assert was_killed(process, random.uniform(0, 1))
        wait_until(lambda: not alive_with(f"SOAKED={steered.out}"))
        control.wait(60)
    ending = ["--resume", "--ranks", ranks, "--set", f"epochs={steered.rows().epoch.max() + 2}"]
    steered.train(*ending)
    assert steered.rows("metrics").lr.nunique() > 2
    assert steered.rows().groupby("epoch").size().nunique() > 2

    shutil.copytree(steered.out, again.out)
    for file in (again.out / "checkpoints").iterdir():
        if int(re.search(r"\d+", file.name)[0]) > 1:
            file.unlink()
    assert "step 1\n" in again.train(*ending).log
    again.assert_same_as(steered)


LOOP = """
import sys, time
import numpy as np
import sluice

with sluice.Recorder(sys.argv[1], classes=3, resume=True, store={"flush_seconds": 0.05}) as recorder:
    print(flush=True)
    for epoch in range(recorder.last_epoch or 0, 12):
        random = np.random.default_rng(epoch)
        for indices in random.permutation(200).reshape(-1, 10):
            recorder.log(indices, random.normal(size=(10, 3)), indices % 3, epoch=epoch)
            time.sleep(0.008)
"""


def test_a_recorded_run_ends_the_same_whether_its_loop_or_its_host_too_is_killed(tmp_path, random, wait_until):
    run("-c", LOOP, tmp_path / "whole", program=sys.executable)
    kills = 0
    while kills < KILLS:
        out = tmp_path / f"broken{kills}"
        while True:
            command, marked = [sys.executable, "-c", LOOP, out], os.environ | {"SOAKED": str(out)}
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=marked)
            process.stdout.readline()
            with contextlib.suppress(subprocess.TimeoutExpired):
                assert process.wait(random.uniform(0, 1.2)) == 0, process.stderr.read()
                break
            for victim in [process.pid, *(alive_with(f"SOAKED={out}") if kills % 2 else [])]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(victim, signal.SIGKILL)
            process.communicate()
            wait_until(lambda out=out: not alive_with(f"SOAKED={out}"))
            kills += 1
        for table in ("samples", "metrics"):
            pd.testing.assert_frame_equal(sluice.read(out, table), sluice.read(tmp_path / "whole", table))
