"""sluice suspects and sluice curate."""

import signal

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, f1_score

from helpers import fashion, files
from helpers.edits import curate
from helpers.program import SAME_BITS, Job, run, table

SIGNALS = ["loss", "classification"]


@pytest.mark.uninstrumented
@pytest.mark.parametrize(("kind", "precision", "f1"), [("any class", 0.96, 0.85), ("look-alike", 0.85, 0.80)])
def test_planted_label_errors_are_found(tmp_path, kind, precision, f1):
    true = fashion.labels()
    noisy = fashion.with_errors(true, kind, 0.1, seed=100)
    (tmp_path / "labels").write_bytes(fashion.idx_bytes(noisy))
    config = fashion.reference_config("mlp")
    job = Job(tmp_path, config).train(
        "--enable", "all", "--set", "data.train.labels=labels", "--set", "data.val=null", env=SAME_BITS
    )
    ranked = table("suspects", job.out)
    wrong = (noisy != true)[ranked["sample"]]
    assert ranked.score.is_monotonic_decreasing
    assert average_precision_score(wrong, ranked.score) >= precision
    assert f1_score(wrong, ranked.flagged) >= f1
    names = np.array(config["data"]["train"]["classes"])
    assert (ranked.label == names[noisy[ranked["sample"]]]).all()
    assert (ranked.suggested == names[true[ranked["sample"]]])[wrong].mean() > 0.85


def test_errors_in_a_small_set_are_flagged_while_the_model_is_still_unsure(job, tmp_path, random):
    labels = np.arange(300) % 3
    inputs = (4 * np.eye(3)[labels] + random.normal(0, 0.5, (300, 3))).astype("float32")
    labels[:6] = (labels[:6] + 1) % 3
    data = {"train": files.hdf5(tmp_path / "d.h5", inputs, labels), "batch_size": 64}
    done = job(model={"plugin": "mlp", "hidden": [32]}, epochs=20, data=data, signals=SIGNALS).train()
    ranked = table("suspects", done.out)
    assert ranked.confidence.median() < 0.75
    assert sorted(ranked["sample"][:6]) == [*range(6)]
    assert ranked.flagged.sum() == 6
    first = ranked["sample"][0]
    curate(done, f"sample,action\n{first},discard\n")
    assert table("suspects", done.out, index_col="sample").loc[first, ["flagged", "discarded"]].tolist() == [0, 1]


def test_the_standard_scores_match_their_definitions(job):
    done = job(epochs=8, signals=SIGNALS, optimizer={"lr": 0.03}).train()
    rows = done.rows().assign(right=lambda r: r.label == r.prediction).groupby("sample")
    expected = {
        "aum": rows.margin.mean(),
        "confidence": rows.confidence.mean(),
        "variability": rows.confidence.std(ddof=0),
        "el2n": rows.el2n.mean(),
        "forgetting": rows.right.apply(lambda right: (np.diff(right.astype(int)) < 0).sum() if right.any() else np.inf),
    }
    assert {0, 1, np.inf} <= set(expected["forgetting"])
    for name, values in expected.items():
        ranked = table("suspects", done.out, "--score", name)
        np.testing.assert_allclose(ranked[name], values[ranked["sample"]], atol=1e-6)
        np.testing.assert_allclose(ranked.score, ranked[name] * (-1 if name in ("aum", "confidence") else 1))
        assert ranked.score.is_monotonic_decreasing


def test_a_regression_is_ranked_by_loss(job, tmp_path, random):
    inputs = random.normal(size=(200, 3)).astype("float32")
    values = inputs.sum(1) + random.normal(0, 0.1, 200)
    values[[5, 77]] += 4
    done = job(
        epochs=10,
        data={"train": files.hdf5(tmp_path / "d.h5", inputs, values)},
        optimizer={"lr": 0.02},
        signals=["loss", "regression"],
    ).train()
    first = table("suspects", done.out).head(2)
    assert (set(first["sample"]), first.flagged.sum()) == ({5, 77}, 2)
    np.testing.assert_allclose(first.label, values[first["sample"]], rtol=1e-6)
    np.testing.assert_allclose(first.suggested, first.label - 4, atol=1)


def test_a_run_without_the_signals_is_told_which(job):
    done = job(max_steps=2).train()
    assert 'the signal "classification"' in run("suspects", done.out, status=2).stderr
    assert table("suspects", done.out, "--score", "loss").score.notna().tolist() == [True] * 16 + [False] * 34


def test_edits_take_effect_on_resume_and_a_new_run_can_start_from_them(job):
    done = job(epochs=3, signals=SIGNALS).train()
    other = (done.rows().set_index("sample").label[3].iloc[0] + 1) % 4
    curate(
        done,
        f"Sample;Action;Value\r\n1;discard;\r\n2;Discard\r\n2;restore;\r\n3.0;relabel;{other}\r\n4;weight;0,5\r\n;;\r\n",
        "utf-8-sig",
    )
    after = done.train("--resume", "--set", "epochs=5").rows().query("epoch > 2")
    assert done.summary["edits"] == [{"step": 21, "entries": 1}]
    assert sorted(after["sample"]) == sorted([0, *range(2, 50)] * 2)
    assert set(after.query("sample == 3").label) == {other}
    from_run, from_file = (
        job(edits=str(source), signals=SIGNALS).train() for source in (done.out, done.folder / "edits.csv")
    )
    from_run.assert_same_as(from_file)
    assert 1 not in set(from_run.rows()["sample"])


def test_a_weight_scales_the_samples_gradient(job, tmp_path):
    (tmp_path / "half.csv").write_text("sample,action,value\n" + "".join(f"{i},weight,0.5\n" for i in range(50)))
    halved = job(edits=str(tmp_path / "half.csv"), optimizer={"name": "sgd", "lr": 0.2}).train()
    pd.testing.assert_frame_equal(halved.rows(), job(optimizer={"name": "sgd", "lr": 0.1}).train().rows())


def test_a_file_with_one_bad_line_is_refused_whole(job):
    done = job().train()
    for line, says in {
        "50,discard,": 'unknown sample "50"',
        "2,relabel,cat": 'unknown class "cat"',
        "2,delete,": 'unknown action "delete"',
        "2,acept,": 'unknown action "acept"; did you mean "accept"?',
        "2,,1": "has a value but no action",
        "2,weight,-1": "the weight -1 is negative",
    }.items():
        assert f"edits.csv, line 3: {says}" in curate(done, f"sample,action,value\n1,discard,\n{line}\n", status=2)
    assert not (done.out / "edits").exists()


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_live_run_takes_edits_up_and_replays_them_at_the_same_step(job, wait_until, ranks):
    slow = {"train": {"plugin": "scripted", "busy_microseconds": 500}, "batch_size": 4}
    live = job(epochs=10**6, data=slow, store={"flush_rows": 8}, optimizations=["prefetch"])
    process = live.start("--ranks", ranks)
    wait_until(lambda: any(live.out.glob("segments/*.h5")))
    curate(live, "sample,action,value\n" + "".join(f"{i},discard,\n" for i in range(0, 64, 2)))
    wait_until((live.out / "edits/applied.json").exists)
    process.send_signal(signal.SIGTERM)
    process.finish()
    arguments = "--resume", "--ranks", ranks, "--set", f"epochs={live.summary['epochs'] + 2}"
    for checkpoint in live.out.glob("checkpoints/*"):
        checkpoint.unlink()  # as if it had been killed before its first one
    before, step = live.rows(), live.summary["edits"][0]["step"]
    rows = live.train(*arguments).rows()
    pd.testing.assert_frame_equal(rows[: len(before)], before)
    assert set(rows[rows.step >= step]["sample"] % 2) == {1}
    assert set(rows[rows.step < step]["sample"] % 2) == {0, 1}


def test_a_corrected_value_starts_its_history_over(job, tmp_path, random):
    inputs = random.uniform(-1, 1, (200, 1)).astype("float32")
    values = 3 * inputs[:, 0] + random.normal(0, 0.1, 200)
    true, values[7] = values[7], 30
    done = job(epochs=5, data={"train": files.hdf5(tmp_path / "d.h5", inputs, values)}, optimizer={"lr": 0.02}).train()
    assert table("suspects", done.out).loc[0, ["sample", "flagged"]].tolist() == [7, 1]
    curate(done, f"sample,action,value\n7,relabel,{true}\n")
    assert np.isnan(table("suspects", done.out, index_col="sample").score[7])
    own = done.train("--resume", "--set", "epochs=8").rows().query("sample == 7 and epoch >= 5")
    ranked = table("suspects", done.out, index_col="sample").loc[7]
    assert ranked.score == pytest.approx(np.average(own.loss, weights=own.epoch + 1), rel=1e-5)
    assert not ranked.flagged


def test_edits_to_a_finished_run_are_said_to_need_more_epochs(job):
    done = job().train()
    curate(done, "sample,action\n1,discard\n")
    assert "have not taken effect" in done.train("--resume").log
    assert "--set epochs=3" in done.log
    assert "have not taken effect" not in done.train("--resume", "--set", "epochs=3").log


def test_edits_to_validation_samples_have_their_effect(job):
    done = job(data={"val": 0.2}, signals=SIGNALS).train()
    before = done.rows(split="val").set_index("sample").query("epoch == 1")
    gone, relabelled, weighted = before.index[:3]
    other = (before.label[relabelled] + 1) % 4
    curate(done, f"sample,action,value\n{gone},discard,\n{relabelled},relabel,{other}\n{weighted},weight,3\n")
    after = done.train("--resume", "--set", "epochs=3").rows(split="val").set_index("sample").query("epoch == 2")
    assert set(before.index) - set(after.index) == {gone}
    assert after.label[relabelled] == other
    assert done.summary["val"]["accuracy"] == (after.label == after.prediction).mean()
    assert done.summary["val"]["loss"] == pytest.approx(
        np.average(after.loss, weights=np.where(after.index == weighted, 3, 1))
    )
    assert len(done.rows().query("epoch == 2")) == 40
