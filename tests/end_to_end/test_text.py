"""The dataset `text`, with tiny tokenizers that are built here."""

import json
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from helpers.program import ROOT, plugin_folders, run, table
from helpers.texts import SENTENCES, write_tokenizer

NO_PYTHON = {"SLUICE_PYTHON": "/no/python/here"}
FRAME = pd.DataFrame(
    {
        "name": [f"row {i}" for i in range(len(SENTENCES))],
        "text": SENTENCES,
        "reply": SENTENCES[::-1],
        "label": ["good" if "good" in sentence else "bad" for sentence in SENTENCES],
    }
)


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    """The tokenizers for all tests, since preparing a tokenizer takes seconds."""
    folder = tmp_path_factory.mktemp("shelf")
    for kind in ("bert", "roberta"):
        write_tokenizer(folder / kind, kind)
    return folder


@pytest.fixture
def texts(job, shelf):
    def make(frame=FRAME, path="t.csv", val=None, epochs=1, **options):
        entry = {"plugin": "text", "path": path, "tokenizer": str(shelf / "bert"), **options}
        made = job(
            epochs=epochs,
            model="token_bag",
            data={"train": entry, "val": val, "shuffle": False},
            optimizer={"lr": 0.1},
            signals=["loss", "classification", "batch_log"],
            plugin_path=plugin_folders("token_bag", "batch_log"),
        )
        save(frame, made.folder / path)
        return made

    return make


def save(frame, path):
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    elif path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    elif path.suffix == ".json":
        frame.to_json(path, orient="records", indent=2)
    else:
        frame.to_csv(path, index=False)


def batches_of(done):
    for line in (done.out / "batches-0.jsonl").read_text().splitlines():
        inputs = {name: found for name, found in json.loads(line).items() if name.endswith(("_ids", "_mask"))}
        yield {name: np.reshape(found["values"], found["shape"]).tolist() for name, found in inputs.items()}


@pytest.mark.parametrize("kind", ["bert", "roberta"])
@pytest.mark.parametrize("columns", [["text"], ["text", "reply"]], ids=["one", "pair"])
def test_each_batch_is_what_the_models_own_tokenizer_gives(texts, shelf, kind, columns):
    from transformers import AutoTokenizer

    done = texts(text=columns, tokenizer=str(shelf / kind), max_length=14).train()
    tokenizer = AutoTokenizer.from_pretrained(shelf / kind)
    expected = [
        dict(
            tokenizer(*(FRAME[c][at : at + 8].tolist() for c in columns), padding=True, truncation=True, max_length=14)
        )
        for at in range(0, len(FRAME), 8)
    ]
    assert list(batches_of(done)) == expected
    lengths = [len(ids) for ids in tokenizer(*(FRAME[c].tolist() for c in columns))["input_ids"]]
    cut = sum(length > 14 for length in lengths)
    assert f"truncated to 14 tokens ({cut} of {len(FRAME)} texts" in done.log
    assert f"the longest has {max(lengths)}" in done.log


def test_every_format_gives_the_same_run_and_needs_python_only_once(texts):
    first = texts(id="name").train()
    for path in ("t.csv", "t.jsonl", "t.json", "t.parquet"):
        texts(path=path, id="name").train().assert_same_as(first)
        again = texts(path=path, id="name").train(env=NO_PYTHON)
        again.assert_same_as(first)
        assert f'the text in "text" is empty (1 of {len(FRAME)} texts is)' in again.log
    assert "SLUICE_PYTHON" in texts(FRAME.assign(text=FRAME.text + "?")).refusal(env=NO_PYTHON)
    assert "SLUICE_PYTHON" in texts(max_length=9).refusal(env=NO_PYTHON)


def test_a_damaged_entry_of_the_cache_is_made_again(texts, empty_cache):
    first = texts(max_length=11).train()
    newest = max((empty_cache / "tokens").glob("*/contents"), key=lambda path: path.stat().st_mtime_ns)
    newest.write_bytes(newest.read_bytes()[:-200] + bytes(200))
    again = texts(max_length=11).train()
    assert "is damaged" in again.log
    again.assert_same_as(first)


def test_it_learns_resumes_predicts_and_reports(texts, tmp_path):
    done = texts(epochs=6, val=0.2, id="name").train()
    texts(epochs=3, val=0.2, id="name").train().train("--resume", "--set", "epochs=6").assert_same_as(done)

    new = pd.DataFrame({"text": ["good", "very bad"]})
    save(new, tmp_path / "new.jsonl")
    assert table("predict", "--trust", done.out, tmp_path / "new.jsonl").prediction.tolist() == ["good", "bad"]
    save(new.assign(label="good"), tmp_path / "new.csv")
    right, wrong = table("predict", "--trust", done.out, tmp_path / "new.csv").loss
    assert right < wrong

    run("report", done.out)
    assert "the film was good" in (done.out / "report.html").read_text()

    save(FRAME.assign(text=FRAME.text.str.replace("film", "plot")), done.folder / "t.csv")
    assert "has changed" in done.train("--resume", "--set", "epochs=7", status=2).log


def test_the_example_learns_with_a_small_model_in_place_of_its_own(texts, shelf):
    made = texts()
    example = json.loads((ROOT / "configs/text.json").read_text())
    entry = example["data"]["train"]
    entry |= {"path": str(ROOT / "configs" / entry["path"]), "tokenizer": str(shelf / "roberta")}
    small = {"model": "token_bag", "optimizer": {"lr": 0.05}, "plugin_path": plugin_folders("token_bag")}
    made.config.write_text(json.dumps(example | small))
    history = made.train().summary["history"]
    assert history[-1]["train.loss"] < history[0]["train.loss"] / 2


def test_a_text_may_have_several_labels(texts, tmp_path):
    tags = [[word for word in ("film", "good") if word in sentence.lower()] for sentence in SENTENCES]
    done = texts(FRAME.assign(label=tags), path="t.jsonl", epochs=20).train()
    (tmp_path / "new.csv").write_text("text\nthe film was good\nthe film was bad\nthe book was bad\n")
    predicted = table("predict", "--trust", done.out, tmp_path / "new.csv", keep_default_na=False).prediction
    assert [("film" in names, "good" in names) for names in predicted] == [(True, True), (True, False), (False, False)]


def test_a_prompt_goes_before_the_first_text_of_a_pair(texts):
    prompted = texts(text=["text", "reply"], prompt="good ").train()
    written = texts(FRAME.assign(text="good " + FRAME.text), text=["text", "reply"]).train()
    assert list(batches_of(prompted)) == list(batches_of(written))


def test_a_validation_file_takes_the_tokenizer_and_the_prompt_of_training(texts):
    made = texts(val={"plugin": "text", "path": "v.csv"}, max_length=14, prompt="good ")
    save(FRAME[:8], made.folder / "v.csv")
    first, _, _, validated = batches_of(made.train("--set", "data.allow_overlap=true"))
    assert validated == first


def test_a_tokenizer_that_changed_since_training_is_refused(texts, shelf, tmp_path):
    shutil.copytree(shelf / "bert", tmp_path / "own")
    done = texts(tokenizer=str(tmp_path / "own")).train()
    settings = tmp_path / "own/tokenizer_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"do_lower_case": False}))
    assert "splits texts otherwise" in run("predict", "--trust", done.out, done.folder / "t.csv", status=2).stderr
    shutil.rmtree(tmp_path / "own")
    shutil.copytree(shelf / "roberta", tmp_path / "own")
    assert "has other tokens" in run("predict", "--trust", done.out, done.folder / "t.csv", status=2).stderr


def test_numbered_classes_in_parquet_get_the_names_that_the_file_stores(texts):
    made = texts(path="t.parquet")
    features = {"label": {"_type": "ClassLabel", "names": ["good", "bad"]}}
    numbered = pa.Table.from_pandas(FRAME.assign(label=(FRAME.label == "bad").astype(int)))
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(numbered.replace_schema_metadata(metadata), made.folder / "t.parquet")
    made.train().assert_same_as(texts().train())


def test_no_code_of_a_tokenizers_folder_is_run(texts, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", None]}}
    (tmp_path / "own/tokenizer_config.json").write_text(json.dumps(config))
    assert "which Sluice does not run" in texts(tokenizer=str(tmp_path / "own")).refusal()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"tokenizer": None}, 'use a "pretrained" model for text, or set "tokenizer"'),
        ({"text": "body"}, 'no column "body"; the header has [name, text, reply, label]; name one of those as "text"'),
        ({"text": ["text", "reply", "name"]}, '"text" names 3 columns'),
        ({"text": "label"}, '"label" and "text" name the same column'),
        ({"max_length": 2}, "leaves no room for text; use 3 or more"),
        ({"frame": FRAME.assign(text="")}, '"text" is empty in every row'),
    ],
)
def test_bad_options_are_refused_with_the_fix(texts, options, says):
    assert says in texts(**options).refusal()


@pytest.mark.parametrize(
    ("path", "contents", "says"),
    [
        ("t.jsonl", '{"text": "a", "label": 1}\n\n{"text": "b", "label"', "t.jsonl, line 3: is not valid JSON"),
        ("t.jsonl", '{"text": "a", "label": Infinity}', "line 1: has Infinity, which is not JSON; write null"),
        ("t.jsonl", '[{"text": "a", "label": 1},\n7]', "t.jsonl: entry 2: is not an object"),
        ("t.jsonl", '{"text": ["a", "b"], "label": 1}', 'the column "text" holds lists'),
        ("t.jsonl", '{"text": ' + "[" * 10**5, "deeper than the limit"),
        ("t.parquet", "PAR1 and no more", "t.parquet: is not a whole Parquet file"),
    ],
    ids=["cut", "infinity", "array", "lists", "deep", "parquet"],
)
def test_a_bad_file_is_refused_with_its_place(texts, path, contents, says):
    made = texts(path=path)
    (made.folder / path).write_text(contents)
    assert says in made.refusal()


def test_half_an_emoji_a_nan_and_a_bare_carriage_return_cost_no_row(texts):
    frame = FRAME[:18].assign(text=FRAME.text[:18].replace("the song was bad", "so\ufffd NaN\rbad"))
    clean, lines, bare = texts(frame, path="t.json"), texts(path="t.jsonl"), texts()
    rows = [row | {"text": row["text"].replace("\ufffd", "\ud83d"), "age": np.nan} for row in frame.to_dict("records")]
    (lines.folder / "t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (bare.folder / "t.csv").write_text("text,label\n" + "".join(frame.text + "," + frame.label + "\n"), newline="")
    lines.train().assert_same_as(clean.train())
    bare.train().assert_same_as(clean)


def test_every_row_of_a_single_column_gets_a_prediction(texts, tmp_path):
    pd.DataFrame({"text": ["good", "", "bad", "Total"]}).to_csv(tmp_path / "new.csv", index=False)
    assert table("predict", "--trust", texts().train().out, tmp_path / "new.csv")["sample"].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("is_static", "reason"),
    [(False, "no fusing in a model that is not static"), (True, "no fusing where the length of an input varies")],
)
def test_a_fusing_optimization_says_why_it_cannot_serve_a_model_plugin(job, shelf, tmp_path, is_static, reason):
    pd.DataFrame({"text": ["good film", "the film was bad"] * 4, "label": [0, 1] * 4}).to_csv(tmp_path / "texts.csv")
    train = {"plugin": "text", "path": str(tmp_path / "texts.csv"), "tokenizer": str(shelf / "bert")}
    done = job(
        model={"plugin": "token_bag", "static": is_static, "norm": True},
        data={"train": train | {"text": "text", "label": "label"}},
        optimizations=["fused_layer_norm"],
        plugin_path=plugin_folders("token_bag"),
    )
    assert done.train().calls("fused_layer_norm") == (0, {reason: 2})
