import json

import jsonschema
import numpy as np
import pytest

from helpers.fashion import idx_bytes
from helpers.program import ROOT, run


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"optimizer": {"lrr": 1}}, 'optimizer.lrr: unknown key; did you mean "lr"?'),
        ({"batch_size": 4}, 'batch_size: unknown key; move it inside "data"'),
        ({"hidden": [4]}, 'hidden: unknown key; move it inside "model"'),
        ({"epochs": "3"}, 'epochs: expected a whole number, not "3"; remove the quotes'),
        ({"epochs": 0}, "epochs: 0 is too small; use 1 or more"),
        ({"signals": ["los"]}, 'signals.0: unknown signal plugin "los"; did you mean "loss"?'),
        ({"data": {"val": 20}}, "data.val: 20 is too large; use a fraction"),
        ({"data": {"val": "val.csv"}}, 'data.val: "val.csv" is no plugin\'s name; for a file, write'),
        ({"model": "idx"}, 'model: "idx" is of the kind dataset'),
        ({"optimizer": {"name": "adam", "momentum": 0.9}}, 'optimizer.momentum: does not apply to "adam"'),
        ({"keep_best": True}, "monitor: needs validation data"),
        ({"signals": ["instances"]}, 'signals: signal "instances": it needs a dataset with instances'),
    ],
)
def test_a_wrong_setting_is_refused_with_its_file_key_and_fix(job, changes, says):
    assert f"run.json: {says}" in job(**changes).refusal()


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('{\n"epochs": 1,\n}', "line 3, column 1"),
        ('{"data": {"shuffle": true, "shuffle": false}}', "data.shuffle: duplicate key"),
        ("[" * 100000, "nested more than 32 levels"),
        ("", "run.json: the file is empty; write it again\n"),
    ],
    ids=["comma", "duplicate", "deep", "empty"],
)
def test_broken_json_is_refused_with_its_place(job, text, says):
    broken = job()
    broken.config.write_text(text)
    assert says in broken.refusal()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_may_have_a_byte_order_mark_crlf_and_comments(job, encoding):
    saved = job()
    plain = run("check", saved.config).stdout
    saved.config.write_bytes(f"// first\r\n{saved.config.read_text()} /* last */\r\n".encode(encoding))
    assert run("check", saved.config).stdout == plain


def test_check_shows_overrides_seams_and_inactive_plugins(job):
    checked = run("check", job().config, "--enable", "all", "--disable", "prefetch", "--set", "model.hidden=[3]")
    shown = json.loads(checked.stdout)
    assert shown["config"]["model"]["hidden"] == [3]
    assert (shown["seams"]["flush"], shown["seams"]["loader"]) == ("append_only_flush", "default")
    assert shown["optimizations"]["non_blocking_copy"] == "inactive: no accelerator"
    assert "non_blocking_copy: inactive: no accelerator" in checked.stderr
    assert "mixed_precision" not in shown["optimizations"]


@pytest.mark.every_libtorch
def test_asking_for_a_gpu_that_is_not_there_is_an_error(job):
    assert '"cuda" was asked for, but' in job(device="cuda").refusal(env={"CUDA_VISIBLE_DEVICES": ""})
    assert job(device="auto").train(env={"CUDA_VISIBLE_DEVICES": ""}).summary["device"] == "cpu"


def test_a_folder_that_holds_a_run_is_never_overwritten(job):
    done = job().train()
    before = {path: path.read_bytes() for path in done.out.rglob("*") if path.is_file()}
    assert "already holds a run; add --resume" in done.train(status=2).log
    assert before == {path: path.read_bytes() for path in done.out.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("cut", "labels", "says"),
    [
        (5, [0, 1, 0, 1], "images: is truncated"),
        (0, [0, 1, 0], "has 3 labels"),
        (0, [0, 1, 200, 1], "sample 2 has the label 200"),
    ],
)
def test_damaged_idx_files_are_refused(job, tmp_path, cut, labels, says):
    images = idx_bytes(np.zeros((4, 2, 2)))
    (tmp_path / "images").write_bytes(images[: len(images) - cut])
    (tmp_path / "labels").write_bytes(idx_bytes(np.array(labels)))
    assert says in job(data={"train": {"plugin": "idx", "images": "../images", "labels": "../labels"}}).refusal()


def test_the_schema_is_current_and_accepts_the_examples(job):
    schema = json.loads((ROOT / "configs/schema.json").read_text())
    assert schema == json.loads(run("schema").stdout), "run: sluice schema > configs/schema.json"
    examples = [path for path in (ROOT / "configs").glob("*.json") if path.name != "schema.json"]
    for path in [*examples, job(optimizations="all").train().out / "config.json"]:
        jsonschema.validate(json.loads(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(job(optimizer={"lrr": 1}).config.read_text()), schema)


def test_help_version_plugins_and_completion():
    assert "Examples:" in run("train", "--help").stdout
    assert run("--version").stdout.startswith("sluice 1.")
    assert 'did you mean "train"' in run("trian", status=2).stderr
    assert json.loads(run("plugins", "deferred_readback", "--json").stdout)["options"]["every"]["default"] == 10
    complete = 'COMP_WORDS=(sluice train --res); COMP_CWORD=2; _sluice; echo "$COMPREPLY"'
    assert run("-c", run("completion", "bash").stdout + complete, program="bash").stdout == "--resume\n"


@pytest.mark.parametrize("name", ["coco", "csv", "hdf5", "image_folder", "image_list"])
def test_each_datasets_example_learns(tmp_path, name):
    run("train", ROOT / f"configs/{name}.json", "--out", tmp_path)
    history = json.loads((tmp_path / "summary.json").read_text())["history"]
    assert history[-1]["train.loss"] < history[0]["train.loss"] / 2
