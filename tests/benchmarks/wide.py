"""Everything that users wait for, at three sizes, beside the usual tool. docs/performance.md gives the method."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import NamedTuple

from benchmarks import wide_calls as calls
from benchmarks import wide_inputs as inputs
from benchmarks.measure import interleave, show
from helpers.program import BUILD, PROGRAM

# Ten times the input may cost this many times as much, since sorting and the caches take their share.
MOST_GROWTH = 15


@dataclass(frozen=True)
class Row:
    make: Callable
    count: int
    name: str
    ours: str | Callable  # the program's arguments, or a call
    tool: str = ""
    theirs: Callable | None = None
    is_scaled: bool = True

    @property
    def title(self):
        return f"{self.make.__name__}: {self.name}"

    def counts(self, scale):
        """A small input, then one and ten times the size."""
        count = round(self.count * scale)
        return [max(count // 100, 100), count, 10 * count] if self.is_scaled else [self.count]


ROWS = [
    Row(inputs.samples, 100_000, "`train`", "train run.json --out out"),
    Row(inputs.samples, 100_000, "`predict`", "predict run"),
    Row(inputs.samples, 100_000, "`suspects`", "suspects run", "cleanlab", calls.cleanlab_rank),
    Row(inputs.samples, 100_000, "`report`", "report run"),
    Row(inputs.samples, 100_000, "`serve`, until ranked", calls.serve),
    Row(inputs.samples, 100_000, "`export --hdf5`", "export run --hdf5 out", "h5py", calls.h5py_write),
    Row(inputs.samples, 10_000, "`export`, as CSV", "export run", "pandas", calls.pandas_write),
    Row(inputs.samples, 100_000, "`sluice.read`", calls.read, "h5py and pandas", calls.h5py_read),
    Row(inputs.samples, 100_000, "`Run.suspects`", calls.run_suspects),
    Row(inputs.samples, 100, "`plugins`", "plugins", is_scaled=False),
    Row(inputs.samples, 100, "`doctor`", "doctor", is_scaled=False),
    Row(inputs.samples, 100, "`validate`", f"validate '{BUILD}/lib/sluice/plugins/mlp.so'", is_scaled=False),
    Row(inputs.table, 100_000, "`check`", "check run.json", "pandas", calls.pandas_read),
    Row(inputs.table, 100_000, "`curate --edits`", "curate out --edits edits.csv"),
    Row(inputs.table, 100_000, "`export --table labels`", "export run --table labels"),
    Row(inputs.table, 100_000, "`export --dataset`", "export run --dataset out", "pandas", calls.pandas_clean),
    Row(inputs.table, 5_000, "`duplicates`", "duplicates run", "scikit-learn", calls.sklearn_neighbours),
    Row(inputs.table, 5_000, "`audit`", "audit table.csv --out out", "cleanlab", calls.cleanlab_table),
    Row(inputs.texts, 5_000, "`check`", "check run.json", "tokenizers", calls.tokenizers_encode),
    Row(inputs.texts, 5_000, "`duplicates`", "duplicates run"),
    Row(inputs.photos, 1_000, "`duplicates`", "duplicates run", "Pillow", calls.pillow_hashes),
    Row(inputs.photos, 1_000, "`quality`", "quality run", "Pillow", calls.pillow_quality),
    Row(inputs.photos, 1_000, "`report`", "report run"),
    Row(inputs.photos, 1_000, "`export --dataset`", "export run --dataset out", "shutil", calls.shutil_copy),
    Row(inputs.boxes, 4_000, "`check`", "check run.json", "pycocotools", calls.pycocotools_read),
    Row(inputs.boxes, 4_000, "`predict`", "predict run", "pycocotools", calls.pycocotools_evaluate),
    Row(inputs.boxes, 4_000, "`suspects`", "suspects run --table instances"),
    Row(inputs.boxes, 4_000, "`report`", "report run"),
    Row(inputs.boxes, 4_000, "`curate --edits`", "curate out --edits edits.csv"),
    Row(inputs.boxes, 4_000, "`export --dataset`", "export run --dataset out", "json", calls.json_clean),
    Row(inputs.crowds, 4_000, "`curate --edits`", "curate out --edits edits.csv"),
    Row(inputs.crowds, 4_000, "`export --dataset`", "export run --dataset out", "json", calls.json_clean),
    Row(inputs.embedded, 5_000, "`suspects`", "suspects run", "cleanlab", calls.cleanlab_embedded),
    Row(inputs.embedded, 5_000, "`curate --accept`", "curate out --accept"),
    Row(inputs.embedded, 5_000, "`report`", "report run"),
    Row(inputs.sparse, 400, "`suspects`", "suspects run", is_scaled=False),
    Row(inputs.outputs, 100_000, "`Recorder`", calls.recorder),
    Row(inputs.outputs, 10_000, "`sluice.train`", calls.train, "PyTorch", calls.torch_loop),
    Row(inputs.outputs, 100, "`sluice.export`", calls.export, "PyTorch", calls.torch_export, is_scaled=False),
]


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    mebibytes: float


def folder_with(make, count, work):
    folder = work / f"{make.__name__}-{count}"
    if not (folder / "made").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder, count)
        (folder / "made").touch()
    return folder


def clear(folder):
    shutil.rmtree(folder / "out", ignore_errors=True)
    for name in ("out", "timed"):
        (folder / name).unlink(missing_ok=True)


def cost_of(action, folder):
    """GNU time is the parent because a child inherits its parent's peak. A call times itself, without its imports."""
    clear(folder)
    is_call = callable(action)
    command = [sys.executable, "-m", calls.__name__, action.__name__] if is_call else [PROGRAM, *shlex.split(action)]
    if command[1] == "curate":
        inputs.link_run(folder / ("unedited" if (folder / "unedited").exists() else "run"), folder / "out")
    cold = {"SLUICE_CACHE": str(folder / "out")} if command[1] == "check" else {}
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    timing = [shutil.which("time"), "-f", "%e %U %S %M"]
    done = subprocess.run([*timing, *command], cwd=folder, env=os.environ | cold, **streams)
    if done.returncode != 0:
        raise SystemExit(f"{shlex.join(map(str, command))} has failed in {folder}:\n{done.stderr}")
    seconds, user, system, kibibytes = map(float, done.stderr.split()[-4:])
    times = map(float, (folder / "timed").read_text().split()) if is_call else (seconds, user + system)
    clear(folder)
    return Cost(*times, kibibytes / 1024)


def growth(counts, values, least):
    """How many times as much ten times the input costs, beyond what a small one does.

    A difference under `least`, or under a quarter of the cost, may be noise and counts as that much.
    """
    small, once, tenfold = values
    least = max(least, once / 4)
    return 10 * (tenfold - small) / max(once - small, least) * (counts[1] - counts[0]) / (counts[2] - counts[0])


def growths(counts, costs):
    """Of the processor time and of the memory."""
    if len(counts) < 3 or counts[1] <= counts[0]:
        return {}
    _, processor_seconds, mebibytes = zip(*costs)
    return {"time": growth(counts, processor_seconds, 0.05), "memory": growth(counts, mebibytes, 10)}


def cells(counts, costs):
    seconds, processor_seconds, mebibytes = zip(*costs)
    listed = [
        " / ".join(f"{value:.{2 if value < 10 else 1}f}" for value in own) for own in (seconds, processor_seconds)
    ]
    times = growths(counts, costs).get("time")
    return [*listed, " / ".join(f"{value:,.0f}" for value in mebibytes), "" if times is None else f"{times:.0f}"]


def lines_of(row, work, scale, rounds, findings):
    counts = row.counts(scale)
    actions = {"ours": row.ours} | ({"theirs": row.theirs} if row.theirs else {})
    costs = {name: [] for name in actions}
    for count in counts:
        folder = folder_with(row.make, count, work)
        trials = {name: partial(cost_of, action, folder) for name, action in actions.items()}
        for name, results in interleave(trials, rounds).items():
            costs[name].append(Cost(*map(median, zip(*results))))
    yield [row.title, " / ".join(f"{count:,}" for count in counts), *cells(counts, costs["ours"])]
    for what, times in growths(counts, costs["ours"]).items():
        if times > MOST_GROWTH:
            findings.append(
                f"{row.title} grows faster than its input: {times:.0f} times the {what} for ten times that."
            )
    if row.theirs:
        yield [f"– {row.tool}", "", *cells(counts, costs["theirs"])]
        for what, ours, theirs in zip(("time", "processor time", "memory"), costs["ours"][-1], costs["theirs"][-1]):
            if ours > 1.1 * theirs:
                findings.append(f"{row.title} takes {ours / max(theirs, 0.01):.1f} times the {what} of {row.tool}.")


def wide(work, patterns, scale, rounds):
    chosen = [row for row in ROWS if any(re.search(one, row.title.replace("`", "")) for one in patterns)]
    if not chosen:
        raise SystemExit("--rows matches none of:\n" + "\n".join(row.title.replace("`", "") for row in ROWS))
    findings = []
    lines = (line for row in chosen for line in lines_of(row, work.resolve(), scale, rounds, findings))
    show(["", "Sizes", "Seconds", "Processor seconds", "Peak MiB", "Growth"], lines)
    print("", *(f"- {finding}" for finding in findings), sep="\n")
