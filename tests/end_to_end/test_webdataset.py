"""The dataset webdataset: tar shards as the tools write them, their cleaned copy, and audit."""

import gzip
import json
import subprocess
import tarfile

import numpy as np
import pytest
import webdataset

from helpers.edits import curate
from helpers.program import run, table
from helpers.shards import encoded, read_tar, write_tar

PHOTOS = [encoded(np.full((8, 8, 3), 20 * number, "uint8")) for number in range(12)]
LONG = "a folder/" + "größer-" * 12


def members(keys, label=lambda number: {"cls": str(number % 2)}):
    return [
        (f"{key}.{suffix}", contents)
        for number, key in enumerate(keys)
        for suffix, contents in {"png": PHOTOS[number], **label(number)}.items()
    ]


@pytest.fixture
def on(job):
    def make(path, val=None, **options):
        train = {"plugin": "webdataset", "path": str(path), **options}
        return job(epochs=1, data={"train": train, "val": val and train | {"path": str(val)}})

    return make


def labels_of(done):
    rows = table("export", done.out, "--table", "labels", dtype=str, keep_default_na=False)
    return dict(zip(rows["sample"], rows.label))


def test_the_librarys_own_shards_under_a_brace_pattern(on, tmp_path):
    with webdataset.ShardWriter(str(tmp_path / "s-%03d.tar"), maxcount=4, start_shard=8, verbose=0) as writer:
        for number, photo in enumerate(PHOTOS):
            writer.write({"__key__": f"{LONG}/{number}", "png": photo, "cls": 5 * (number % 3), "txt": "a b"})
    done = on(tmp_path / "s-{008..010}.tar").train()
    assert labels_of(done) == {f"{LONG}/{number}": str(5 * (number % 3)) for number in range(12)}
    assert done.classes == ["0", "5", "10"]
    assert "s-011.tar: is not there" in on(tmp_path / "s-{008..011}.tar").refusal()


@pytest.mark.parametrize("dialect", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names_dotted_keys_and_members_that_lie_apart(on, tmp_path, dialect):
    keys = [f"v1.0/{LONG}/{name}" for name in ("x", "y", "cat_jpg.rf.01", "cat_jpg.rf.02")]
    litter = [("README.txt", "a b"), ("._x.png", "?"), ("__meta__/z.png", "?"), (f"{keys[0]}.seg.png", "?")]
    apart = sorted(members(keys), key=lambda member: member[0][-3:]) + litter
    shard = write_tar(tmp_path / "a.tar", [("./" + name, contents) for name, contents in apart], dialect)
    assert labels_of(on(shard).train()) == dict(zip(keys, "0101"))


def test_tar_itself_with_a_hard_link_and_two_archives_in_one_file(on, tmp_path):
    for name, contents in members("ab"):
        (tmp_path / name).write_bytes(contents if isinstance(contents, bytes) else f"{contents}\r\n".encode())
    (tmp_path / "c.png").hardlink_to(tmp_path / "a.png")
    (tmp_path / "c.cls").hardlink_to(tmp_path / "a.cls")
    names = [f"{key}.{suffix}" for key in "abc" for suffix in ("png", "cls")]
    first = subprocess.run(["tar", "c", *names], cwd=tmp_path, capture_output=True, check=True).stdout
    (tmp_path / "data").mkdir()
    (tmp_path / "data/0.tar").write_bytes(first + write_tar(tmp_path / "more", members("d")).read_bytes())
    done = on(tmp_path / "data").train()
    assert labels_of(done) == dict(zip("abcd", "0100"))
    curate(done, "sample,action,value\na,discard,")
    run("export", done.out, "--dataset", tmp_path / "copy")
    assert read_tar(tmp_path / "copy/0.tar")[2:] == [("c.png", PHOTOS[0]), ("c.cls", b"0\r\n")]


@pytest.mark.parametrize(
    ("label", "options", "classes", "second"),
    [
        (lambda n: {"txt": ["cat", "Cat", "dog", "cat"][n]}, {}, ["cat", "dog"], "cat"),
        (lambda n: {"json": {"score": float("nan"), "label": n % 2 * 1.0}, "txt": "a b"}, {}, ["0", "1"], "1"),
        (lambda n: {"json": {"a": {"b": "xé"[n % 2]}}, "cls": "7"}, {"label": "a.b"}, ["x", "é"], "é"),
        (lambda n: {"cls": str(n % 2)}, {"classes": ["z", "y", "x"]}, ["z", "y", "x"], "y"),
        (lambda n: {"cls": "-1" if n == 3 else str(n)}, {"ignore_label": [-1]}, ["0", "1", "2"], "1"),
        (lambda n: {"json": {"labels": ["a", "b"][: n + 1]}}, {}, ["a", "b"], "a;b"),
        (lambda n: {"json": {"label": [1, n % 2, 0]}}, {}, ["0", "1", "2"], "0;1"),
        (lambda n: {"json": {"score": n / 4}}, {"label": "score"}, [], "0.25"),
    ],
)
def test_labels_in_each_usual_place(on, tmp_path, label, options, classes, second):
    done = on(write_tar(tmp_path / "a.tar", members("abcd", label)), **options).train()
    assert (done.classes, labels_of(done)["b"]) == (classes, second)


def test_keys_that_start_over_get_their_shards_name_and_a_changed_shard_is_noticed(on, tmp_path):
    for name in "01":
        write_tar(tmp_path / f"data/{name}.tar", members("ab"))
    done = on(tmp_path / "data").train()
    assert list(labels_of(done)) == ["0.tar/a", "0.tar/b", "1.tar/a", "1.tar/b"]
    write_tar(tmp_path / "data/1.tar", members("ab", lambda number: {"cls": "1"}))
    assert "1 label has changed (1.tar/a)" in done.train("--resume", "--set", "epochs=2", status=2).log


def test_what_cannot_be_read_is_refused_with_the_fix(on, tmp_path):
    whole = write_tar(tmp_path / "whole", members("abc")).read_bytes()
    for name, contents, message in [
        (
            "a.tar.gz",
            gzip.compress(whole),
            "a.tar.gz: is compressed, so no sample can be read without all before it; run gunzip",
        ),
        ("a.tar", whole[:2600], "a.tar: is cut short at byte 2600"),
        ("a.tar", whole[:1030] + b"?" + whole[1031:], "a.tar: is damaged at byte 1024"),
        (
            "a.tar",
            members("abc", lambda n: {"txt": f"photo {n}", "json": {"url": 1}}),
            "captions, for which Sluice has no task",
        ),
        ("a.tar", members("ab", lambda n: {"cls": "1", "jpg": b"?"}), 'several photos; set "image" to "png" or "jpg"'),
        ("a.tar", [("a.flac", "?"), ("a.cls", "1")], "no sample has a photo"),
    ]:
        path = tmp_path / "data" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(contents) if isinstance(contents, bytes) else write_tar(path, contents)
        assert message in on(path.parent).refusal()
        path.unlink()


def test_a_damaged_sample_costs_only_itself(on, tmp_path):
    faults = [("x.json", {"label": 1}), ("y.png", PHOTOS[9]), ("y.json", '{"label": "1'), ("z.png", PHOTOS[10])]
    shard = write_tar(tmp_path / "a.tar", members("abcd", lambda n: {"json": {"label": n % 2}}) + faults)
    assert "sample y cannot be used" in on(shard).refusal()
    done = on(shard).train("--set", "data.unreadable=skip")
    assert sorted(done.rows()["sample"]) == list("abcd")
    assert "skipped 2 unreadable samples" in done.log


@pytest.fixture
def timm_folder(tmp_path):
    """With the label in both members, and a list of the shards."""
    splits = {}
    for split, keys in {"train": ["a", LONG + "b" * 30, "c", "d"], "validation": "ef", "test": "gh"}.items():
        name = f"pets-{split}-00.tar"
        labelled = members(keys, lambda n: {"cls": f"{n % 2}\n", "json": f'{{"label": {n % 2}, "w": 1.50}}'})
        write_tar(tmp_path / "pets" / name, labelled, tarfile.GNU_FORMAT)
        splits[split] = {"name": split, "filenames": [name], "shard_lengths": [len(keys)], "num_samples": len(keys)}
    (tmp_path / "pets/_info.json").write_text(json.dumps({"splits": splits}))
    return tmp_path / "pets"


def test_the_cleaned_copy_has_every_split_and_changes_only_the_edits(on, timm_folder, tmp_path):
    assert "has the shards of several splits" in on(timm_folder).refusal()
    done = on(timm_folder / "pets-train-*.tar", val=timm_folder / "pets-validation-*.tar").train()
    long = LONG + "b" * 30
    curate(done, f"sample,action,value,split\nc,discard,,train\n{long},relabel,0,train\ne,discard,,val")
    copy = tmp_path / "copy"
    assert str(copy / "pets-train-*.tar") in run("export", done.out, "--dataset", copy, "--split", "all").stderr
    changes = {f"{long}.cls": b"0\n", f"{long}.json": b'{"label": 0, "w": 1.50}'}
    for original in timm_folder.glob("*.tar"):
        kept = [(name, changes.get(name, old)) for name, old in read_tar(original) if name[:2] not in ("c.", "e.")]
        assert read_tar(copy / original.name) == kept
    samples = webdataset.WebDataset(str(copy / "pets-train-00.tar"), shardshuffle=False).decode()
    assert [(sample["__key__"], sample["cls"]) for sample in samples] == [("a", 0), (long, 0), ("d", 1)]
    train = json.loads((copy / "_info.json").read_text())["splits"]["train"]
    assert (train["shard_lengths"], train["num_samples"]) == ([3], 3)


@pytest.mark.parametrize(
    ("label", "new", "warning"),
    [
        (lambda n: {"json": {"label": n % 2 == 1}}, "true", None),
        (lambda n: {"json": {"class_id": n % 2, "class_name": "xy"[n % 2]}, "txt": "ab"[n % 2]}, "y", None),
        (lambda n: {"cls": str(n % 2), "json": {"cls": n % 2, "target": n // 2}}, "1", '"json.target" stays'),
    ],
)
def test_a_new_label_has_the_type_and_the_twins_of_its_class(on, tmp_path, label, new, warning):
    done = on(write_tar(tmp_path / "in/a.tar", members("abcd", label))).train()
    curate(done, f"sample,action,value\na,relabel,{new}")
    said = run("export", done.out, "--dataset", tmp_path / "copy").stderr
    wanted = write_tar(tmp_path / "wanted.tar", members("abcd", lambda n: label(n or 1)))
    assert read_tar(tmp_path / "copy/a.tar") == read_tar(wanted)
    assert warning in said if warning else "stays" not in said


def test_a_copy_of_all_splits_has_the_card_and_the_notes_and_lies_outside(on, tmp_path):
    card = "---\ndataset_info:\n  splits:\n  - name: train\n    num_examples: {}\n"
    card += "  - name: test\n    num_examples: 2\n---\n"
    home = tmp_path / "pets"
    write_tar(home / "data/test/0.tar", members("ef"))
    done = on(write_tar(home / "data/train/0.tar", members("abcd"))).train()
    notes = {"README.md": card.format(4), "LICENSE": "free", "classnames.txt": "x\ny", "data/test/nshards.txt": "1"}
    for name, contents in (notes | {"data/train/sizes.json": "{}"}).items():
        (home / name).write_text(contents)
    curate(done, "sample,action,value\na,discard,")
    for place, split in [("data/train", "train"), ("data/test", "train"), ("data", "all"), (".", "all")]:
        assert "within" in run("export", done.out, "--dataset", home / place / "new", "--split", split, status=2).stderr
    said = run("export", done.out, "--dataset", tmp_path / "copy", "--split", "all").stderr
    assert "sizes.json: is not copied" in said
    assert {name: (tmp_path / "copy" / name).read_text() for name in notes} == notes | {"README.md": card.format(3)}
    assert len(read_tar(tmp_path / "copy/data/train/0.tar")) == 6


def test_audit_takes_a_folder_of_shards_with_its_splits(timm_folder, tmp_path):
    log = run("audit", timm_folder, "--model", "mlp", "--out", tmp_path / "out", "--set", "epochs=1").stderr
    data = json.loads((tmp_path / "out/config.json").read_text())["data"]
    assert [data[split]["path"] for split in ("train", "val")] == [
        str(timm_folder / f"pets-{split}-00.tar") for split in ("train", "validation")
    ]
    assert "leaving out" in log and "pets-test-00.tar" in log
