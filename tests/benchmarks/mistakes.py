"""Labels that people got wrong, and copies that people judged. docs/performance.md describes the data."""

import shutil

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score

from benchmarks.measure import data_folder, fresh_run, seconds_of, show, time_and_memory
from benchmarks.with_cleanlab import at_its_best, cleanlab_verdicts, embeddings
from helpers import files
from helpers.program import run, table


def figures(wrong, scores, flags):
    if not wrong.any():
        return f"{flags.sum()} flagged"
    return f"{average_precision_score(wrong, scores):.3f} / {f1_score(wrong, flags):.3f}"


def audited(folder, rows, *arguments):
    """Returns the seconds, the suspects in the table's order, and the frozen features. `rows` must lack the truth."""
    rows.to_csv(folder / "rows.csv", index=False)
    out = folder / "audit"
    shutil.rmtree(out, ignore_errors=True)
    seconds = seconds_of(lambda: run("audit", folder / "rows.csv", "--out", out, *arguments))
    return seconds, table("suspects", out).sort_values("sample"), embeddings(out)


def on_features(folder, features, labels, wrong, epochs, signals):
    data = {"train": files.hdf5(folder / "features.h5", features, labels)}
    config = {"model": "mlp", "epochs": epochs, "data": data, "signals": signals, "optimizations": "all"}
    ranked = table("suspects", fresh_run(folder, config).out).sort_values("sample")
    return figures(wrong, ranked.score, ranked.flagged)


def mistakes(folder):
    data = data_folder()
    photos, news = pd.read_csv(data / "photos/labels.csv").sort_values("file"), pd.read_csv(data / "news.csv")
    sets = {
        "photos": (photos, "file", ["label", "single", "truth"], ["--images", data / "photos/images"]),
        "news": (news, "text", ["label", "truth"], []),
    }
    columns = {}
    for name, (rows, inputs, labellings, arguments) in sets.items():
        seconds, ranked, features = audited(folder, rows[[inputs, "label"]], *arguments)
        for labelling in labellings:
            labels, wrong = pd.factorize(rows[labelling], sort=True)[0], (rows[labelling] != rows.truth).to_numpy()
            theirs = at_its_best(*cleanlab_verdicts(features, labels), wrong)
            column = columns[f"{name}, `{labelling}`"] = {"cleanlab": figures(wrong, *theirs)}
            for title, signals in (("", ["classification", "embedding"]), (", no embeddings", ["classification"])):
                for epochs in (3, 10, 50):
                    column[f"{epochs} epochs{title}"] = on_features(folder, features, labels, wrong, epochs, signals)
            if labelling == "label":
                column |= {"`audit`": figures(wrong, ranked.score, ranked.flagged), "Its seconds": f"{seconds:.0f}"}
    found = pd.DataFrame(columns).fillna("")
    show(["", *found.columns], found.itertuples())


def leaks(folder):
    data = data_folder() / "leaks"
    seconds = seconds_of(lambda: run("audit", data, "--out", folder / "audit"))
    found = table("duplicates", folder / "audit").query("split == 'val'")
    judged = found["sample"].isin(pd.read_csv(data / "pairs.csv").val)
    score = found.score.where(found.other_split == "train", 0)
    show(["average precision / F1", "seconds to audit"], [[figures(judged, score, found.leak), f"{seconds:.0f}"]])


def copies(folder):
    """Clustered rows, of which one in a hundred is a slightly changed copy."""
    rows = []
    for count in (100_000, 1_000_000):
        random = np.random.default_rng(0)
        inputs = random.standard_normal((count, 256), "float32")
        inputs += random.standard_normal((1000, 256), "float32")[random.integers(0, 1000, count)]
        copied = count // 100
        inputs[-copied:] = inputs[:copied] + random.normal(0, 0.1, (copied, 256))
        data = {"train": files.hdf5(folder / "rows.h5", inputs, np.arange(count) % 2), "batch_size": 1000}
        out = fresh_run(folder, {"model": {"plugin": "mlp", "hidden": [8]}, "data": data, "signals": []}).out
        with open(folder / "copies.csv", "w") as listed:
            seconds, mebibytes = time_and_memory("duplicates", out, stdout=listed)
        found = pd.read_csv(folder / "copies.csv")
        is_copy = (found["sample"] < copied) | (found["sample"] >= count - copied)
        rows.append([f"{count:,}", seconds, mebibytes, f"{f1_score(is_copy, found.flagged):.3f}"])
    show(["rows of 256 values", "seconds", "peak MiB", "F1"], rows)
