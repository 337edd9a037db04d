"""Hugging Face's datasets as they are stored, tables in shards, and their cleaned copies."""

import io
import json

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from helpers.edits import curate
from helpers.program import run, table

# The first two differ only in case, and the third has a comma.
NAMES = ["cardigan", "Cardigan", "tench, Tinca tinca"]
LABELS = {"train": [0, 1, 2, -1, 0, 1, 2, 0, 1, 2, 0, 1], "validation": [2, 1, 0, 1], "test": [-1, -1]}
SHADES = {"train": 0, "validation": 100, "test": 200}
CARD = """---
pretty_name: Café
dataset_info:
- config_name: small
  features:
  - name: image
    dtype: image
  - name: weight
    dtype: float32
  - name: label
    dtype:
      class_label:
        names:
          '0': cardigan
          '1': Cardigan
          '2': tench, Tinca tinca
  splits:
  - name: train
    num_examples: 12
  - name: validation
    num_examples: 4
  - name: test
    num_examples: 2
configs:
- config_name: large
  data_files: large/*
- config_name: small
  default: true
  data_files:
  - split: train
    path: small/a-*
  - split: validation
    path: [small/b-*]
  - split: test
    path: small/c-*
---
# Notes
"""


def png(shade):
    Image.new("RGB", (4, 4), (shade,) * 3).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def split_of(name):
    shades = range(SHADES[name], SHADES[name] + len(LABELS[name]))
    columns = {
        "image": [{"bytes": png(shade), "path": f"{shade}.png"} for shade in shades],
        "weight": [shade / 10 for shade in shades],
        "label": LABELS[name],
    }
    types = {"image": datasets.Image(), "weight": datasets.Value("float32"), "label": datasets.ClassLabel(names=NAMES)}
    return datasets.Dataset.from_dict(columns, datasets.Features(types))


def write_shards(split, start, count):
    start.parent.mkdir(parents=True, exist_ok=True)
    for i in range(count):
        split.shard(count, i).to_parquet(f"{start}-{i:05}-of-{count:05}.parquet", batch_size=2)


@pytest.fixture
def stored(tmp_path):
    def store(layout):
        folder, splits = tmp_path / "dataset", {name: split_of(name) for name in LABELS}
        if layout == "saved":
            datasets.DatasetDict(splits).save_to_disk(folder, num_shards={"train": 3, "validation": 1, "test": 1})
            return folder
        for (name, split), letter in zip(splits.items(), "abc"):
            start = f"small/{letter}" if layout == "card" else f"data/{name}"
            write_shards(split, folder / start, 3 if name == "train" else 1)
        if layout == "card":
            write_shards(splits["validation"], folder / "large/a", 1)
            (folder / "README.md").write_text(CARD, newline="\r\n")
        return folder

    return store


def trained(job, path, plugin="image_list", **options):
    dataset = {"plugin": plugin, "path": str(path), **options}
    return job(epochs=1, signals=["witness"], data={"train": dataset, "val": dataset}).train()


def labels_of(done, split="train"):
    rows = done.rows(split=split).sort_values("sample")
    return {sample: done.classes[int(target)] for sample, target in zip(rows["sample"], rows.target)}


def copy_of(done, *edits):
    curate(done, "\n".join(["split,sample,action,value", *edits]))
    run("export", done.out, "--dataset", done.folder / "copy", "--split", "all")
    return done.folder / "copy"


@pytest.mark.parametrize("layout", ["card", "shards", "saved"])
def test_photos_in_a_table_train_and_come_back_as_datasets_stored_them(job, stored, layout, tmp_path):
    folder = stored(layout)
    done = trained(job, folder)
    assert labels_of(done) == {i: NAMES[label] for i, label in enumerate(LABELS["train"]) if label >= 0}
    assert labels_of(done, "val") == dict(enumerate(NAMES[label] for label in LABELS["validation"]))
    rows = done.rows()
    np.testing.assert_allclose([np.mean(each) for each in rows.input], rows["sample"] / 255, atol=1e-6)

    copy = copy_of(done, "train,1,discard,", "train,9,relabel,Cardigan", "val,0,discard,", "val,3,relabel,cardigan")
    load = (
        datasets.load_from_disk if layout == "saved" else lambda path: datasets.load_dataset(path, cache_dir=tmp_path)
    )
    before, after = load(str(folder)), load(str(copy))
    wanted = {name: split.data.to_pylist() for name, split in before.items()}
    wanted["train"][9]["label"], wanted["validation"][3]["label"] = 1, 0
    del wanted["train"][1], wanted["validation"][0]
    assert {name: split.data.to_pylist() for name, split in after.items()} == wanted
    assert after["train"].features == before["train"].features
    assert after["train"]._fingerprint != before["train"]._fingerprint


def test_a_declared_class_that_only_validation_has_is_a_class(job, tmp_path):
    types = datasets.Features({"x": datasets.Value("float32"), "label": datasets.ClassLabel(names=["1", "2", "NA"])})
    for name, labels in {"train": [0, 1, 0], "dev": [2, 0, 1]}.items():
        split = datasets.Dataset.from_dict({"x": [len(name), 1, 0.5], "label": labels}, types)
        write_shards(split, tmp_path / "dataset/data" / name, 1)
    assert labels_of(trained(job, tmp_path / "dataset", "csv"), "val") == {0: "NA", 1: "1", 2: "2"}


@pytest.mark.parametrize(
    ("name", "head", "row"), [("train.csv", "x,label\n", "{},{}\n"), ("train.jsonl", "", '{{"x": {}, "label": {}}}\n')]
)
def test_the_cards_classes_name_the_numbers_in_a_text_file(job, tmp_path, name, head, row):
    def spelt(labels):
        return head + "".join(row.format(i / 2, label) for i, label in enumerate(labels))

    (folder := tmp_path / "dataset").mkdir()
    (folder / "README.md").write_text(CARD[: CARD.index("  splits:")] + "---\n")
    (folder / name).write_text(spelt([0, 1, -1, 2, 0]))
    done = job(signals=["witness"], data={"train": {"plugin": "csv", "path": str(folder)}}).train()
    assert labels_of(done) == {0: NAMES[0], 1: NAMES[1], 3: NAMES[2], 4: NAMES[0]}
    assert (copy_of(done, "train,0,relabel,Cardigan") / name).read_text() == spelt([1, 1, -1, 2, 0])
    (folder / name).write_text(spelt([0, 3]))
    said = job(data={"train": {"plugin": "csv", "path": str(folder)}}).refusal()
    assert "has the label 3, but README.md names only the classes 0 to 2" in said


def test_each_subset_that_shares_an_edited_file_gets_its_new_count(job, tmp_path):
    def card(**counts):
        infos = [
            {"config_name": name, "splits": [{"name": "train", "num_examples": count}]}
            for name, count in counts.items()
        ]
        configs = [{"config_name": name, "data_files": f"{name.replace('default', '*')}/t.csv"} for name in counts]
        return f"---\ndataset_info: {json.dumps(infos)}\nconfigs: {json.dumps(configs)}\n---\n"

    for name in "ab":
        (tmp_path / "dataset" / name).mkdir(parents=True)
        (tmp_path / "dataset" / name / "t.csv").write_text("x,label\n1,u\n2,v\n3,u\n4,v\n")
    (tmp_path / "dataset/README.md").write_text(card(default=8, a=4, b=4))
    done = job(data={"train": {"plugin": "csv", "path": str(tmp_path / "dataset")}}).train()
    assert (copy_of(done, "train,5,discard,") / "README.md").read_text() == card(default=7, a=4, b=3)


def test_a_table_named_by_its_file_comes_back_with_its_card_and_the_usual_spelling(job, tmp_path):
    card = "---\ndataset_info:\n  splits:\n  - name: train\n    num_examples: {}\n---\n"
    (tmp_path / "in/data").mkdir(parents=True)
    (tmp_path / "in/README.md").write_text(card.format(6))
    (path := tmp_path / "in/data/train.csv").write_text("x,label\n1,CAT\n2,cat\n3,cat\n4,dog\n5,dog\n6,dog\n")
    done = job(data={"train": {"plugin": "csv", "path": str(path), "spellings": "merge"}}).train()
    copy = copy_of(done, "train,3,relabel,cat", "train,4,discard,")
    assert (copy / "data/train.csv").read_text() == "x,label\n1,CAT\n2,cat\n3,cat\n4,cat\n6,dog\n"
    assert (copy / "README.md").read_text() == card.format(5)


def test_an_amount_goes_back_into_a_class_label_by_its_name(job, tmp_path):
    types = datasets.Features({"x": datasets.Value("float32"), "label": datasets.ClassLabel(names=["1", "2", "3"])})
    datasets.Dataset.from_dict({"x": [1, 2, 4], "label": [1, 0, 2]}, types).to_parquet(path := tmp_path / "t.parquet")
    done = job(data={"train": {"plugin": "csv", "path": str(path), "task": "regression"}}).train()
    copy = copy_of(done, "train,0,relabel,1", "train,1,relabel,3")
    assert pq.read_table(copy / "t.parquet")["label"].to_pylist() == [0, 2, 2]
    curate(done, "sample,action,value\n2,relabel,0")
    assert "none of its names" in run("export", done.out, "--dataset", tmp_path / "other", status=2).stderr


def test_a_copy_has_the_photos_that_cells_only_name(job, tmp_path):
    (tmp_path / "in/img").mkdir(parents=True)
    for name, shades in {"train": [0, 1, 2], "test": [3, 4, 5]}.items():
        cells = [{"bytes": None, "path": f"img/{shade}.png"} for shade in shades] + [{"bytes": png(9), "path": "9.png"}]
        pq.write_table(pa.table({"image": cells, "label": list("abab")}), tmp_path / f"in/{name}.parquet", 2)
        for shade in shades:
            (tmp_path / f"in/img/{shade}.png").write_bytes(png(shade))
    dataset = {"plugin": "image_list", "path": str(tmp_path / "in/train.parquet"), "file": "image"}
    done = job(data={"train": dataset}).train()
    assert sorted(path.stem for path in copy_of(done, "train,2,discard,").glob("img/*")) == list("01345")


def test_audit_takes_a_folder_with_its_validation_split(stored, tmp_path):
    said = run("audit", stored("card"), "--model", "mlp", "--set", "epochs=1", "--out", tmp_path / "run")
    data = json.loads((tmp_path / "run/audit.json").read_text())["data"]
    assert [data["train"][key] for key in ("plugin", "file", "label")] == ["image_list", "image", "label"]
    assert data["val"]["split"] == "validation"
    assert "leaving out [test]" in said.stderr


def test_what_cannot_be_read_as_asked_is_named(job, stored):
    folder = stored("card")

    def refusal(plugin="image_list", **options):
        return job(data={"train": {"plugin": plugin, "path": str(folder), **options}}).refusal()

    assert '"image" holds photos; to learn from them, use the dataset "image_list"' in refusal("csv")
    assert "one of [test, train, validation]" in refusal(split="extra")
    assert "one of [large, small]" in refusal(subset="tiny")
    assert "labels are withheld" in refusal(split="test")
    (folder / "small/a-00001-of-00003.parquet").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in refusal()
    (folder / "small/a-00001-of-00003.parquet").unlink()
    assert "is one of 3 shards, but its folder has only 2" in refusal()


@pytest.mark.parametrize("extension", ["csv", "jsonl"])
def test_metadata_beside_photos_trains_and_comes_back(job, tmp_path, extension):
    for name, start in ("train/a", 0), ("train/b", 10), ("validation", 20), ("test", 30):
        (folder := tmp_path / "dataset" / name).mkdir(parents=True)
        for i in range(3):
            (folder / f"{i}.png").write_bytes(png(start + i))
        rows = pd.DataFrame({"file_name": ["0.png", "1.png", "2.png"], "label": ["x", "y", "x"], "shade": start})
        write = rows.to_csv if extension == "csv" else rows.to_json
        write(
            folder / f"metadata.{extension}",
            index=False,
            **{"orient": "records", "lines": True} if write == rows.to_json else {},
        )
    copy = copy_of(trained(job, tmp_path / "dataset"), "train,b/0.png,discard,", "val,1.png,relabel,x")
    loaded = datasets.load_dataset("imagefolder", data_dir=str(copy), cache_dir=tmp_path)
    # `datasets` reads several files of metadata in any order.
    found = {
        name: sorted((row["image"].getpixel((0, 0))[0], row["label"]) for row in rows) for name, rows in loaded.items()
    }
    assert found == {
        "train": [(0, "x"), (1, "y"), (2, "x"), (11, "y"), (12, "x")],
        "validation": [(20, "x"), (21, "x"), (22, "x")],
        "test": [(30, "x"), (31, "y"), (32, "x")],
    }
    assert not (copy / "train/b/0.png").exists()


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet"])
def test_a_pattern_of_shards_is_one_table(job, tmp_path, extension):
    rows = pd.DataFrame({"x": np.arange(9) / 4, "kind": list("abc") * 3, "label": [7, 7, 8, 8, 8, 8, 8, 7, 8]})
    as_lines = {"orient": "records", "lines": True}
    write, read = {
        "csv": (lambda frame, path: frame.to_csv(path, index=False), pd.read_csv),
        "jsonl": (lambda frame, path: frame.to_json(path, **as_lines), lambda path: pd.read_json(path, **as_lines)),
        "parquet": (lambda frame, path: frame.to_parquet(path, index=False), pd.read_parquet),
    }[extension]
    (tmp_path / "in").mkdir()
    for i, part in enumerate([rows[:3], rows[3:7].iloc[:, ::-1], rows[7:]]):
        write(part, tmp_path / f"in/part{i}.{extension}")
    rows.to_csv(tmp_path / "whole.csv", index=False)
    done, whole = (
        job(data={"train": {"plugin": "csv", "path": str(tmp_path / path)}}).train()
        for path in ("in/part*", "whole.csv")
    )
    done.assert_same_as(whole)
    copy = copy_of(done, "train,4,relabel,7", "train,5,discard,")
    rows.loc[4, "label"] = 7
    found = pd.concat([read(path) for path in sorted(copy.iterdir())], ignore_index=True)
    pd.testing.assert_frame_equal(found, rows.drop(5).reset_index(drop=True))


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(100, 112, 2, name="customer"), pd.RangeIndex(5, 11), pd.Index(list("uvwxyz"))]
)
def test_a_parquet_copy_keeps_the_index_and_the_types_of_pandas(job, tmp_path, index):
    rows = pd.DataFrame(
        {
            "x": pd.array([1, None, 3, 3, 2, 1], "Int16"),
            "when": pd.date_range("2024-01-01", periods=6, tz="Europe/Paris"),
            "label": pd.Categorical(list("ababab"), ["b", "unused", "a"], ordered=True),
        },
        index=index,
    )
    rows.to_parquet(tmp_path / "t.parquet", row_group_size=4)
    done = job(data={"train": {"plugin": "csv", "path": str(tmp_path / "t.parquet")}}).train()
    copy = copy_of(done, "train,1,discard,", "train,4,relabel,b")
    rows.iloc[4, 2] = "b"
    pd.testing.assert_frame_equal(pd.read_parquet(copy / "t.parquet"), rows.drop(index[1]))


def test_a_row_group_larger_than_a_slice_is_read_in_order_and_not_cached(job, tmp_path, random, empty_cache):
    photos = [png(shade) + random.bytes(1 << 20) for shade in range(40)]  # decoders stop at the end of the picture
    pq.write_table(pa.table({"photo": photos, "label": ["a", "b"] * 20}), tmp_path / "t.parquet", compression="none")
    dataset = {"plugin": "image_list", "path": str(tmp_path / "t.parquet")}
    done = job(epochs=1, signals=["witness"], data={"train": dataset}).train()
    rows = done.rows()
    assert sorted(rows["sample"]) == [*range(40)]
    np.testing.assert_allclose([np.mean(each) for each in rows.input], rows["sample"] / 255, atol=1e-6)
    assert not list(empty_cache.glob("arrow/*"))
    assert len(table("predict", "--trust", done.out, tmp_path / "t.parquet")) == 40


def test_audit_says_that_it_has_no_task_for_sound(tmp_path):
    clips = [f"{kind}/{i}.wav" for kind in ("dog", "rain") for i in range(3)]
    for clip in clips:
        (tmp_path / "clips" / clip).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "clips" / clip).write_bytes(b"RIFF\xff\0\0\0WAVE")
    columns = {"seconds": [1.5] * 6, "label": ["dog"] * 3 + ["rain"] * 3}
    pd.DataFrame({"file": clips, **columns}).to_csv(tmp_path / "listed.csv", index=False)
    packed = [{"bytes": b"RIFF\xff\0\0\0WAVE", "path": None}] * 6
    pq.write_table(pa.table({"audio": packed, **columns}), tmp_path / "packed.parquet")
    for data in ("clips", "clips/dog/0.wav", "listed.csv", "packed.parquet"):
        assert (
            "sound, which Sluice has no task for"
            in run("audit", tmp_path / data, "--out", tmp_path / "run", status=2).stderr
        )


def test_a_copy_of_listed_photos_has_those_of_the_unused_table_too(job, tmp_path):
    for name in SHADES:
        (folder := tmp_path / "in" / name).mkdir(parents=True)
        for i in range(3):
            (folder / f"{i}.png").write_bytes(png(SHADES[name] + i))
        (tmp_path / f"in/{name}.csv").write_text("file\n0\n1\n" if name == "test" else "file,label\n0,a\n1,b\n2,a\n")
    train, val = (
        {"plugin": "image_list", "path": str(tmp_path / f"in/{name}.csv"), "images": str(tmp_path / "in" / name)}
        for name in ("train", "validation")
    )
    copy = copy_of(job(data={"train": train, "val": val}).train(), "train,0,discard,", "val,1,relabel,a")
    shades = [Image.open(path).getpixel((0, 0))[0] for path in copy.glob("*/*.png")]
    assert sorted(shades) == [1, 2, 100, 101, 102, 200, 201]
    assert (copy / "validation.csv").read_text() == "file,label\n0,a\n1,a\n2,a\n"
    assert (copy / "test.csv").read_text() == "file\n0\n1\n"
