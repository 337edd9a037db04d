"""Fine-tuning a language model on maths.jsonl: Sluice, recording every token, against peers that record nothing.

SLUICE_BENCH_MODEL names another model, and SLUICE_BENCH_PEERS, parted by semicolons, narrows the peers.
"""

import os
import sys
from statistics import median

from benchmarks import language_peers
from benchmarks.measure import Peer, data_folder, fresh_run, interleave, ratio, show, spread, step_ms
from benchmarks.speed import KEEP_MEMORY

STEPS = 3
ROUNDS = 3
PEERS = "TRL float32;TRL bfloat16;TRL bfloat16 checkpointing;tuned float32;tuned bfloat16"
OWN = ["sequence_packing", "chunked_loss", "fused_lora", "fused_rms_norm", "fused_rotary", "fused_gate"]
FASTEST = ["all", "mixed_precision"]


def config_of(folder, weights, **changes):
    lines = (data_folder() / "maths.jsonl").read_text().splitlines(keepends=True)
    size = language_peers.BATCH
    batches = ["".join(lines[step * size : (step + 1) * size]) for step in range(STEPS + 1)]
    # The longest comes first and is not timed, so that each side has all the memory that it needs.
    (folder / "chats.jsonl").write_text("".join(sorted(batches, key=len, reverse=True)))
    lora = {"rank": language_peers.RANK, "alpha": language_peers.ALPHA} if weights == "LoRA" else None
    train = {"plugin": "chat", "path": str(folder / "chats.jsonl")}
    return {
        "device": "cpu",
        "epochs": 1,
        "model": {"plugin": "pretrained", "name": language_peers.MODEL, "lora": lora},
        "data": {"train": train, "batch_size": language_peers.BATCH, "shuffle": False},
        "optimizer": {"name": "adamw", "lr": language_peers.RATE},
        "optimizations": FASTEST,
        **changes,
    }


def trial(folder, config, peaks, *arguments):
    def run():
        job = fresh_run(folder, config, *arguments)
        peaks.append(job.summary["cost"]["peak_host_bytes"] >> 20)
        return step_ms(job)

    return run


def contest(folder, weights):
    """One peer at a time, since together they would not fit into memory."""
    config = config_of(folder, weights)
    for style in os.environ.get("SLUICE_BENCH_PEERS", PEERS).split(";"):
        command = [sys.executable, "-m", "benchmarks.language_peers", folder / "chats.jsonl", style, weights]
        peer = Peer(command, STEPS, os.environ | KEEP_MEMORY, warm_up=1)
        peaks = []
        results = interleave({"ours": trial(folder, config, peaks), "theirs": peer}, ROUNDS)
        times = f"{ratio(results['theirs'], results['ours']):.2f}"
        yield [weights, style, *(spread(ms, 4) for ms in results.values()), times, median(peaks), peer.peak_mib()]
        peer.close()


def language_model(folder):
    header = ["ms per step", "Peer", "Sluice", "The peer", "Times as fast", "Peak MiB", "The peer's"]
    show(header, (row for weights in ("LoRA", "All weights") for row in contest(folder, weights)))


def language_ablation(folder):
    """With LoRA."""
    config = config_of(folder, "LoRA")
    unshared = [*FASTEST, {"plugin": "sequence_packing", "share_prefixes": False}]
    cases = {"nothing": (config,), "recording": (config | {"signals": []},)}
    cases |= {name: (config, "--disable", name) for name in ["mixed_precision", *OWN]}
    cases["share_prefixes"] = (config | {"optimizations": unshared},)
    peaks = {name: [] for name in cases}
    results = interleave({name: trial(folder, case[0], peaks[name], *case[1:]) for name, case in cases.items()}, ROUNDS)
    rows = [
        [name, spread(ms, 4), f"{ratio(ms, results['nothing']):.2f}", median(peaks[name])]
        for name, ms in results.items()
    ]
    show(["Without", "ms per step", "Times as long", "Peak MiB"], rows)
