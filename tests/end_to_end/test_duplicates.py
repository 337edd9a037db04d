"""`sluice duplicates` on photos, texts and tables with planted copies."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageEnhance, ImageOps

import sluice
from helpers import boxes, fashion
from helpers.edits import curate
from helpers.files import hdf5, photo, save
from helpers.program import Job, plugin_folders, run, table
from helpers.texts import write_tokenizer

pytestmark = pytest.mark.threads

SIDE = 48
ALTERATIONS = {
    "same.png": lambda image: image,
    "encoded.jpg": lambda image: image,
    "halved.png": lambda image: image.resize((SIDE // 2, SIDE // 2)),
    "shifted.png": lambda image: Image.fromarray(np.pad(image, ((3, 0), (2, 0), (0, 0)))[:SIDE, :SIDE]),
    "cropped.png": lambda image: image.crop((2, 2, SIDE - 2, SIDE - 2)),
    "mirrored.png": ImageOps.mirror,
    "darker.png": lambda image: ImageEnhance.Brightness(image).enhance(0.6),
}
SMALL = {"epochs": 1, "model": {"plugin": "mlp", "hidden": [64]}, "signals": ["loss", "classification"]}


def duplicates(job, *arguments):
    return table("duplicates", job.out, *arguments, dtype={"sample": str, "other": str}).set_index(["split", "sample"])


def marked(rows, column="flagged"):
    return {sample for _, sample in rows.index[rows[column] == 1]}


def edit(job, *lines):
    curate(job, "\n".join(["split,sample,action,value", *lines]))


def photo_job(folder, **config):
    """200 training photos. Those from 0 have altered copies in validation; see the tests for 50, 51 and 52."""
    random = np.random.default_rng(0)
    photos = [photo(random, SIDE, SIDE) for _ in range(240)]
    for i, image in enumerate(photos):
        save(image, folder / ("train" if i < 200 else "val") / "ab"[i >= 100 and i % 2] / f"{i}.png")
    for image, (name, alter) in zip(photos, ALTERATIONS.items()):
        save(alter(image), folder / "val/a" / name, quality=40)
    save(photos[50], folder / "train/b/other_label.jpg")
    for quality in range(40, 80):
        save(photos[51], folder / f"val/a/crowd{quality}.jpg", quality=quality)
    for number in range(3):
        save(photos[52], folder / f"train/a/exact{number}.png")
    save(Image.new("RGB", (SIDE, SIDE), "grey"), folder / "train/a/blank.png")
    data = {split: {"plugin": "image_folder", "path": split, "size": [32, 32]} for split in ("train", "val")}
    return Job(folder, SMALL | {"data": data} | config).train()


LEAKS = {f"a/{name}": f"a/{i}.png" for i, name in enumerate(ALTERATIONS)} | {
    f"a/crowd{quality}.jpg": "a/51.png" for quality in range(40, 80)
}
EXACT = {"a/52.png", "a/exact0.png", "a/exact1.png", "a/exact2.png"}
COPIES = {*LEAKS, *LEAKS.values(), *EXACT, "a/50.png", "b/other_label.jpg"}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return photo_job(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="module")
def found(photos):
    return duplicates(photos)


def test_every_sample_has_a_row_and_only_the_copies_are_flagged(found):
    assert found.groupby("split").size().to_dict() == {"train": 205, "val": 87}
    assert found.score.is_monotonic_decreasing and found.other.notna().all()
    assert marked(found) == COPIES == {sample for _, sample in found.index[found.score >= 0.5]}


def test_a_leak_names_its_twin_in_training_however_many_are_in_validation(found):
    leaks = found.query("leak == 1").loc["val"]
    assert leaks.other.to_dict() == LEAKS and set(leaks.other_split) == {"train"}


def test_copies_share_a_group_of_which_one_is_spared(found):
    groups = found.groupby("group")
    assert sorted(groups.size()) == [2] * 8 + [4, 41]
    spared = groups.size() - groups.redundant.sum()
    assert (spared == 1 + groups.conflict.max()).all()  # of two that conflict, either may be the right one
    assert (found.loc["train"].loc[list(EXACT)].score == 1).all()
    assert found.redundant["train", "a/0.png"] == 1


def test_twins_with_different_labels_conflict(found):
    assert marked(found, "conflict") == {"a/50.png", "b/other_label.jpg"}
    assert list(found.loc[("train", "a/50.png"), ["label", "other_label"]]) == ["a", "b"]


def test_outliers_are_listed_farthest_first(photos):
    done = run("duplicates", photos.out, "--table", "outliers")
    listed = pd.read_csv(io.StringIO(done.stdout))
    assert list(listed.query("flagged == 1")["sample"]) == ["a/blank.png"] == [listed["sample"][0]]
    assert "47 of 87 validation samples" in done.stderr and "outliers: 1" in done.stderr


def test_edits_settle_what_was_found(tmp_path):
    job = photo_job(tmp_path)
    edit(
        job,
        "train,a/0.png,discard,",
        "train,a/exact0.png,discard,",
        "train,b/other_label.jpg,relabel,a",
        *(f"{sample},keep," for sample in ("train,a/1.png", "val,a/encoded.jpg", "train,a/2.png", "train,a/blank.png")),
    )
    after = duplicates(job)
    assert COPIES - marked(after) == {"a/0.png", "a/same.png", "a/exact0.png", "a/1.png", "a/encoded.jpg"}
    assert not {"a/0.png", "a/exact0.png"} & set(after.other)
    assert not marked(after, "conflict") | marked(after, "outlier")
    assert after.redundant["val", "a/halved.png"] == 1

    shutil.copy(tmp_path / "train/a/9.png", tmp_path / "train/a/3.png")
    done = run("duplicates", job.out)
    assert "the first is a/3.png in train: it has changed since the run" in done.stderr
    assert "train,a/3.png,,,,0" in done.stdout

    shutil.rmtree(tmp_path / "train")
    assert 'put the data back, or train with the signal "embedding"' in run("duplicates", job.out, status=2).stderr


def test_a_poor_models_embeddings_hide_no_copy_and_serve_when_the_data_has_gone(tmp_path):
    job = photo_job(tmp_path, signals=["classification", "embedding"], optimizer={"lr": 1e-6})
    assert marked(duplicates(job)) == COPIES
    shutil.rmtree(tmp_path / "val")
    assert "only the model's embeddings are compared" in run("duplicates", job.out).stderr
    rows = duplicates(job)
    assert EXACT | {"a/same.png", "a/encoded.jpg"} <= marked(rows) and len(marked(rows) - COPIES) <= 4
    assert {"a/50.png", "b/other_label.jpg"} <= marked(rows, "conflict")


def test_pictures_that_all_look_alike_are_not_taken_for_copies(tmp_path):
    trousers = fashion.images()[fashion.labels() == 1][:2000]
    pictures = np.concatenate([trousers, trousers[:10] // 2])
    data = {"train": hdf5(tmp_path / "d.h5", pictures, np.arange(len(pictures)) % 2)}
    flagged = marked(duplicates(Job(tmp_path, SMALL | {"data": data}).train()))
    assert {str(i) for i in [*range(10), *range(2000, 2010)]} <= flagged and len(flagged) < 60


def test_lightly_edited_texts_are_found(tmp_path):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdefghijklmnopqrstuvwxyz"), 5)) for _ in range(2000)]
    texts = [list(random.choice(words, 12)) for _ in range(400)]
    texts += [texts[0], ["fwd:", *texts[1]], texts[2][:-1], [*texts[3][:5], "other", *texts[3][6:]]]
    (tmp_path / "t.txt").write_text("".join(f"{i % 2}\tdear team, {' '.join(t)}\n" for i, t in enumerate(texts)))
    config = {"model": "bag_of_tokens", "plugin_path": plugin_folders("text_lines", "bag_of_tokens")}
    job = Job(tmp_path, SMALL | config | {"data": {"train": {"plugin": "text_lines", "path": "t.txt"}}}).train()
    twins = duplicates(job, "--trust").query("flagged == 1").loc["train"].other.to_dict()
    assert twins == {str(a): str(b) for i in range(4) for a, b in ((i, 400 + i), (400 + i, i))}


def sentences(random, count, length):
    return [" ".join(f"w{word}" for word in random.integers(0, 2000, length)) for _ in range(count)]


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    """It knows none of the words that `sentences` uses."""
    folder = tmp_path_factory.mktemp("duplicates") / "bert"
    write_tokenizer(folder, "bert")
    return str(folder)


def duplicates_of_texts(folder, rows, **options):
    """Each row is its id, its texts and its label."""
    columns = [f"text {i}" for i in range(len(rows[0]) - 2)]
    pd.DataFrame(rows, columns=["id", *columns, "label"]).to_csv(folder / "t.csv", index=False)
    data = {"train": {"plugin": "text", "path": "t.csv", "id": "id", "text": columns, **options}}
    config = {"model": "token_bag", "plugin_path": plugin_folders("token_bag"), "data": data}
    return duplicates(Job(folder, SMALL | config).train(), "--trust")


def test_texts_are_compared_as_written_and_not_as_tokens(tmp_path, tokenizer):
    random = np.random.default_rng(0)
    plain = sentences(random, 100, 14)
    notice, form = sentences(random, 2, 30)
    rows = [(f"plain {i}", text, "a") for i, text in enumerate(plain)]
    rows += [(f"long {i}", f"{notice} {end}", "a") for i, end in enumerate(sentences(random, 4, 30))]
    rows += [(f"form {i}", f"dear n{i // 2} {form} {['won', 'lost'][i % 2]}", "ab"[i % 2]) for i in range(12)]
    rows += [(f"face {face}", f"well {face}", "a") for face in "🙂🙁"]
    rows += [
        ("exact", plain[0], "a"),
        ("shouted", plain[1].upper() + "!", "b"),
        ("forwarded", "fwd: " + plain[2], "b"),
        ("negated", plain[3].replace(" ", " not ", 1), "b"),
    ]
    found = duplicates_of_texts(tmp_path, rows, tokenizer=tokenizer, max_length=24)
    assert set(found.query("score == 1").loc["train"].index) == {"plain 0", "exact"}
    assert marked(found, "conflict") == {"plain 1", "shouted", "plain 2", "forwarded"}
    assert marked(found) == marked(found, "conflict") | {"plain 0", "exact"}


@pytest.mark.parametrize(("relabelled", "conflicts"), [(1, 2), (5, 0)])
def test_an_edited_text_conflicts_only_where_edits_usually_keep_the_label(tmp_path, tokenizer, relabelled, conflicts):
    plain = sentences(np.random.default_rng(0), 60, 30)
    rows = [(i, text, "ab"[i >= 30]) for i, text in enumerate(plain)]
    rows += [(60 + i, plain[i].replace(" ", " as was said ", 1), "ab"[i < relabelled]) for i in range(10)]
    assert duplicates_of_texts(tmp_path, rows, tokenizer=tokenizer).conflict.sum() == conflicts


def test_both_halves_of_a_pair_must_match(tmp_path, tokenizer):
    random = np.random.default_rng(0)
    pairs = [(passage, question) for passage in sentences(random, 20, 60) for question in sentences(random, 3, 6)]
    pairs.append((pairs[0][0].replace(" ", " indeed ", 1), pairs[0][1] + "?"))
    rows = [(i, *pair, "ab"[i // 3 % 2]) for i, pair in enumerate(pairs)]
    assert marked(duplicates_of_texts(tmp_path, rows, tokenizer=tokenizer)) == {"0", "60"}


def record(folder, items, embeddings=None, **options):
    with sluice.Recorder(folder / "run", 2, items, **options) as recorder:
        count = len(items)
        recorder.log(np.arange(count), np.zeros((count, 2)), np.zeros(count, int), epoch=0, embeddings=embeddings)
    return table("duplicates", folder / "run")


@pytest.mark.parametrize("as_tokens", [False, True])
def test_recorded_pairs_must_match_in_both_halves(tmp_path, as_tokens):
    random = np.random.default_rng(0)
    pairs = [(passage, question) for passage in sentences(random, 20, 60) for question in sentences(random, 3, 6)]
    items = [(*pair, 0) for pair in [*pairs, pairs[0]]]
    if as_tokens:
        numbers = [[[int(word[1:]) + 3 for word in text.split()] for text in item[:2]] for item in items]
        items = [{"input_ids": [1, *passage, 2, *question, 2, 0, 0]} for passage, question in numbers]
    assert set(record(tmp_path, items).query("flagged == 1")["sample"]) == {0, 60}


def test_samples_that_the_run_has_cut_are_copies_only_if_they_were_equal_whole(tmp_path):
    clips = np.random.default_rng(0).normal(size=(40, 3000)).astype("f4")
    clips[:, :2000] = 0
    clips[39] = clips[0]
    found = record(tmp_path, [(clip, 0) for clip in clips], clips[:, -32:], keep_mb=0.01)
    assert found.query("flagged == 1").set_index("sample").score.to_dict() == {0: 1, 39: 1}


def test_photos_that_only_resizing_makes_equal_are_no_exact_copies(tmp_path):
    random = np.random.default_rng(0)
    for i in range(8):
        save(photo(random, 256, 256), tmp_path / "train" / "ab"[i % 2] / f"{i}.png")
    touched = np.array(Image.open(tmp_path / "train/a/0.png"))
    touched[9, 9, 0] ^= 1
    save(Image.fromarray(touched), tmp_path / "train/a/touched.png")
    data = {"train": {"plugin": "image_folder", "path": "train", "size": [16, 16]}}
    found = duplicates(Job(tmp_path, SMALL | {"data": data}).train())
    assert marked(found) == {"a/0.png", "a/touched.png"} and found.score.max() < 1


def test_copies_of_a_photo_conflict_unless_they_have_the_same_boxes(tmp_path):
    random = np.random.default_rng(0)
    pixels = [np.array(photo(random, 64, 64)) for _ in range(24)]
    box, moved = [0, 4, 8, 20, 20], [0, 12, 8, 20, 20]
    copies = {
        "same": (pixels[0], [box]),
        "mirrored": (pixels[1][:, ::-1], [[0, 40, 8, 20, 20]]),
        "bare": (pixels[2], []),
        "moved": (pixels[3], [moved]),
        "renamed": (pixels[4], [[1, *box[1:]]]),
        "more": (pixels[5], [box, moved]),
    }
    photos = [boxes.Photo(f"{i}.png", own, [box]) for i, own in enumerate(pixels)]
    photos += [boxes.Photo(f"{name}.png", *copy) for name, copy in copies.items()]
    data = {"train": boxes.write_coco(photos, tmp_path)}
    job = Job(tmp_path, {"max_steps": 1, "model": {"plugin": "detector", "width": 8}, "data": data}).train()
    found = duplicates(job)
    ids = [own.name for own in photos]
    assert marked(found, "conflict") == {*ids[2:6], *ids[26:]}
    assert len(marked(found, "redundant") & {*ids[:2], *ids[24:26]}) == found.redundant.sum() == 2

    curate(job, f"sample,instance,action\n{ids[29]},2902,discard")
    assert marked(duplicates(job), "conflict") == {*ids[2:5], *ids[26:29]}


def duplicates_of_rows(folder, rows):
    rows.assign(label=np.arange(len(rows)) % 2).to_csv(folder / "t.csv", index=False)
    return duplicates(Job(folder, SMALL | {"data": {"train": {"plugin": "csv", "path": "t.csv"}}}).train())


def test_rows_are_copies_only_if_they_are_the_same_record(tmp_path):
    random = np.random.default_rng(0)
    plans = pd.DataFrame(random.choice(["yes", "no"], (150, 12))).add_prefix("option ")
    rows = plans.sample(600, replace=True, random_state=0).reset_index(drop=True)
    rows["fee"] = (rows["option 0"] == "yes") * 50 + random.integers(0, 60, 600) / 20
    rows["paid"] = (rows.fee * 12 + random.integers(0, 3, 600)).round(2)
    twins = {str(i) for i in rows.index[rows.duplicated(keep=False)]}
    assert marked(duplicates_of_rows(tmp_path, rows)) == twins != set()


@pytest.mark.parametrize("plugin", ["csv", "hdf5"])
def test_a_row_of_fill_values_is_an_outlier_and_makes_no_copies(tmp_path, plugin):
    values = np.random.default_rng(0).normal(size=(200, 3 if plugin == "csv" else 80))
    values[7], values[199] = 9.969e36, values[0]
    if plugin == "csv":
        found = duplicates_of_rows(tmp_path, pd.DataFrame(values).add_prefix("x"))
    else:
        data = {"train": hdf5(tmp_path / "d.h5", values.clip(max=1e12).astype("f4"), np.arange(200) % 2)}
        found = duplicates(Job(tmp_path, SMALL | {"data": data}).train())
    assert marked(found) == {"0", "199"} and "7" in marked(found, "outlier")


@pytest.mark.parametrize(("columns", "flags"), [(4, 0), (20, 400)])
def test_rows_that_are_equal_by_chance_are_no_copies(tmp_path, columns, flags):
    rows = pd.DataFrame(np.random.default_rng(0).choice(list("xyz"), (200, columns))).add_prefix("answer ")
    assert duplicates_of_rows(tmp_path, pd.concat([rows, rows])).flagged.sum() == flags


def test_repeated_rows_leak_into_a_part_that_is_held_out(tmp_path):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(1000, 6)) * [1, 10, 100, 1, 1, 1], columns=list("abcdef"))
    rows = rows.assign(kind=random.choice(list("xyz"), 1000), label=random.normal(size=1000).round(2))
    rows.loc[999, list("abc")] *= 60
    rounded = rows[1:2].round(2).assign(label=7.5)
    pd.concat([rows, rounded, *[rows[:1]] * 100]).to_csv(tmp_path / "t.csv", index=False)
    data = {"train": {"plugin": "csv", "path": "t.csv", "task": "regression"}, "val": {"fraction": 0.2}}
    found = duplicates(Job(tmp_path, SMALL | {"data": data, "signals": ["loss"]}).train())
    repeated = {"0", *map(str, range(1001, 1101))}
    assert marked(found) == repeated | {"1", "1000"}
    assert marked(found, "conflict") == {"1", "1000"} and marked(found, "outlier") == {"999"}
    assert marked(found, "leak") - {"1", "1000"} == set()  # the hold-out has kept the exact copies together


@pytest.mark.parametrize("shape", [(1,), (2,), (5,), (300,), (1, 8, 8), (16, 16, 3)])
def test_clean_data_gets_few_flags_in_any_number_of_dimensions(tmp_path, shape):
    random = np.random.default_rng(0)
    labels = random.integers(0, 10, 2000)
    inputs = (3 * random.normal(size=(10, shape[0]))[labels] if len(shape) == 1 else 0) + random.normal(
        size=(2000, *shape)
    )
    found = duplicates(
        Job(tmp_path, SMALL | {"data": {"train": hdf5(tmp_path / "d.h5", inputs.astype("f4"), labels)}}).train()
    )
    assert len(found) == 2000 and found.flagged.sum() <= 4 and found.outlier.sum() <= 20


@pytest.mark.parametrize(("values", "flags"), [([1, 2], 0), ([1, 1], 2), ([1, 1, 5], 2)])
def test_a_handful_of_samples_is_enough(tmp_path, values, flags):
    data = hdf5(tmp_path / "d.h5", np.array(values, "f4")[:, None], np.arange(len(values)) % 2)
    done = run("duplicates", Job(tmp_path, SMALL | {"data": {"train": data}}).train().out)
    assert pd.read_csv(io.StringIO(done.stdout)).flagged.sum() == flags
    assert "too few different samples" in done.stderr
