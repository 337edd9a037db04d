"""sluice audit. The runs on pretrained models need the network once."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_diabetes

from helpers import files
from helpers.program import run, table


@pytest.fixture
def parcels(random):
    """Rows 0 to 9 have the wrong carrier, and the last five repeat others."""
    kinds = random.integers(0, 3, 600)
    rows = pd.DataFrame(4 * np.eye(3)[kinds] + random.normal(0, 0.5, (600, 3)), columns=["kg", "cm", "km"])
    rows["size"] = random.normal(size=600)
    kinds[:10] = (kinds[:10] + 1) % 3
    rows["carrier"] = np.array(["post", "bike", "van"])[kinds]
    return pd.concat([rows, rows[100:105]])


def test_a_table_is_audited_and_its_config_trains(parcels, tmp_path):
    parcels.to_csv(tmp_path / "parcels.csv", index=False)
    out = tmp_path / "run"
    said = run("audit", tmp_path / "parcels.csv", "--label", "carrier", "--out", out).stdout
    assert sorted(table("suspects", out).query("flagged == 1")["sample"]) == [*range(10)]
    assert "10 of 605" in said
    assert "10 samples in 5 groups" in said
    assert str(out / "report.html") in said
    assert (out / "report.html").exists()
    run("train", out / "audit.json", "--out", tmp_path / "own", "--set", "epochs=1")
    assert "already holds a run" in run("audit", tmp_path / "parcels.csv", "--out", out, status=2).stderr


def test_an_unclear_label_is_asked_for_and_nothing_is_left(parcels, tmp_path):
    parcels.assign(zone=np.resize(["north", "south"], 605)).to_csv(tmp_path / "parcels.csv", index=False)
    said = run("audit", tmp_path / "parcels.csv", "--out", tmp_path / "run", status=2).stderr
    assert all(word in said for word in ("--label", "carrier", "zone"))
    assert not (tmp_path / "run").exists()


def test_amounts_make_a_regression(parcels, tmp_path):
    prices = 100 * parcels.kg + 1000
    prices.iloc[7] *= 3
    parcels.assign(price=prices).to_csv(tmp_path / "parcels.csv", index=False)
    assert (
        "sample 7 has" in run("audit", tmp_path / "parcels.csv", "--label", "price", "--out", tmp_path / "run").stdout
    )


def test_class_folders_with_a_validation_set_show_their_leak(tmp_path, random):
    for split, count in (("train", 20), ("val", 4)):
        for name in ("cat", "dog"):
            for number in range(count):
                files.save(files.photo(random, 40, 40), tmp_path / f"pets/{split}/{name}/{number}.png")
    Image.open(tmp_path / "pets/train/cat/3.png").save(tmp_path / "pets/val/cat/again.jpg")
    (tmp_path / "pets/pairs.csv").write_text("val,train\ncat/again.jpg,cat/3.png\ndog/1.png,dog/2.png\n")
    inside = run("audit", tmp_path / "pets", "--model", "cnn", "--out", tmp_path / "pets/train/run", status=2)
    assert "lies within" in inside.stderr
    said = run("audit", tmp_path / "pets", "--model", "cnn", "--set", "epochs=3", "--out", tmp_path / "run").stdout
    assert "Leaks into validation:" in said
    assert table("duplicates", tmp_path / "run").query("leak == 1").other.tolist() == ["cat/3.png"]


def test_a_list_of_photos_finds_its_folder(tmp_path, random):
    names = [f"{number}.jpg" for number in range(12)]
    for name in names:
        files.save(files.photo(random, 40, 40), tmp_path / "set/pictures" / name)
    pd.DataFrame({"image": names, "breed": list("ab") * 6}).to_csv(tmp_path / "set/train.csv", index=False)
    run("audit", tmp_path / "set", "--model", "cnn", "--set", "epochs=1", "--out", tmp_path / "run")
    dataset = json.loads((tmp_path / "run/audit.json").read_text())["data"]["train"]
    assert (dataset["plugin"], dataset["label"]) == ("image_list", "breed")


@pytest.mark.uninstrumented
def test_texts_are_judged_by_a_pretrained_model(tmp_path):
    topics = {
        "food": "pizza soup bread salad cheese pasta rice cake curry steak",
        "sport": "football tennis hockey rugby golf cricket boxing baseball basketball volleyball",
    }
    frames = ["I really like {}", "Is there any {} tonight?", "We talked about {} all day", "The best {} in town"]
    rows = [(frame.format(word), name) for name, words in topics.items() for word in words.split() for frame in frames]
    rows[0] = (rows[0][0], "sport")
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(tmp_path / "posts.csv", index=False)
    said = run("audit", tmp_path / "posts.csv", "--out", tmp_path / "run").stdout
    assert '1 labelled "sport" may be "food"' in said
    assert table("suspects", tmp_path / "run")["sample"][0] == 0
    calls = json.loads((tmp_path / "run/summary.json").read_text())["optimization_calls"]["frozen_cache"]
    assert calls["taken"] > calls["passed_on"]


def audited(rows, tmp_path, *arguments):
    rows.to_csv(tmp_path / "t.csv", index=False)
    done = run("audit", tmp_path / "t.csv", "--out", tmp_path / "run", *arguments)
    return done.stdout, json.loads((tmp_path / "run/audit.json").read_text())["data"]["train"]


def test_columns_that_are_set_aside_join_those_that_audit_leaves_out(parcels, tmp_path):
    rows = parcels.assign(No=range(1, 606), code=[f"p{n}" for n in range(605)])
    rows["remark"] = [f"it was left at door {n} of the house on the hill" for n in range(605)]
    said, dataset = audited(rows, tmp_path, "--label", "carrier", "--set", 'data.train.ignore=["remark"]')
    assert (dataset["plugin"], dataset["id"], dataset["ignore"]) == ("csv", "No", ["remark", "code"])
    assert "10 samples in 5 groups" in said


def test_the_task_can_be_overruled(parcels, tmp_path):
    rows = parcels.drop(columns="carrier").assign(label=parcels.kg.round().astype(int) + 2)
    audited(rows, tmp_path, "--set", "data.train.task=regression")
    assert "regression" in json.loads((tmp_path / "run/audit.json").read_text())["signals"]


def test_one_label_with_a_comma_stays_one_class(parcels, tmp_path):
    rows = parcels.replace("van", "post, express")
    assert "label_separator" not in audited(rows, tmp_path, "--label", "carrier")[1]


def test_a_small_table_that_is_learnt_by_heart_does_not_pass_for_clean(random, tmp_path):
    rows = pd.DataFrame(random.normal(size=(400, 20))).add_prefix("x").assign(label=random.choice(["a", "b"], 400))
    assert "no verdict" in audited(rows, tmp_path)[0]


def test_a_suggested_amount_is_not_the_label_learnt_by_heart(random, tmp_path):
    rows = pd.DataFrame(random.normal(size=(1000, 50))).add_prefix("x")
    fair = 1000 + 100 * rows.x0 + 50 * rows.x1
    audited(rows.assign(label=(fair + random.normal(0, 10, 1000) + 200 * (rows.index < 20)).round()), tmp_path)
    ranked = table("suspects", tmp_path / "run").set_index("sample").sort_index()[:20]
    assert ranked.flagged.all()
    assert (ranked.suggested - fair[:20]).abs().median() < 50
    assert (ranked.suggested % 1 == 0).all()


def test_a_typo_in_one_amount_does_not_bend_what_is_expected_of_the_others(tmp_path):
    rows = load_diabetes(as_frame=True).frame[:300].copy()
    usual = rows.target.max()
    rows.loc[7, "target"] = 2500
    audited(rows, tmp_path)
    ranked = table("suspects", tmp_path / "run")
    assert ranked["sample"][0] == 7 and ranked.suggested[1:].max() < 1.1 * usual


def test_a_table_for_a_config_and_a_fraction_for_data_point_to_the_right_way(parcels, tmp_path):
    parcels.to_csv(tmp_path / "t.csv")
    assert "`sluice audit` takes it" in run("check", tmp_path / "t.csv", status=2).stderr
    refused = run("audit", tmp_path / "t.csv", "--val", 0.2, "--out", tmp_path / "run", status=2)
    assert "use --set data.val=0.2" in refused.stderr


def test_an_extreme_amount_is_the_only_one_flagged(parcels, tmp_path):
    prices = (100 * parcels.kg + 1000).to_numpy(copy=True)
    prices[7] = 999_999_999
    audited(parcels.assign(label=prices), tmp_path)
    flagged = table("suspects", tmp_path / "run").query("flagged == 1")
    assert list(flagged["sample"]) == [7]
    assert flagged.suggested[0] == pytest.approx(100 * parcels.kg[7] + 1000, rel=0.05)
