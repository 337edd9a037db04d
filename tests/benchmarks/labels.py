"""Finding planted label errors, against cleanlab, and what acting on the flags buys."""

import shutil
from statistics import mean

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from playwright.sync_api import sync_playwright
from scipy.special import softmax
from sklearn.metrics import average_precision_score, f1_score

from benchmarks.measure import fresh_run, seconds_of, show, spread, time_and_memory
from helpers import fashion, files
from helpers.program import merged, plugin_folders, run, table

# The method's constants were chosen on seeds 0 to 9.
SEEDS = (101, 102, 103)


def noisy_config(folder, model, kind, rate, seed):
    noisy = fashion.with_errors(fashion.labels(), kind, rate, seed)
    (folder / "labels").write_bytes(fashion.idx_bytes(noisy))
    config = fashion.reference_config(model) | {"seed": seed, "optimizations": "all"}
    config["data"]["train"]["labels"] = str(folder / "labels")
    return config, noisy


def with_cleanlab(folder, config, noisy, wrong):
    """Its best average precision and best F1 over its settings, from five folds of the same model."""
    images, folds = fashion.images(), np.arange(len(noisy)) % 5
    probabilities = np.zeros((len(noisy), 10))
    for fold in range(5):
        data = {
            split: files.hdf5(folder / f"{split}.h5", images[part], noisy[part])
            for split, part in (("train", folds != fold), ("val", folds == fold))
        }
        logits = {"signals": [{"plugin": "witness", "columns": ["logits"]}], "plugin_path": plugin_folders("witness")}
        rows = fresh_run(folder, merged(config, {"data": data, **logits})).rows(split="val")
        probabilities[folds == fold] = softmax(np.stack(rows.query("epoch == epoch.max()").logits), 1)
    scores = [
        get_label_quality_scores(noisy, probabilities, method=m)
        for m in ("self_confidence", "normalized_margin", "confidence_weighted_entropy")
    ]
    filters = (
        "prune_by_noise_rate",
        "prune_by_class",
        "both",
        "confident_learning",
        "predicted_neq_given",
        "low_self_confidence",
        "low_normalized_margin",
    )
    flags = [find_label_issues(noisy, probabilities, filter_by=f, n_jobs=1) for f in filters]
    if not wrong.any():
        return f"{min(f.sum() for f in flags)} flagged"
    return (
        f"{max(average_precision_score(wrong, -s) for s in scores):.3f}, {max(f1_score(wrong, f) for f in flags):.3f}"
    )


def suspects(folder):
    cases = [("mlp", kind, rate) for rate in (0.1, 0.02, 0.3) for kind in ("any class", "look-alike")]
    cases += [
        ("mlp", "next class", 0.1),
        ("mlp", "one way", 0.1),
        ("mlp", "any class", 0),
        ("cnn", "look-alike", 0.1),
    ]

    def row(model, kind, rate):
        results = []
        for seed in SEEDS if (model, rate) == ("mlp", 0.1) and kind in ("any class", "look-alike") else SEEDS[:1]:
            config, noisy = noisy_config(folder, model, kind, rate, seed)
            ranked = table("suspects", fresh_run(folder, config).out).sort_values("sample")
            wrong = noisy != fashion.labels()
            if rate:
                results.append(
                    [
                        average_precision_score(wrong, ranked.score),
                        f1_score(wrong, ranked.flagged),
                        average_precision_score(wrong, -ranked.aum),
                    ]
                )
        ours = [spread(values) if len(values) > 1 else f"{values[0]:.3f}" for values in zip(*results)] or [
            "",
            f"{ranked.flagged.sum()} flagged",
            "",
        ]
        return [model, f"{rate:.0%} {kind}" if rate else "none", *ours, with_cleanlab(folder, config, noisy, wrong)]

    show(
        ["model", "planted errors", "average precision", "F1", "AUM's precision", "cleanlab's precision, F1"],
        (row(*case) for case in cases),
    )


def curation(folder):
    def accuracies(kind, seed):
        config, _ = noisy_config(folder, "mlp", kind, 0.2, seed)
        first = fresh_run(folder, config)
        flagged, found = table("suspects", first.out).query("flagged == 1"), [first.summary["val"]["accuracy"]]
        for action in ("discard", "relabel"):
            flagged.assign(action=action, value=flagged.suggested if action == "relabel" else "").to_csv(
                folder / "edits.csv"
            )
            found.append(fresh_run(folder, config | {"edits": str(folder / "edits.csv")}).summary["val"]["accuracy"])
        return found

    rows = [
        [kind, *(f"{mean(v):.4f}" for v in zip(*(accuracies(kind, seed) for seed in SEEDS)))]
        for kind in ("any class", "look-alike")
    ]
    show(["20% errors", "accuracy before", "flags discarded", "flags relabelled"], rows)


def scale(folder):
    rows = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for count, epochs in ((100_000, 10), (100_000, 100), (1_000_000, 10)):
            data = {
                "train": {"plugin": "synthetic", "count": count, "shape": [1, 8, 8], "classes": 10},
                "batch_size": 1000,
            }
            config = {
                "epochs": epochs,
                "model": {"plugin": "mlp", "hidden": [16]},
                "data": data,
                "signals": ["loss", "classification"],
            }
            out = fresh_run(folder, config, "--enable", "all").out
            ranking, report = time_and_memory("suspects", out), out / "report.html"
            writing = seconds_of(lambda out=out: run("report", out))
            opening = seconds_of(lambda report=report: (page.goto(report.as_uri()), page.screenshot()))
            rows.append(
                [
                    f"{count:,} × {epochs}",
                    *ranking,
                    f"{writing:.1f}",
                    f"{report.stat().st_size / 1e6:.1f}",
                    f"{opening:.2f}",
                ]
            )
    show(["samples × epochs", "s to rank", "peak MiB", "s to write the report", "its MB", "s to open it"], rows)
