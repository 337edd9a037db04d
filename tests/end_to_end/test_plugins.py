"""Loading, validating and writing plugins."""

import json
import os
import re
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch

import sluice
from helpers import boxes, chats, files, sentences, texts
from helpers.fashion import idx_bytes
from helpers.program import BUILD, ROOT, plugin_folders, run
from helpers.shards import write_tar

KINDS = ["model", "dataset", "transform", "signal", "logger", "optimization", "optimizer", "loss", "sampler", "ranker"]
# The other kinds for "torch" are those for "cpp" with one more include, so one of them stands for all.
TEMPLATES = [*product(["c", "cpp"], KINDS), *product(["torch"], ["model", "signal", "dataset"])]
BUNDLED = sorted(path.name for path in (ROOT / "plugins").glob("*s/*/") if path.parent.name != "libraries")
# ./dev cuda points this at the first build, so that the very same binaries run under another LibTorch.
PORTABLE = Path(os.environ.get("SLUICE_PORTABLE_BUILD", BUILD))


def library(name):
    return BUILD / f"test_plugins/{name}/{name}.so"


def needed_by(path):
    return set(re.findall(r"NEEDED\s+(\S+)", run("-p", path, program="objdump").stdout))


@pytest.mark.parametrize(
    ("fault", "says"),
    [
        ("major", "was built for ABI 2."),
        ("minor", "use a newer Sluice"),
        ("fingerprint", "rebuild this plugin"),
        ("plugin_size", "wrong struct size"),
        ("plugin_too_long", "wrong struct size"),
    ],
)
def test_a_plugin_for_another_host_is_refused(job, fault, says):
    message = job(plugin_path=plugin_folders("broken")).refusal(env={"FAULT": fault})
    assert "broken.so: " in message
    assert says in message


def test_a_file_that_cannot_be_a_plugin_is_refused_at_load(job, tmp_path):
    assert re.search(
        "unresolved.so: .*function_that_is_nowhere", job(plugin_path=plugin_folders("unresolved")).refusal()
    )
    assert "libdisk_faults.so: is not a plugin" in job().refusal(
        env={"SLUICE_PLUGIN_PATH": plugin_folders("disk_faults")[0]}
    )
    for contents, says in ((b"text", "is not a plugin"), (library("broken").read_bytes()[:2000], "is cut short")):
        (tmp_path / "odd.so").write_bytes(contents)
        assert f"odd.so: {says}" in job().refusal("--plugin-path", tmp_path)


def test_a_signal_that_fails_stops_the_run_and_is_named(job):
    failing = job(plugin_path=plugin_folders("broken"), signals=["broken"]).train(status=1, env={"FAULT": "fail"})
    assert 'at step 0: signal "broken": nothing works' in failing.log


def test_a_plugins_destructor_function_runs_at_exit(job):
    assert job(plugin_path=plugin_folders("broken")).train(env={"FAULT": "farewell"}).log.endswith("farewell\n")


def test_two_owners_of_a_seam_are_an_error_that_names_both(job):
    clash = job(
        plugin_path=[str(PORTABLE / "test_plugins/frozen_optimization")], optimizations=["append_only_flush", "example"]
    )
    assert '"append_only_flush" and "example" both replace the seam "flush"' in clash.refusal()


@pytest.mark.parametrize("name", BUNDLED)
def test_every_bundled_plugin_passes_validation_and_links_no_libtorch(tmp_path, random, name):
    images = random.integers(0, 256, (12, 8, 8), "uint8")
    (tmp_path / "images").write_bytes(idx_bytes(images))
    (tmp_path / "labels").write_bytes(idx_bytes(np.arange(12) % 2))
    files.hdf5(tmp_path / "d.h5", images, np.arange(12) % 2)
    (tmp_path / "t.csv").write_text("x,y\n1,a\n2,b\n")
    files.save(files.photo(random, 8, 8), tmp_path / "photos/a/1.png")
    coco = {"images": [{"id": 1, "file_name": "photos/a/1.png"}], "categories": [{"id": 1}]}
    (tmp_path / "c.json").write_text(
        json.dumps(coco | {"annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 1, 4, 4]}]})
    )
    if name in ("voc", "yolo"):
        boxes.WRITERS[name](boxes.make_photos(4, sizes=[(48, 48)]), tmp_path / name)
    if name == "webdataset":
        write_tar(tmp_path / "shard.tar", [("1.png", (tmp_path / "photos/a/1.png").read_bytes()), ("1.cls", "0")])
    if name == "pytorch":
        sluice.export(torch.nn.Linear(192, 3), (torch.ones(2, 192),), tmp_path / "m.zip")
    if name == "pretrained":
        import timm

        torch.manual_seed(0)
        tiny = timm.create_model("test_resnet", zero_init_last=False)  # zeros would sit on a ReLU's corner
        timm.models.save_for_hf(tiny, tmp_path / "tiny", safe_serialization=True)
    if name == "chat":
        chats.write_tokenizer(tmp_path / "tokenizer")
        chats.write_lines(tmp_path / "chats.jsonl", chats.make_chats(16))
    if name == "tags":
        sentences.write_tokenizer(tmp_path / "tokenizer")
        sentences.write_lines(tmp_path / "tags.jsonl", sentences.make_sentences(16))
    if name == "text":
        texts.write_tokenizer(tmp_path / "tokenizer", "bert")
    (tmp_path / "listed.csv").write_text("file,label\nphotos/a/1.png,a\n")
    settings = {
        "image_list": ["path=listed.csv"],
        "text": ["path=t.csv", "text=x", "label=y", f"tokenizer={tmp_path / 'tokenizer'}"],
        "chat": ["path=chats.jsonl", f"tokenizer={tmp_path / 'tokenizer'}"],
        "tags": ["path=tags.jsonl", f"tokenizer={tmp_path / 'tokenizer'}"],
        "idx": ["images=images", "labels=labels"],
        "hdf5": ["path=d.h5"],
        "python": [f"path={ROOT / 'examples/bars.py'}", "name=Bars"],
        "python_signal": [f"path={ROOT / 'sdk/templates/python/signal.py'}"],
        "python_logger": [f"path={ROOT / 'sdk/templates/python/logger.py'}"],
        "csv": ["path=t.csv", "label=y"],
        "image_folder": ["path=photos"],
        "webdataset": ["path=shard.tar"],
        "voc": ["path=voc"],
        "yolo": ["path=yolo/data.yaml"],
        "letterbox": ["size=[6,10]"],
        "coco": ["annotations=c.json"],
        "pytorch": ["path=m.zip"],
        "pretrained": [f"name={tmp_path / 'tiny'}"],
        "resize": ["shorter=6"],
        "random_resized_crop": ["size=[6,6]"],
        "color_jitter": ["contrast=0.4", "hue=0.1"],
        "mixed_precision": ["emulate=true"],
    }
    path = BUILD / f"lib/sluice/plugins/{name}.so"
    report = run("validate", path, *(f"--set={setting}" for setting in settings.get(name, [])), cwd=tmp_path).stdout
    assert "state: ok" in report
    assert "scores: skipped" not in report
    assert [needed for needed in needed_by(path) if re.search("torch|c10|sluice", needed)] == []
    assert run("-D", "--defined-only", "-j", path, program="nm").stdout.split() == ["sluice_plugin_entry"]


@pytest.mark.parametrize(
    ("name", "fault", "says"),
    [
        ("broken", "crash", "train: FAILED: it crashed"),
        ("broken", "hang", "train: FAILED: it hangs"),
        ("broken", "leak", "handles: FAILED: it leaked"),
        ("broken", "table_size", "create: FAILED: .*wrong struct size"),
        ("broken", "state", "state: FAILED: its state does not survive"),
        ("wrong_gradient", "", "gradients: FAILED: .*disagrees with finite differences"),
        ("wrong_results", "", "results: FAILED: it declares its results to be identical"),
    ],
)
def test_validate_finds_each_kind_of_fault(name, fault, says):
    report = run(
        "validate", library(name), "--timeout", 6 if fault == "hang" else 60, env={"FAULT": fault}, status=1
    ).stdout
    assert re.search(says, report)
    assert report.count("FAILED") == 1


def test_without_its_fault_the_broken_plugin_passes():
    assert "FAILED" not in run("validate", library("broken")).stdout


@pytest.mark.every_libtorch
@pytest.mark.uninstrumented
def test_a_model_in_plain_c_links_only_libc_and_learns(job):
    folder = PORTABLE / "test_plugins/frozen_model"
    assert needed_by(folder / "frozen_model.so") <= {"libc.so.6"}
    losses = (
        job(model="example", plugin_path=[str(folder)], epochs=20, optimizer={"lr": 0.03})
        .train()
        .rows()
        .groupby("epoch")
        .loss.mean()
    )
    assert losses[19] < 0.6 * losses[0]


@pytest.mark.every_libtorch
def test_a_native_plugin_from_another_libtorch_is_told_to_rebuild(job):
    loaded = job(plugin_path=[str(PORTABLE / "test_plugins/simulated_device")]).train(
        status=0 if PORTABLE == BUILD else 2
    )
    assert ("rebuild this plugin" in loaded.log) == (PORTABLE != BUILD)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An installed tree that has since been moved."""
    place = tmp_path_factory.mktemp("installed")
    run("--install", BUILD, "--prefix", place / "first", program="cmake")
    return Path(shutil.move(place / "first", place / "moved"))


def test_no_binary_looks_for_libraries_in_the_working_folder(installed):
    for tree in (BUILD, installed):
        for binary in (tree / "bin/sluice", *(tree / f"lib/sluice/plugins/{name}.so" for name in BUNDLED)):
            (search_path,) = re.findall(r"\((?:RPATH|RUNPATH)\).*\[(.*)\]", run("-d", binary, program="readelf").stdout)
            own, *others = search_path.split(":")
            assert Path(own.replace("$ORIGIN", str(binary.parent))).resolve() == (tree / "lib").resolve(), binary
            assert all(folder.startswith("/") for folder in others), f"{binary}: {search_path}"


@pytest.mark.uninstrumented
@pytest.mark.parametrize(("language", "kind"), TEMPLATES)
def test_every_template_builds_passes_its_test_and_trains(installed, tmp_path, language, kind):
    prefix = BUILD if language == "c" else installed
    program, project = prefix / "bin/sluice", tmp_path / "mine"
    run("new", kind, "mine", "--lang", language, cwd=tmp_path, program=program)
    # A portable plugin needs only the system's own compiler.
    system = (
        {"CC": "/usr/bin/cc", "CXX": "/usr/bin/c++"} if language != "torch" and Path("/usr/bin/c++").exists() else {}
    )
    run("-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=project, program="cmake", env=system)
    run("--build", "build", cwd=project, program="cmake")
    assert "100% tests passed" in run("--test-dir", "build", "--output-on-failure", cwd=project, program="ctest").stdout
    run("train", "config.json", "--plugin-path", "build", "--out", "run", cwd=project, program=program)
    losses = sluice.read(project / "run").groupby("epoch").loss.mean()
    assert '"mine"' in (project / "run/config.json").read_text()
    assert losses[2] < losses[0]


def test_the_built_plugins_are_the_folders():
    assert sorted(path.stem for path in (BUILD / "lib/sluice/plugins").glob("*.so")) == BUNDLED


def test_a_second_owner_of_a_seam_is_refused_unless_only_all_has_asked_for_it(job):
    folders = plugin_folders("frozen_optimization")
    assert "flush" in job(optimizations=["append_only_flush", "example"], plugin_path=folders).refusal()
    checked = json.loads(run("check", job(optimizations=["all", "example"], plugin_path=folders).config).stdout)
    assert checked["seams"]["flush"] == "example"
