import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from helpers.processes import children_of
from helpers.program import PROGRAM, run

SLOW = {"plugin": "scripted", "count": 63, "busy_microseconds": 300}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def as_rank(rank, address, port):
    return {"RANK": str(rank), "WORLD_SIZE": "2", "LOCAL_RANK": "0", "MASTER_ADDR": address, "MASTER_PORT": port}


def assert_each_sample_once_per_epoch(job, count, epochs):
    rows = job.rows()
    assert sorted(zip(rows.epoch, rows["sample"])) == [(e, s) for e in range(epochs) for s in range(count)]


@pytest.mark.every_libtorch
@pytest.mark.parametrize(("count", "accumulate"), [(129, 1), (150, 2)])
def test_two_ranks_match_one_at_twice_the_batch(job, count, accumulate):
    def make(batch_size):
        data = {
            "train": {"plugin": "synthetic", "count": count},
            "val": {"plugin": "synthetic", "count": 21, "seed": 1},
        }
        signals = ["loss", {"plugin": "witness", "columns": ["loss_again"]}]
        return job(
            data=data | {"batch_size": batch_size},
            accumulate=accumulate,
            signals=signals,
            optimizer={"name": "sgd", "lr": 0.1, "momentum": 0.9},
        )

    one, two = make(64).train(), make(32).train("--ranks", 2, "--enable", "all")
    for name, values in one.weights.items():
        np.testing.assert_allclose(two.weights[name], values, atol=1e-6)
    assert_each_sample_once_per_epoch(two, count, 2)
    assert two.rows(split="val")["sample"].tolist() == [*range(21)] * 2
    assert two.summary["val"] == pytest.approx(one.summary["val"], rel=1e-6)
    pd.testing.assert_frame_equal(two.rows("metrics"), one.rows("metrics"), atol=1e-6)
    assert [path.name for path in two.out.rglob("*.h5")] == ["signals.h5"]

    # The signal saw the model itself: its options, its layers and its loss.
    seen = (one.out / "model-0.txt").read_text()
    assert seen.startswith('mlp\n{"plugin":"mlp","hidden":[8]}\ncross_entropy\nlayers.0\n')
    assert [(two.out / f"model-{rank}.txt").read_text() for rank in (0, 1)] == [seen, seen]
    np.testing.assert_allclose(two.rows().loss_again, two.rows().loss, atol=1e-6)


def test_two_ranks_resume_exactly_and_recording_adds_no_collective_per_step(job):
    settings = {"model": "cnn", "data": {"train": {"plugin": "synthetic", "count": 1000}, "val": 0.1, "batch_size": 4}}
    settings["optimizations"] = "all"
    whole = job(**settings).train("--ranks", 2)
    assert "Warning" not in whole.log
    job(**settings).train("--ranks", 2, "--set", "max_steps=7").train("--ranks", 2, "--resume").assert_same_as(whole)
    # Ranks meet by the clock, so the count varies a little from run to run.
    silent = job(signals=[], **settings).train("--ranks", 2)
    assert whole.summary["cost"]["collectives"] - silent.summary["cost"]["collectives"] < whole.summary["steps"] / 2


def test_torchrun_starts_the_ranks(job):
    started = job()
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    run(*launcher, "--no-python", PROGRAM, "train", started.config, "--out", started.out, program=sys.executable)
    started.assert_same_as(job().train("--ranks", 2))


def test_gloo_takes_a_list_of_interfaces(job):
    listed, port = job(), free_port()
    ranks = [listed.start(env=as_rank(rank, "127.0.0.1", port) | {"GLOO_SOCKET_IFNAME": "lo,lo"}) for rank in (0, 1)]
    logs = [rank.finish(timeout=120) for rank in ranks]
    assert [rank.returncode for rank in ranks] == [0, 0], logs
    assert_each_sample_once_per_epoch(listed, 50, 2)


def listening_addresses(pid):
    sockets = {link.resolve().name for link in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [line.split() for name in Path("/proc/net").glob("tcp*") for line in name.read_text().splitlines()[1:]]
    return {row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}


def test_when_a_local_rank_dies_all_stop_and_the_run_resumes_on_another_number(job, wait_until):
    dying = job(epochs=10**6, data={"train": SLOW}, checkpoint={"every_steps": 3})
    process = dying.start("--ranks", 2)
    wait_until(lambda: any(dying.out.glob("checkpoints/*.safetensors")))
    ranks = children_of(process)
    assert set().union(*map(listening_addresses, ranks)) == {"0100007F"}
    os.kill(ranks[1], signal.SIGKILL)
    assert "rank 1 was killed" in process.finish(timeout=30)
    assert process.returncode == 1
    assert not any(Path(f"/proc/{pid}").exists() for pid in ranks)
    epochs = dying.rows().epoch.max() + 2
    assert_each_sample_once_per_epoch(dying.train("--resume", "--ranks", 3, "--set", f"epochs={epochs}"), 63, epochs)


@pytest.mark.parametrize(("victim", "how"), [(0, signal.SIGKILL), (1, signal.SIGKILL), (1, signal.SIGSTOP)])
def test_a_launchers_rank_names_the_one_that_died_or_hangs(job, wait_until, victim, how):
    dying, port = job(epochs=10**6, data={"train": SLOW}, checkpoint={"every_steps": 3}), free_port()
    ranks = [dying.start(env=as_rank(rank, "127.0.0.1", port)) for rank in (0, 1)]
    try:
        wait_until(lambda: any(dying.out.glob("checkpoints/*.safetensors")))
        ranks[victim].send_signal(how)
        assert f"rank {victim}" in ranks[1 - victim].finish(timeout=30).splitlines()[-1]
        assert ranks[1 - victim].returncode == 1
    finally:
        for rank in ranks:
            rank.kill()
            rank.wait()


def test_ranks_train_across_two_network_namespaces(job, need):
    ip, names = need("ip"), [f"sluice{os.getpid()}-{rank}" for rank in (0, 1)]
    if subprocess.run([ip, "netns", "add", names[0]], capture_output=True).returncode != 0:
        pytest.skip("making network namespaces needs root")
    try:
        run("netns", "add", names[1], program=ip)
        run("-n", names[0], "link", "add", "wire", "type", "veth", "peer", "wire", "netns", names[1], program=ip)
        for rank, name in enumerate(names):
            for command in (f"address add 10.77.0.{rank + 1}/24 dev wire", "link set wire up", "link set lo up"):
                run("-n", name, *command.split(), program=ip)
        apart = job()
        ranks = [
            apart.start(env=as_rank(rank, "10.77.0.1", "29500"), prefix=[ip, "netns", "exec", name])
            for rank, name in enumerate(names)
        ]
        logs = [rank.finish(timeout=120) for rank in ranks]
        assert [rank.returncode for rank in ranks] == [0, 0], logs
        apart.assert_same_as(job().train("--ranks", 2))
    finally:
        for name in names:
            subprocess.run([ip, "netns", "delete", name], capture_output=True)


def test_ranks_that_start_again_on_a_launchers_store_do_not_meet_their_old_keys(job):
    store = torch.distributed.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    shared = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(store.port),
        "WORLD_SIZE": "2",
        "TORCHELASTIC_USE_AGENT_STORE": "True",
    }
    twice = job()
    for epochs in (1, 2):
        # Only the launcher of the rank that failed has counted a restart.
        variables = [
            shared | {"RANK": str(rank), "TORCHELASTIC_RESTART_COUNT": str(rank * (epochs - 1))} for rank in (0, 1)
        ]
        ranks = [twice.start("--resume", "--set", f"epochs={epochs}", env=own) for own in variables]
        assert [(rank.finish(timeout=120), rank.returncode)[1] for rank in ranks] == [0, 0]
    assert len(twice.rows()) == 100


def test_cores_that_slurm_has_shared_out_are_not_divided_again(job):
    unlimited = ["env", "-u", "OMP_NUM_THREADS"]

    def threads(**variables):
        store = torch.distributed.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
        shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(store.port), "TORCHELASTIC_USE_AGENT_STORE": "True"}
        shared |= {"SLURM_STEP_NUM_TASKS": "2", **variables}
        own = job(max_steps=1)
        for rank in [
            own.start(env=shared | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank}, prefix=unlimited) for rank in "01"
        ]:
            rank.finish(timeout=120)
        return own.summary["threads_per_rank"]

    alone = job(max_steps=1)
    alone.start(prefix=unlimited).finish(timeout=120)
    cores = alone.summary["threads_per_rank"]
    assert threads() == max(cores // 2, 1)
    assert threads(SLURM_CPUS_PER_TASK=str(len(os.sched_getaffinity(0)))) == cores
