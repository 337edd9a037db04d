"""A Recorder that is given a few indices out of a vast range, such as a database's keys."""

import numpy as np
import pandas as pd

import sluice
from helpers.program import run, table
from helpers.served import Server

COUNT = 200
KEYS = np.arange(COUNT) * 100_000 + 7


def log(recorder, indices, epochs=range(3), rows=slice(None)):
    """Four classes. The labels of every twentieth are wrong."""
    random = np.random.default_rng(0)
    truth = np.arange(COUNT) % 4
    labels = np.where(np.arange(COUNT) % 20 == 0, 1, truth)
    outputs = (5 * np.eye(4)[truth] + random.normal(size=(COUNT, 4))).astype("float32")
    for epoch in epochs:
        recorder.log(indices[rows], outputs[rows], labels[rows], epoch=epoch, embeddings=outputs[rows])


def record(folder, indices):
    with sluice.Recorder(folder, 4) as recorder:
        log(recorder, indices)
    return folder


def test_only_the_logged_indices_are_samples_and_are_judged_as_dense_ones_are(tmp_path):
    sparse, dense = record(tmp_path / "sparse", KEYS), record(tmp_path / "dense", np.arange(COUNT))
    for command in ("suspects", "export"):
        expected = table(command, dense)
        pd.testing.assert_frame_equal(table(command, sparse), expected.assign(sample=KEYS[expected["sample"]]))
    assert sorted(table("duplicates", sparse)["sample"]) == KEYS.tolist()
    run("report", sparse)
    assert f'"{KEYS[20]}"' in (sparse / "report.html").read_text()


def test_edits_and_rows_keep_the_indices_while_more_come(tmp_path):
    out = tmp_path / "run"
    with sluice.Recorder(out, 4) as recorder:
        log(recorder, KEYS, [0], slice(100, None))
        recorder.flush()
        with Server(out) as server:
            server.ask("edit", edits=[{"sample": str(KEYS[150]), "action": "discard"}])
            log(recorder, KEYS, [0], slice(100))
            recorder.flush()
            cards = server.cards()["cards"]
        assert sorted(int(card["sample"]) for card in cards) == KEYS.tolist()
        assert [int(card["sample"]) for card in cards if card["discarded"]] == [KEYS[150]]
        assert recorder.edits().discarded == {KEYS[150]}
        assert sorted(sluice.read(out)["sample"]) == KEYS.tolist()


def test_an_earlier_edit_of_an_index_that_was_never_logged_stays(tmp_path):
    out = record(tmp_path / "run", KEYS)
    (out / "edits").mkdir(exist_ok=True)
    edit = '{"sample": "12", "action": "discard", "value": "", "instance": ""}'
    (out / "edits/000001.json").write_text(f'{{"format": 1, "edits": [{edit}]}}')
    assert table("suspects", out).query("discarded == 1")["sample"].tolist() == [12]
