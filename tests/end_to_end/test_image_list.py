"""The dataset `image_list`."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from helpers.program import run, table

COUNT = 24
FRAME = pd.DataFrame(
    {
        "file": [f"{i:02}.png" for i in range(COUNT)],
        "label": ["dark" if i < COUNT / 2 else "light" for i in range(COUNT)],
        "note": [f"remark{i}" for i in range(COUNT)],
    }
)


def paint(path, level):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (4, 4), (level,) * 3).save(path)


@pytest.fixture
def listed(job):
    def make(frame=FRAME, data=None, signals=("loss", "classification"), **options):
        entry = {"plugin": "image_list", "path": "t.csv", "images": "photos", **options}
        made = job(data={"train": entry, **(data or {})}, signals=list(signals))
        frame.to_csv(made.folder / "t.csv", index=False)
        for i, name in enumerate(FRAME.file):
            paint(made.folder / "photos" / name, 10 * i)
        return made

    return make


@pytest.mark.parametrize(
    ("spell", "options"),
    [("{}.png", {}), ("{}", {}), ("photos/{}.png", {"images": None}), ("photos\\{}", {"images": None})],
)
def test_each_row_gives_its_file_and_its_label(listed, spell, options):
    names = [spell.format(f"{i:02}") for i in range(COUNT)]
    made = listed(FRAME.assign(file=names)[::-1], signals=["witness"], size=[2, 2], grey=True, **options)
    (made.folder / "photos/03.xml").write_text("an annotation is no candidate")
    rows = made.train().rows()
    numbers = np.array([names.index(name) for name in rows["sample"]])
    assert set(numbers) == set(range(COUNT))
    np.testing.assert_allclose(np.stack(rows.input).reshape(-1, 4).T, [numbers * 10 / 255] * 4, atol=1e-6)
    assert np.array_equal(rows.target, numbers >= COUNT / 2)


def test_an_image_may_have_several_labels(listed):
    rows = listed(FRAME.assign(label=["", "b a", "b"] * 8), signals=["witness"], label_separator=" ").train().rows()
    assert np.stack(rows.target).tolist() == [[[0, 0], [1, 1], [0, 1]][int(name[:2]) % 3] for name in rows["sample"]]


def test_accents_find_their_file_however_they_are_stored(listed):
    made = listed(FRAME.replace("00.png", "caf\u00e9.png"))
    (made.folder / "photos/00.png").rename(made.folder / "photos/cafe\u0301.png")
    assert "missing" not in made.train().log


def test_a_name_that_is_unclear_or_repeated_is_refused(listed):
    made = listed(FRAME.replace("05.png", "05"))
    paint(made.folder / "photos/05.jpg", 0)
    assert 'line 7: "05" may be 05.jpg or 05.png' in made.refusal()
    assert 'line 7: the id "04.png" is used twice' in listed(FRAME.replace("05.png", "04.png")).refusal()


def test_missing_files_are_listed_first_and_can_be_done_without(listed):
    made = listed(FRAME.replace({"05.png": "lost.png", "17.png": "gone"}))
    warning = made.refusal().split("to do without:")
    assert "2 of its 24 files are missing" in warning[0] and warning[1].split()[:2] == ["lost.png", "gone"]
    made = listed(FRAME.replace("05.png", "lost.png"), data={"unreadable": "skip"}).train()
    assert made.rows()["sample"].nunique() == COUNT - 1
    assert "is missing from" in listed(images=None).refusal()


@pytest.mark.parametrize("extension", [".png", ""])
def test_a_run_resumes_after_a_file_is_deleted(listed, extension):
    done = listed(FRAME.assign(file=FRAME.file.str.replace(".png", extension))).train()
    (done.folder / "photos/05.png").unlink()
    done.train("--resume", "--set", "epochs=3", "--set", "data.unreadable=skip")
    assert "1 of its 24 files is missing" in done.log
    assert done.rows().groupby("epoch").size().tolist() == [COUNT, COUNT, COUNT - 1]


def test_a_changed_label_or_image_is_noticed(listed):
    done = listed().train()
    FRAME.assign(label=FRAME.label[::-1].values).to_csv(done.folder / "t.csv", index=False)
    assert "has changed" in done.train("--resume", "--set", "epochs=3", status=2).log
    FRAME.to_csv(done.folder / "t.csv", index=False)
    paint(done.folder / "photos/05.png", 255)
    assert "has changed" in done.train("--resume", "--set", "epochs=3", status=2).log


def test_predict_takes_a_table_a_folder_or_a_photo(listed, tmp_path):
    done = listed().train()
    known = table("predict", done.out, index_col="sample").probability
    new = tmp_path / "new.csv"
    new.write_text("file\n03.png\n")
    assert "--set images=FOLDER" in run("predict", done.out, new, status=2).stderr
    paint(tmp_path / "other/03.png", 200)
    for data in ([new, "--set", f"images={tmp_path / 'other'}"], [tmp_path / "other"], [tmp_path / "other/03.png"]):
        predicted = table("predict", done.out, *data)
        assert predicted["sample"].tolist() == ["03.png"]
        assert predicted.probability[0] == pytest.approx(known["20.png"], abs=1e-6)


def test_a_table_gets_its_own_photos_and_never_their_namesakes_from_training(listed):
    done = listed().train()
    known = table("predict", done.out, done.folder / "t.csv", index_col="sample").probability
    for name, photo in {"test.csv": "images/test/03.png", "more.csv": "photos/new.png"}.items():
        paint(done.folder / photo, 200)
        (done.folder / name).write_text(f"file\n{photo.split('/')[-1]}\n")
        assert table("predict", done.out, done.folder / name).probability[0] == pytest.approx(known["20.png"], abs=1e-6)


def test_the_report_shows_the_rows_other_columns(listed):
    done = listed().train()
    run("report", done.out)
    page = (done.out / "report.html").read_text()
    assert "remark" in page and '"picture":' in page


def test_any_column_can_keep_samples_together(listed):
    done = listed(FRAME.assign(note=np.arange(COUNT) % 4), data={"val": {"fraction": 0.25, "group": "note"}}).train()
    assert len({int(name[:2]) % 4 for name in done.rows(split="val")["sample"]}) == 1
