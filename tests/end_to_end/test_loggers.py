"""The loggers `trace` and `tensorboard`."""

import json

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def test_the_loggers_write_what_their_viewers_read(job):
    done = job(loggers=["trace", "tensorboard"], data={"val": 0.2}).train()
    events = [e for e in json.loads((done.out / "trace.json").read_text()) if e["ph"] == "X" and e["args"]["step"] == 1]
    assert [e["name"] for e in events] == ["load", "forward", "backward", "signals", "optimizer", "readback", "flush"]
    scalars = EventAccumulator(str(done.out / "tensorboard")).Reload()
    assert [(e.step, e.value) for e in scalars.Scalars("train/loss")] == [
        (row.step, np.float32(row.loss)) for row in done.rows("metrics").itertuples()
    ]
    assert len(scalars.Scalars("val/accuracy")) == 2


@pytest.mark.parametrize("stop", [5, 7], ids=["after a validation", "within an epoch"])
def test_after_a_resume_tensorboard_shows_the_points_of_an_unbroken_run(job, stop):
    def points(done):
        scalars = EventAccumulator(str(done.out / "tensorboard")).Reload()
        return {tag: [(e.step, e.value) for e in scalars.Scalars(tag)] for tag in scalars.Tags()["scalars"]}

    settings = {"loggers": ["tensorboard"], "epochs": 3, "data": {"val": 0.2}}
    whole = points(job(**settings).train())
    assert [step for step, _ in whole["val/loss"]] == [5, 10, 15]
    parts = job(**settings).train("--set", f"max_steps={stop}").train("--resume", "--set", "max_steps=10")
    assert points(parts.train("--resume")) == whole
