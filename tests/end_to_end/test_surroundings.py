"""Schedulers, terminals and file systems that a run meets."""

import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd

import sluice
from helpers.edits import curate
from helpers.program import PROGRAM, run, table

SLOW = {"plugin": "scripted", "count": 64, "busy_microseconds": 300}


def family_of(pid):
    children = [
        int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
    ]
    return [pid, *(member for child in children for member in family_of(child))]


def test_one_sigterm_to_every_process_leaves_a_checkpoint_of_the_step_reached(job, tmp_path, wait_until):
    (tmp_path / "items.py").write_text("dataset = [([float(i)], i % 2) for i in range(64)]")
    data = {"train": {"plugin": "python", "path": str(tmp_path / "items.py"), "workers": 1}}
    live = job(epochs=10**7, data=data, store={"flush_rows": 16})
    process = live.start("--ranks", 2)
    wait_until(lambda: any(live.out.glob("segments/*.h5")))
    everyone = family_of(process.pid)
    assert len(everyone) == 7
    for pid in everyone[::-1]:
        os.kill(pid, signal.SIGTERM)
    log = process.finish(timeout=60)
    assert process.returncode == 128 + signal.SIGTERM, log
    assert (live.out / f"checkpoints/step-{live.summary['steps']:010}.safetensors").exists()


SCRIPT = """
import sys, torch, sluice
items = [(torch.ones(2) * i, i % 2) for i in range(64)]
sluice.train(torch.nn.Linear(2, 2), items, out=sys.argv[1], epochs=10**7, store={"flush_rows": 16})
"""


def test_so_it_does_for_a_script_that_trains(tmp_path, wait_until):
    with subprocess.Popen([sys.executable, "-c", SCRIPT, tmp_path], stderr=subprocess.DEVNULL) as script:
        wait_until(lambda: any(tmp_path.glob("segments/*.h5")))
        for pid in family_of(script.pid):
            os.kill(pid, signal.SIGTERM)
    assert script.returncode == -signal.SIGTERM
    assert sluice.Run(tmp_path).summary["status"] == "interrupted"
    assert any(tmp_path.glob("checkpoints/*.safetensors"))


def test_a_signal_does_not_wait_for_a_long_validation(job, wait_until):
    settings = {"data": {"train": SLOW, "val": SLOW | {"count": 1500}}, "epochs": 1, "store": {"flush_rows": 8}}
    live = job(**settings)
    process = live.start()
    wait_until(lambda: (live.out / "attempts.json").exists() and len(live.rows(split="val")) > 0)
    process.send_signal(signal.SIGTERM)
    assert "saved a checkpoint" in process.finish(timeout=60)
    assert len(live.rows(split="val")) < 1500
    live.train("--resume").assert_same_as(job(**settings).train())


def test_labels_reach_a_terminal_as_text(job, tmp_path):
    names = ["a\x1b[2J", "b\x9b2J\nsluice: forged"]
    pd.DataFrame({"x": range(8), "label": names * 4}).to_csv(tmp_path / "t.csv", index=False)
    done = job(data={"train": {"plugin": "csv", "path": str(tmp_path / "t.csv")}}).train()
    said = curate(done, "sample,action,value\n0,relabel,neither\n", status=2)
    assert "a^[[2J, b^[[2J\n  sluice: forged" in said
    ours, theirs = pty.openpty()
    subprocess.run([PROGRAM, "export", done.out, "--table", "labels"], stdout=theirs, check=True)
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    assert "0,a^[[2J," in shown
    assert "b^[[2J^Jsluice: forged" in shown
    assert table("export", done.out, "--table", "labels").label.tolist() == names * 4


def test_edits_and_the_cache_need_neither_hard_links_nor_locks(job, tmp_path, need, empty_cache):
    (tmp_path / "bare.c").write_text(
        "#include <errno.h>\n"
        + "".join(f"int {name}(void) {{ errno = ENOSYS; return -1; }}\n" for name in ("link", "linkat", "flock"))
    )
    run("-shared", "-fPIC", "-o", tmp_path / "bare.so", tmp_path / "bare.c", program=need("cc", "gcc"))
    bare = {"LD_PRELOAD": str(tmp_path / "bare.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    pd.DataFrame({"x": range(8), "label": ["a", "b"] * 4}).to_parquet(tmp_path / "t.parquet")
    done = job(data={"train": {"plugin": "csv", "path": str(tmp_path / "t.parquet")}}).train(env=bare)
    assert any(empty_cache.iterdir())
    for entry in (1, 2):
        assert f"as entry {entry}" in curate(done, f"sample,action\n{entry},discard\n", env=bare)
