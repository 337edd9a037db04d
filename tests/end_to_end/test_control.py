"""sluice control, on runs that are training."""

import json
import re
import shutil

import pytest

from helpers.program import run

pytestmark = pytest.mark.threads

ENDLESS = {
    "epochs": 10**6,
    "optimizer": {"lr": 0.01},
    "data": {"train": {"plugin": "scripted", "busy_microseconds": 500}, "batch_size": 4},
    "checkpoint": {"keep": 100},
    "store": {"flush_seconds": 0.05},
}


@pytest.fixture
def start(wait_until):
    processes = []

    def go(job, *arguments):
        processes.append(job.start(*arguments))
        wait_until(lambda: any(job.out.glob("segments/*.h5")) or processes[-1].poll() is not None)
        return processes[-1]

    yield go
    for process in processes:
        process.kill()


def control(job, command):
    return int(re.search(r"took effect at step (\d+)", run("control", job.out, command).stderr)[1])


@pytest.mark.parametrize("ranks", [1, 2])
def test_commands_take_effect_at_one_step_and_a_resume_repeats_them(job, start, wait_until, ranks):
    steered = job(**ENDLESS)
    process = start(steered, "--ranks", ranks)
    saved = control(steered, "checkpoint")
    wait_until(lambda: steered.rows("metrics").step.max() > saved)
    paused = control(steered, "pause")
    assert control(steered, "lr=0.002") == control(steered, "resume") == paused
    wait_until(lambda: steered.rows("metrics").step.max() > paused + 3)
    stopped = control(steered, "stop")
    assert process.wait() == 0, process.finish()
    assert (steered.summary["status"], steered.summary["steps"]) == ("stopped", stopped)
    rates = steered.rows("metrics").set_index("step").lr
    assert rates.tolist() == pytest.approx([0.01] * paused + [0.002] * (stopped - paused))

    # As if it had been killed just after the first checkpoint. The stop and the pause are not repeated.
    again = job(**ENDLESS)
    shutil.copytree(steered.out, again.out)
    for file in (again.out / "checkpoints").iterdir():
        if int(re.search(r"\d+", file.name)[0]) > saved:
            file.unlink()
    epochs = int(steered.rows().epoch.max()) + 2
    for each in (steered, again):
        each.train("--resume", "--ranks", ranks, "--set", f"epochs={epochs}")
    assert f"step {saved}" in again.log
    again.assert_same_as(steered)


def test_a_warm_up_does_not_raise_a_commanded_rate_and_a_resume_names_it(job, start, wait_until):
    warming = job(**ENDLESS, schedule={"warmup_steps": 10**5})
    process = start(warming)
    step = control(warming, "lr=0.002")
    wait_until(lambda: warming.rows("metrics").step.max() > step + 3)
    stopped = control(warming, "stop")
    process.wait()
    assert "lr=0.002 holds" in warming.train("--resume", "--set", f"max_steps={stopped + 2}").log
    assert warming.rows("metrics").lr[step:].tolist() == pytest.approx([0.002] * (stopped + 2 - step))


def test_a_run_that_is_not_live_says_so(job, start):
    killed = job(**ENDLESS)
    process = start(killed)
    control(killed, "pause")
    process.kill()
    process.wait()
    for ended in (killed, job().train()):
        assert "is not live" in run("control", ended.out, "resume", status=2).stderr
    assert len(json.loads((killed.out / "commands/applied.json").read_text())["applied"]) == 1
    assert killed.train("--resume", "--set", f"epochs={killed.rows().epoch.max() + 2}").summary["status"] == "finished"


@pytest.mark.parametrize(("command", "says"), [("halt", "unknown command"), ("lr=0", "above 0"), ("lr=x", "rate")])
def test_a_bad_command_is_refused(tmp_path, command, says):
    assert says in run("control", tmp_path, command, status=2).stderr
