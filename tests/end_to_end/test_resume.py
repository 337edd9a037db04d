import itertools
import shlex
import shutil
import signal
import subprocess
import time

import h5py
import pandas as pd
import pytest

from helpers.program import BUILD, ROOT, Job, run, table

STRATEGIES = {"joining": [], "appending": [{"plugin": "append_only_flush", "fan_in": 2}, "prefetch"]}
SLOW = {"plugin": "scripted", "busy_microseconds": 500}


def faults(job, **settings):
    library = BUILD / "test_plugins/disk_faults/libdisk_faults.so"
    return {"LD_PRELOAD": str(library), "FAULT_FOLDER": str(job.out), **{k: str(v) for k, v in settings.items()}}


def tiny(job, strategy):
    data = {"train": {"plugin": "synthetic", "count": 8, "shape": [1, 2, 2]}, "batch_size": 4}
    store = {"flush_seconds": 1000}
    return job(data=data, store=store, checkpoint={"every_steps": 2, "keep": 1}, optimizations=STRATEGIES[strategy])


@pytest.mark.uninstrumented
@pytest.mark.parametrize("half", [1, 2])
@pytest.mark.parametrize(("strategy", "only_commits"), [("appending", 0), ("joining", 1)])
def test_a_kill_before_each_write_in_turn_loses_and_doubles_nothing(job, strategy, only_commits, half):
    whole = tiny(job, strategy).train()
    for number in itertools.count(half, 2):
        killed = tiny(job, strategy)
        process = killed.start(env=faults(killed, KILL_AT=number, ONLY_COMMITS=only_commits))
        process.finish()
        if process.returncode == 0:
            break
        assert process.returncode == -signal.SIGKILL
        killed.assert_begins_as(whole)
        killed.train("--resume").assert_same_as(whole)
    assert number > (10 if only_commits else 40)


@pytest.mark.uninstrumented
@pytest.mark.parametrize("full_at", [3, 14, 18, 25, 33, 40, 52, 70, 95])
def test_a_full_disk_stops_the_run_with_everything_committed_whole(job, full_at):
    whole, full = tiny(job, "appending").train(), tiny(job, "appending")
    assert "cannot be written (No space left on device)" in full.train(status=1, env=faults(full, FULL_AT=full_at)).log
    full.assert_begins_as(whole)
    full.train("--resume").assert_same_as(whole)


def test_a_folder_that_cannot_be_made_is_an_error(job):
    blocked = job()
    assert "cannot be made" in run("train", blocked.config, "--out", blocked.config / "below", status=1).stderr


@pytest.mark.every_libtorch
@pytest.mark.parametrize("stop", [2, 5, 6])
def test_a_run_stopped_within_or_at_the_very_end_of_an_epoch_goes_on_exactly(job, stop):
    data = {"train": {"plugin": "synthetic", "count": 25}, "val": 0.2, "batch_size": 4, "transforms": ["flip"]}
    settings = {
        "model": "cnn",
        "data": data,
        "signals": ["loss", "observer"],
        "schedule": "cosine",
        "optimizations": "all",
    }
    job(**settings).train("--set", f"max_steps={stop}").train("--resume").assert_same_as(job(**settings).train())


def test_a_finished_run_goes_on_with_more_epochs_and_records_what_changed(job):
    longer = job().train().train("--resume", "--set", "epochs=3", "--enable", "prefetch,append_only_flush")
    longer.assert_same_as(job(epochs=3).train())
    longer.train(
        "--resume", "--set", "epochs=4", "--set", "optimizer.lr=0.5", "--set", 'signals=["loss","classification"]'
    )
    assert {"key": "optimizer.lr", "from": 0.001, "to": 0.5, "step": 21} in longer.summary["changes"]
    assert longer.rows("metrics").lr.tolist() == [0.001] * 21 + [0.5] * 7
    assert longer.rows().prediction.isna().tolist() == [True] * 150 + [False] * 50
    assert table("export", longer.out).prediction.isna().sum() == 150
    assert (
        "model.hidden (from --set): cannot change on resume"
        in longer.train("--resume", "--set", "model.hidden=[9]", status=2).log
    )


def test_a_damaged_checkpoint_is_reported_and_the_one_before_it_is_used(job):
    damaged = job(checkpoint={"every_steps": 3}).train()
    checkpoints = sorted((damaged.out / "checkpoints").iterdir())
    assert len(checkpoints) == 3
    contents = bytearray(checkpoints[-1].read_bytes())
    contents[-100] ^= 1
    checkpoints[-1].write_bytes(contents)
    damaged.train("--resume", "--set", "epochs=3").assert_same_as(job(epochs=3).train())
    assert "step-0000000014.safetensors: is damaged" in damaged.log


@pytest.mark.threads
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_live_run_can_be_read_has_one_writer_and_stops_cleanly_on_a_signal(job, wait_until, number):
    settings = {"data": {"train": SLOW}, "store": {"flush_rows": 16}, "optimizations": ["prefetch"]}
    live = job(epochs=10**6, **settings)
    process = live.start()
    wait_until(lambda: any(live.out.glob("segments/*.h5")))
    early = [live.rows(), table("export", live.out, dtype={"loss": "float32"})]
    assert "another process is training" in live.train("--resume", status=2).log
    process.send_signal(number)
    command = shlex.split(process.finish().split("To go on:\n")[1].splitlines()[0])
    assert process.returncode == 128 + number

    epochs = live.summary["epochs"] + 1
    with h5py.File(min(live.out.glob("segments/*.h5"))) as held:
        subprocess.run([*command, "--set", f"epochs={epochs}"], check=True, capture_output=True)
        assert held["samples/train/step"][0] == 0
    live.assert_same_as(job(epochs=epochs, **settings).train())
    for rows in early:
        pd.testing.assert_frame_equal(rows, live.rows()[: len(rows)])


def test_a_second_signal_exits_at_once(job, wait_until):
    stuck = job(data={"train": {"plugin": "scripted", "count": 10**6, "busy_microseconds": 1000}, "batch_size": 10**6})
    process = stuck.start()
    wait_until((stuck.out / "summary.json").exists)
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGTERM)
    process.finish(timeout=60)
    assert process.returncode in (130, 143)


@pytest.mark.every_libtorch
def test_a_run_in_the_formats_of_version_1_opens_and_resumes(tmp_path):
    shutil.copytree(ROOT / "tests/fixtures/format_1", tmp_path, dirs_exist_ok=True)
    old = Job(tmp_path / "elsewhere", {})
    old.config, old.out = tmp_path / "config.json", tmp_path / "run"
    stored = pd.read_csv(tmp_path / "samples.csv")
    pd.testing.assert_frame_equal(table("export", old.out), stored)
    pd.testing.assert_frame_equal(old.rows(), stored, check_dtype=False)
    rows = old.train("--resume", "--set", "epochs=4").rows()
    pd.testing.assert_frame_equal(
        rows, pd.read_csv(tmp_path / "samples_after_4_epochs.csv"), check_dtype=False, atol=1e-4
    )
