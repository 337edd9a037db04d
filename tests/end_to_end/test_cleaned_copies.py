"""sluice export --table labels and --dataset."""

import gzip
import json
import shlex

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from helpers import fashion, files
from helpers.edits import curate
from helpers.program import plugin_folders, run, table


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


@pytest.fixture
def edited(job):
    """A short run on the dataset, with these lines of sample, action and value."""

    def make(dataset, *edits, val=None, header="sample,action,value", **changes):
        entry = {key: str(value) if hasattr(value, "parent") else value for key, value in dataset.items()}
        done = job(max_steps=1, data={"train": entry, "val": val}, **changes).train()
        curate(done, "\n".join([header, *edits]))
        return done

    return make


@pytest.fixture
def export(source):
    """Returns the copy's folder, and holds the original to be untouched."""

    def make(done, *arguments, **options):
        before = contents(source)
        done.log = run("export", done.out, "--dataset", done.folder / "copy", *arguments, **options).stderr
        assert contents(source) == before
        assert not list(done.folder.glob("*.partial"))
        return done.folder / "copy"

    return make


def labels_of(done, *arguments):
    rows = table("export", done.out, "--table", "labels", *arguments, dtype=str, keep_default_na=False)
    assert rows.columns.tolist() == ["sample", "label", "fingerprint"]
    return dict(zip(rows["sample"], rows.label))


def labels_in_copy(done):
    """By training on the copy as the export has said to."""
    settings = shlex.split(done.log.split("To train on it:")[1])
    run("train", done.config, "--out", done.folder / "again", *settings, "--set", "data.val=null")
    return table("export", done.folder / "again", "--table", "labels", dtype=str, keep_default_na=False).label.tolist()


SHEET = (
    "Parcels, été;;;\r\n\r\nid;note;size;label\r\n"
    'a; "two\r\nlines; ""quoted""" ;1,50;"cat"\r\n'
    "b;=1+1 ;007;dog\r\n;;;\r\n"
    'c;"gone;\r\n";2,25;dog\r\n'
    'd;"x"";";+3; "cat"\r\n'
    "e;€;4,0e0;?"
)


@pytest.mark.parametrize(
    ("codec", "mark", "option"),
    [
        ("utf-8", "\ufeff", None),
        ("utf-16-le", "\ufeff", None),
        ("utf-16-be", "\ufeff", "UTF-16"),
        ("cp1252", "", "windows-1252"),
        ("iso8859-15", "", "ISO-8859-15"),
    ],
)
def test_a_csv_file_keeps_every_other_byte(edited, export, source, codec, mark, option):
    (source / "t.csv").write_bytes((mark + SHEET).encode(codec))
    dataset = {"plugin": "csv", "path": source / "t.csv", "id": "id", "ignore": ["note"], "ignore_label": "?"}
    done = edited(dataset | {"encoding": option}, "a,relabel,dog", "c,relabel,cat", "c,discard,", "e,relabel,cat")
    expected = SHEET.replace('1,50;"cat"', "1,50;dog").replace('c;"gone;\r\n";2,25;dog\r\n', "").replace("?", '"cat"')
    assert contents(export(done)) == {"t.csv": (mark + expected).encode(codec)}
    assert labels_of(done) == {"a": "dog", "b": "dog", "d": "cat", "e": "cat"}


@pytest.mark.parametrize(
    ("header", "options", "before", "value", "after"),
    [
        ("label", {}, ["1.0", "2.0", "2.0"], "2", "2.0"),
        ("label", {"task": "regression"}, ["1,5", "2,25", "3,0"], "1234567.891", "1234567,891"),
        ("label", {"label_separator": "|"}, ["a", "b|c", "c"], "c;a", "a|c"),
        ("label", {"label_separator": "|"}, ["a", "b|c", "c"], "", ""),
        ("label", {"task": "multi_label"}, ["['a']", "['b', 'c']", "[]"], "c;a", "['a', 'c']"),
        ("label", {"task": "multi_label"}, ["[1, 0, 0]", "[0, 1, 1]", "[0, 0, 0]"], "0;2", "[1, 0, 1]"),
        ("a;b;c", {"labels": [*"abc"]}, ["yes;N;", "no;Y;x", "no;N;"], "b;c", "no;Y;x"),
        ("a;b", {"labels": [*"ab"], "task": "classification"}, ["1;0", "0;1", "0;1"], "b", "0;1"),
    ],
)
def test_a_new_label_is_written_as_the_table_writes_its_others(
    edited, export, source, header, options, before, value, after
):
    def sheet(labels):
        return f"{header};x\n" + "".join(f"{label};{i}\n" for i, label in enumerate(labels))

    (source / "t.csv").write_text(sheet(before))
    done = edited({"plugin": "csv", "path": source / "t.csv", **options}, f'0,relabel,"{value}"')
    assert (export(done) / "t.csv").read_text() == sheet([after, *before[1:]])


OBJECTS = [
    '{"x": 1.50, "note": "\\u00e9 \\"label\\": }", "more": {"label": [1]}, "label" : 7}',
    '{"label":8,"x":2e0}',
    '{"x": 3, "label": 8}',
    '{ "x": 4 }',
    '{"x": 5, "label": 7}',
]


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("t.jsonl", lambda rows: "".join(f" {row}\r\n" for row in rows)),
        ("t.json", lambda rows: "[\n " + ",\n ".join(rows) + "\n]"),
    ],
)
def test_json_keeps_its_numbers_escapes_and_layout(edited, export, source, name, layout):
    (source / name).write_bytes(layout(OBJECTS).encode())
    dataset = {"plugin": "csv", "path": source / name, "ignore": ["note", "more"], "ignore_label": ""}
    done = edited(dataset, "0,relabel,8", "2,discard,", "3,relabel,7", "4,discard,")
    expected = [OBJECTS[0].replace(": 7}", ": 8}"), OBJECTS[1], '{ "x": 4 , "label": 7}']
    assert (export(done) / name).read_bytes().decode() == layout(expected)


def test_parquet_keeps_its_schema_and_stores_classes_by_number(edited, export, source):
    classes = {"feature": {"_type": "ClassLabel", "names": ["ant", "bee", "cat"]}}
    original = pa.table(
        {
            "x": pa.array([0.1, 0.2, 0.3, 0.4, 0.5], pa.float32()),
            "blob": [b"\xff\0", b"", None, b"a", b"b"],
            "label": pa.array([[0], [1, 2], [2], [], [0]], pa.list_(pa.int8())),
        },
        metadata={"huggingface": json.dumps({"info": {"features": {"label": classes}}})},
    )
    pq.write_table(original, source / "t.parquet", row_group_size=2, compression="zstd")
    dataset = {"plugin": "csv", "path": source / "t.parquet", "ignore": ["blob"]}
    done = edited(dataset, "0,relabel,bee;cat", "1,discard,", "4,relabel,ant;cat")
    copy = pq.ParquetFile(export(done) / "t.parquet")
    assert copy.schema_arrow.equals(pq.read_schema(source / "t.parquet"), check_metadata=True)
    assert copy.read(["x", "blob"]) == original.select(["x", "blob"]).take([0, 2, 3, 4])
    assert copy.read()["label"].to_pylist() == [[1, 2], [2], [], [0, 2]]
    assert (copy.num_row_groups, copy.metadata.row_group(0).column(0).compression) == (3, "ZSTD")


def test_a_photo_moves_to_its_new_class_and_overwrites_nothing(edited, export, source, random):
    for name in ("cats/1.png", "cats/2.png", "cats/old/3.png", "dogs/1.png", "dogs/2.png", "fish/1.png"):
        files.save(files.photo(random, 8, 8), source / name)
    edits = "cats/1.png,relabel,dogs", "cats/old/3.png,relabel,dogs", "fish/1.png,discard,"
    done = edited({"plugin": "image_folder", "path": source}, *edits)
    moves = {"cats/1.png": "dogs/1 (from cats).png", "cats/old/3.png": "dogs/old/3.png"}
    copy = export(done)
    assert contents(copy) == {
        moves.get(name, name): data for name, data in contents(source).items() if "fish" not in name
    }
    assert {(path.stat().st_nlink, path.is_symlink()) for path in copy.rglob("*.png")} == {(1, False)}
    assert labels_in_copy(done) == ["cats", "dogs", "dogs", "dogs", "dogs"]
    assert "lies within the dataset" in run("export", done.out, "--dataset", source / "new/copy", status=2).stderr
    assert not (source / "new").exists()
    assert "nothing is overwritten" in run("export", done.out, "--dataset", copy, status=2).stderr


def test_a_list_of_photos_comes_with_those_that_stay(edited, export, source, random):
    for name in "abc":
        files.save(files.photo(random, 8, 8), source / f"pictures/{name}.png")
    (source / "l.csv").write_text("file,label,by\na,cat,Ann\nb,dog,Bo\nc,cat,Cy\n")
    dataset = {"plugin": "image_list", "path": source / "l.csv", "images": source / "pictures"}
    done = edited(dataset, "a,relabel,dog", "b,discard,")
    expected = contents(source) | {"l.csv": b"file,label,by\na,dog,Ann\nc,cat,Cy\n"}
    del expected["pictures/b.png"]
    assert contents(export(done)) == expected
    assert labels_in_copy(done) == ["dog", "cat"]


def test_coco_loses_discarded_images_and_instances(edited, export, source, random):
    def annotations(images, boxes):
        return {
            "info": {"images": []},
            "annotations": [
                {"id": f"n{i}", "image_id": i // 2, "category_id": 1, "bbox": [i, 1.5, 4, 4]} for i in boxes
            ],
            "images": [{"id": i, "file_name": f"{i}.png"} for i in images],
            "categories": [{"id": 1, "name": "cell"}],
        }

    for i in range(3):
        files.save(files.photo(random, 16, 16), source / f"{i}.png")
    (source / "c.json").write_text(json.dumps(annotations(range(3), range(6)), indent=1))
    dataset = {"plugin": "coco", "annotations": source / "c.json"}
    done = edited(dataset, "0,discard,", "2,discard,n5", header="sample,action,instance", model="unet")
    copy = contents(export(done))
    assert set(copy) == {"c.json", "1.png", "2.png"}
    assert copy["c.json"].decode() == json.dumps(annotations([1, 2], [2, 3, 4]), indent=1)
    assert "use --dataset" in run("export", done.out, "--table", "labels", status=2).stderr


def test_idx_files_stay_gzipped_or_plain(edited, export, source, random):
    images, labels = random.integers(0, 256, (4, 3, 3)), np.array([0, 1, 2, 1])
    (source / "images.gz").write_bytes(gzip.compress(fashion.idx_bytes(images)))
    (source / "labels").write_bytes(fashion.idx_bytes(labels))
    dataset = {"plugin": "idx", "images": source / "images.gz", "labels": source / "labels", "classes": [*"xyz"]}
    copy = contents(export(edited(dataset, "1,discard,", "3,relabel,x")))
    assert gzip.decompress(copy["images.gz"]) == fashion.idx_bytes(images[[0, 2, 3]])
    assert copy["labels"] == fashion.idx_bytes(np.array([0, 2, 0]))


@pytest.mark.parametrize(
    ("labels", "options", "value", "after"),
    [
        (np.array([0, 1, 2, 1], ">i2"), {"classes": [*"xyz"]}, "z", 2),
        (np.array([1, -1, 1, 1], "int8"), {}, "-1", -1),
        (np.array([b"ox", b"cat", b"ox", b"cat"]), {}, "ox", b"ox"),
        (np.array(["ox", "cat", "ox", "cat"], h5py.string_dtype()), {}, "ox", b"ox"),
        (np.eye(3, dtype="float32")[[0, 1, 2, 1]], {}, "2", [0, 0, 1]),
        (np.eye(3, dtype=bool)[[0, 1, 2, 1]], {"task": "multi_label"}, "0;2", [True, False, True]),
        (np.array([0.5, 1.5, 2.5, 3.5]), {}, "0.1", 0.1),
    ],
)
def test_hdf5_labels_keep_their_type(edited, export, source, labels, options, value, after):
    dataset = files.hdf5(source / "d.h5", np.arange(8.0).reshape(4, 2), labels)
    with h5py.File(export(edited(dataset | options, "1,discard,", f"3,relabel,{value}")) / "d.h5") as copy:
        assert copy["labels"].dtype == labels.dtype
        assert copy["labels"][2].tolist() == after if labels.dtype != object else copy["labels"][2] == after
        assert copy["labels"][:2].astype(labels.dtype).tolist() == h5py.File(source / "d.h5")["labels"][[0, 2]].tolist()
        assert copy["inputs"][:, 0].tolist() == [0, 4, 6]


def test_an_hdf5_copy_stands_alone_with_all_that_the_file_holds(edited, export, source):
    with h5py.File(source / "other.h5", "w") as other:
        other["labels"] = [0, 1, 0, 1]
    with h5py.File(source / "d.h5", "w") as file:
        file.attrs["by"] = "Ann"
        file.create_dataset("a/inputs", data=np.arange(8.0).reshape(4, 2), compression="lzf").attrs["scale"] = [1, 2]
        file["a/labels"] = h5py.ExternalLink("other.h5", "labels")
        file.create_dataset("a/about/names", data=[*"wxyz"], compression="gzip", maxshape=(None,))
        file["a/classes"] = ["no", "yes"]
        file["b/inputs"] = np.arange(4)
        file["first"] = h5py.SoftLink("/a")
    dataset = {"plugin": "hdf5", "path": source / "d.h5", "inputs": "a/inputs", "labels": "a/labels"}
    done = edited(dataset, "0,relabel,1", "1,discard,")
    with h5py.File(export(done) / "d.h5") as copy:
        assert (copy.attrs["by"], copy["a/inputs"].attrs["scale"].tolist()) == ("Ann", [1, 2])
        assert copy["first/labels"][:].tolist() == [1, 0, 1]
        assert copy["a/inputs"][:, 0].tolist() == [0, 4, 6]
        names = copy["a/about/names"]
        assert (names.asstr()[:].tolist(), names.compression, names.maxshape) == ([*"wyz"], "gzip", (None,))
        assert (len(copy["a/classes"]), len(copy["b/inputs"])) == (2, 4)
    assert "/a/about/names" in done.log


def test_a_label_that_the_file_cannot_hold_leaves_no_copy(edited, export, source):
    dataset = files.hdf5(source / "d.h5", np.zeros((3, 2)), [10, 20, 30]) | {"task": "regression"}
    done = edited(dataset, "1,relabel,2.5")
    assert not export(done, status=2).exists()
    assert "sample 1: the array's type cannot hold the new label 2.5" in done.log


def test_a_part_that_is_held_out_is_given_back_too(edited, export, source):
    (source / "t.csv").write_text("x,label\n" + "".join(f"{i},{'ab'[i % 2]}\n" for i in range(10)))
    done = edited(
        {"plugin": "csv", "path": source / "t.csv"},
        *(f"{i},relabel,b" for i in range(10)),
        "3,discard,",
        "4,weight,2",
        val=0.3,
    )
    held_out, trained = labels_of(done, "--split", "val"), labels_of(done, "--split", "train")
    assert labels_of(done) == held_out | trained == {str(i): "b" for i in range(10) if i != 3}
    assert len(held_out) + len(trained) == 9
    assert pd.read_csv(export(done) / "t.csv").label.tolist() == ["b"] * 9
    assert "the weights of 1 sample are not exported" in done.log


def test_a_validation_set_of_its_own_may_take_a_class_that_it_lacked(edited, export, source):
    (source / "t.csv").write_text('x,label\n1,a\n2,b\n3,"c, d"\n')
    (source / "v.csv").write_text("x,label\n1,a\n2,b\n")
    val = {"plugin": "csv", "path": str(source / "v.csv")}
    done = edited(
        {"plugin": "csv", "path": source / "t.csv"},
        '0,relabel,"c, d",val',
        "1,discard,,train",
        val=val,
        header="sample,action,value,split",
    )
    assert contents(export(done, "--split", "val")) == {"v.csv": b'x,label\n1,"c, d"\n2,b\n'}
    assert labels_of(done, "--split", "val") == {"0": "c, d", "1": "b"}
    assert labels_of(done) == {"0": "a", "2": "c, d"}


def test_edits_follow_ids_when_rows_have_moved_and_are_refused_without_them(edited, export, source):
    (source / "t.csv").write_text("id,x,label\np,1,a\nq,2,b\nr,3,a\n")
    dataset = {"plugin": "csv", "path": source / "t.csv"}
    by_id, by_position = edited(dataset | {"id": "id"}, "p,discard,"), edited(dataset, "0,discard,")
    (source / "t.csv").write_text("id,x,label\nnew,0,b\np,1,a\nq,2,b\nr,3,a\n")
    assert (export(by_id) / "t.csv").read_text() == "id,x,label\nnew,0,b\nq,2,b\nr,3,a\n"
    assert not export(by_position, status=2).exists()
    assert "the edit of sample 0 may no longer fit" in by_position.log


def test_a_dataset_that_cannot_copy_itself_still_gives_its_labels(edited, export):
    done = edited({"plugin": "scripted", "count": 3}, "0,discard,", plugin_path=plugin_folders("scripted"))
    assert not export(done, "--trust", status=2).exists()
    assert "use --table labels" in done.log
    assert labels_of(done, "--trust") == {"1": "odd", "2": "even"}
