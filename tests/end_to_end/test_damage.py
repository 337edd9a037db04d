"""Run folders whose files have been damaged."""

import json

import h5py
import pandas as pd
import pytest

import sluice
from helpers.edits import curate
from helpers.program import run, table

SETTINGS = {"checkpoint": {"every_steps": 2, "keep": 3}, "store": {"flush_seconds": 1000}}


def failed_at_the_end(job, *arguments, **changes):
    """A run of one epoch that has all of its segments and checkpoints, since it could not write its weights."""
    stuck = job(epochs=1, **SETTINGS | changes)
    stuck.train("--set", "max_steps=0", *arguments)
    (stuck.out / "weights.safetensors").unlink()
    (stuck.out / "weights.safetensors/in the way").mkdir(parents=True)
    stuck.train("--resume", *arguments, status=1)
    (stuck.out / "weights.safetensors/in the way").rmdir()
    (stuck.out / "weights.safetensors").rmdir()
    return stuck


def zero_values(path, column):
    """Wipes the first chunk of a column, with its checksum."""
    with h5py.File(path) as file:
        chunk = file[column].id.get_chunk_info(0)
    with path.open("r+b") as stream:
        stream.seek(chunk.byte_offset)
        stream.write(bytes(chunk.size))


def test_zeroed_values_are_noticed_by_sluice_and_by_plain_h5py(job):
    done = job().train()
    zero_values(done.out / "signals.h5", "samples/train/loss")
    assert "signals.h5: is damaged (a checksum does not match)" in run("export", done.out, status=1).stderr
    with pytest.raises(OSError, match="is damaged"):
        done.rows()
    with h5py.File(done.out / "signals.h5") as file, pytest.raises(OSError):
        file["samples/train/loss"][()]

    longer = "--resume", "--set", "epochs=3"
    assert "rename it to signals.h5.damaged" in done.train(*longer, status=1).log
    (done.out / "signals.h5").rename(done.out / "signals.h5.damaged")
    assert "its history lacks 114 rows" in done.train(*longer).log
    assert done.rows().epoch.tolist() == [2] * 50
    assert (done.out / "weights.safetensors").read_bytes() == (
        job(epochs=3).train().out / "weights.safetensors"
    ).read_bytes()


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_last_segment_that_is_cut_short_costs_only_the_steps_since_the_checkpoint_before(job, ranks):
    settings = {"optimizations": ["append_only_flush"], "data": {"batch_size": 4}}
    whole = job(epochs=1, **SETTINGS | settings).train("--ranks", ranks)
    cut = failed_at_the_end(job, "--ranks", ranks, **settings)
    last = max(cut.out.glob("segments/*.h5"))
    last.write_bytes(last.read_bytes()[:1000])
    assert f"{last.name}: is damaged" in run("export", cut.out).stderr
    with pytest.warns(UserWarning, match=last.name):
        assert 40 < len(cut.rows()) == len(table("export", cut.out)) < 50
    assert "aside" in cut.train("--resume", "--ranks", ranks).log
    cut.assert_same_as(whole)
    assert [path.name for path in cut.out.glob("segments/*")] == [last.name + ".damaged"]


def test_zeroed_values_in_a_segment_are_found_on_resume_and_not_at_the_end(job):
    settings = {"optimizations": ["append_only_flush"]}
    damaged = failed_at_the_end(job, **settings)
    zero_values(sorted(damaged.out.glob("segments/*.h5"))[-2], "samples/train/loss")
    damaged.train("--resume").assert_same_as(job(epochs=1, **SETTINGS | settings).train())
    assert "resuming from step 4" in damaged.log


@pytest.mark.parametrize("name", ["data.json", "attempts.json", "edits/000001.json"])
def test_a_stored_file_that_lacks_its_contents_is_named(job, name):
    done = job().train()
    (done.out / "edits").mkdir()
    (done.out / name).write_text('{"format": 1}')
    assert f"{name}: is damaged" in run("suspects", done.out, "--score", "loss", status=2).stderr


def test_resume_removes_what_a_killed_writer_left(job):
    done = job().train()
    for name in ("edits/applied.json", "checkpoints/step-1.safetensors", "report.html"):
        (done.out / name).parent.mkdir(exist_ok=True)
        (done.out / f"{name}.4194999.partial").touch()
    assert not list(done.train("--resume").out.rglob("*.partial"))


def test_rows_are_read_while_h5py_has_the_file_open(job):
    done = job().train()
    with h5py.File(done.out / "signals.h5") as file:
        pd.testing.assert_series_equal(
            sluice.read(done.out).loss, pd.Series(file["samples/train/loss"][()], name="loss")
        )


def test_damaged_final_weights_are_refused_until_a_resume_writes_them_again(job):
    done = job().train()
    whole = (path := done.out / "weights.safetensors").read_bytes()
    path.write_bytes(whole[:-40] + bytes(40))
    assert "is not as the run wrote it" in run("predict", done.out, status=2).stderr
    run("predict", done.out, "--weights", path)
    done.train("--resume")
    assert path.read_bytes() == whole
    run("predict", done.out)


def test_a_lost_entry_of_edits_is_named(job):
    done = job().train()
    for sample in (1, 2):
        curate(done, f"sample,action\n{sample},discard\n")
    (done.out / "edits/000001.json").unlink()
    assert "000001.json: has gone" in run("suspects", done.out, "--score", "loss", status=2).stderr
    assert "000001.json: has gone" in done.train("--resume", status=2).log
    (done.out / "edits/000001.json").write_text('{"format": 1, "edits": []}')
    rows = done.train("--resume", "--set", "epochs=3").rows()
    assert set(range(50)) - set(rows[rows.epoch == 2]["sample"].astype(int)) == {2}


def test_a_lost_list_of_attempts_and_impossible_members_are_named(job):
    done = job(data={"val": 0.2}).train()
    catalog = json.loads((done.out / "data.json").read_text())
    catalog["splits"]["train"]["members"][-1] = 10**9
    (done.out / "data.json").write_text(json.dumps(catalog))
    assert "data.json: is damaged" in run("suspects", done.out, status=2).stderr
    (done.out / "attempts.json").unlink()
    assert "attempts.json: has gone" in run("export", done.out, status=2).stderr
    assert "attempts.json: has gone" in done.train("--resume", status=2).log
