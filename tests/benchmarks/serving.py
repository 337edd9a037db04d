"""sluice serve on a large run, and what an open page costs a live one."""

import os
import re
import shutil
import time
from collections import defaultdict
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.measure import busy_process, fresh_run, interleave, ratio, seconds_of, show, spread, step_ms
from helpers.program import Job
from helpers.served import Server

QUERIES = {
    "the ranking": {},
    "sort by a mean": {"sort": "margin"},
    "sort by a last value": {"sort": "last loss"},
    "filter by class and flag": {"label": 3, "state": "unflagged"},
    "filter by a range, and sort": {"ranges": [{"column": "confidence", "from": 0.1}], "sort": "el2n"},
    "search": {"search": "77"},
    "one step": {"step": 5000},
}


def config_for(count, batch_size, side, hidden, epochs):
    data = {"plugin": "synthetic", "count": count, "shape": [1, side, side], "classes": 10}
    return {
        "epochs": epochs,
        "model": {"plugin": "mlp", "hidden": hidden},
        "data": {"train": data, "batch_size": batch_size},
        "signals": ["loss", "classification"],
        "optimizations": "all",
    }


def serve(folder):
    out = fresh_run(folder, config_for(1_000_000, 1000, 8, [16], 10)).out
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        with Server(out) as server:
            page.goto(server.address)
            page.wait_for_selector(".card")
            rows = [["first view", f"{time.perf_counter() - started:.1f} s"]]
            server.ranked()
            rows.append(["ranked", f"{time.perf_counter() - started:.1f} s"])
            page.close()
            for name, query in QUERIES.items():
                seconds = [seconds_of(lambda query=query: server.cards(60, **query)) for _ in range(5)]
                rows.append([name, f"{1000 * median(seconds):.0f} ms"])
            later = {"query": {"table": "samples/train"}, "selection": server.cards()["selection"], "first": 500_000}
            rows.append(["a later page", f"{1000 * seconds_of(lambda: server.ask('cards', **later)):.0f} ms"])
            peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]
    show(["1,000,000 samples, 10 epochs", ""], [*rows, ["peak memory", f"{int(peak) >> 10} MiB"]])


def busy_seconds(core):
    user, nice, system = map(
        int, re.search(rf"^cpu{core} (\d+) (\d+) (\d+)", Path("/proc/stat").read_text(), re.M).groups()
    )
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def watched(folder):
    """The run has one core, and the server and the browser share another. Virtual cores can slow each other, which a
    process that only spins there shows."""
    job = Job(folder / "job", config_for(60_000, 64, 28, [256, 128, 100], 10) | {"threads": 1})
    own, spare, *others = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {spare})
    loads = defaultdict(list)

    @contextmanager
    def open_page():
        with Server("--wait", job.out) as server, chromium.new_page() as page:
            page.goto(server.address)
            page.wait_for_selector(".card")
            yield

    neighbours = {"alone": nullcontext, "with a page open": open_page, "beside a spinning process": busy_process}

    def trial(name):
        shutil.rmtree(job.out, ignore_errors=True)
        started, busy = time.perf_counter(), busy_seconds(spare)
        process = job.start(prefix=["taskset", "-c", str(own)])
        with neighbours[name]():
            process.finish()
        loads[name].append(100 * (busy_seconds(spare) - busy) / (time.perf_counter() - started))
        return step_ms(job)

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        results = interleave({name: lambda name=name: trial(name) for name in neighbours}, 7)
    os.sched_setaffinity(0, {own, spare, *others})
    show(
        ["", "ms per step", "÷ alone", "% of the other core in use"],
        [[name, spread(ms), f"{ratio(ms, results['alone']):.3f}", spread(loads[name])] for name, ms in results.items()],
    )
