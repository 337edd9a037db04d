import json

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from safetensors.torch import load_file
from seqeval import metrics as seqeval

import sluice
from helpers import texts
from helpers.program import Job, run, table
from helpers.sentences import (
    CLASSES,
    TokenTagger,
    as_conll,
    export_tagger,
    make_sentences,
    write_lines,
    write_tokenizer,
)
from sluice.huggingface import record

ROWS = make_sentences(24)


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return write_tokenizer(tmp_path_factory.mktemp("tags") / "bert")


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    return export_tagger(tmp_path_factory.mktemp("tags") / "tagger.zip", len(CLASSES))


@pytest.fixture(scope="module")
def config(tokenizer, tagger):
    def make(path, val=None, options=None, **changes):
        train = {"plugin": "tags", "path": str(path), "tokenizer": str(tokenizer)} | (options or {})
        data = {"train": train, "val": val and train | {"path": str(val)}, "batch_size": 8}
        usual = {"device": "cpu", "epochs": 1, "model": tagger, "optimizer": {"name": "adamw", "lr": 0.02}}
        return usual | {"data": data} | changes

    return make


@pytest.fixture(scope="module")
def plain(config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return Job(folder, config(write_lines(folder / "plain.jsonl", ROWS))).train()


def word_rows(job, split="train"):
    return job.rows("instances", split).sort_values(["epoch", "sample", "instance"], ignore_index=True)


def edit(job, *edits):
    (job.folder / "edits.csv").write_text("sample,instance,action,value\n" + "".join(f"{one}\n" for one in edits))
    run("curate", job.out, "--edits", job.folder / "edits.csv")


def tiny_bert(**options):
    torch.manual_seed(0)
    sizes = {"vocab_size": 40, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 16, "max_position_embeddings": 64}
    return transformers.BertForTokenClassification(transformers.BertConfig(**sizes, num_labels=5, **options))


def aligned(tokenizer, row):
    """As in transformers' own example: a word's first token has its tag."""
    found = tokenizer(row["tokens"], is_split_into_words=True)
    words = found.word_ids()
    firsts = [word if word is not None and word not in words[:at] else None for at, word in enumerate(words)]
    return {**found, "labels": [-100 if word is None else CLASSES.index(row["tags"][word]) for word in firsts]}


def word_losses(model, tokenizer, rows):
    losses = []
    for row in rows:
        inputs = {key: torch.tensor([values]) for key, values in aligned(tokenizer, row).items()}
        found = model(input_ids=inputs["input_ids"], attention_mask=inputs["attention_mask"])
        labels = inputs["labels"][0]
        each = torch.nn.functional.cross_entropy(getattr(found, "logits", found)[0], labels, reduction="none")
        losses.append(each[labels >= 0])
    return torch.cat(losses)


def as_parquet(rows, path):
    features = {"tokens": datasets.List(datasets.Value("string"))}
    features |= dict.fromkeys(("pos_tags", "ner_tags"), datasets.List(datasets.ClassLabel(names=CLASSES)))
    columns = [{"tokens": row["tokens"], "pos_tags": [0] * len(row["tags"]), "ner_tags": row["tags"]} for row in rows]
    datasets.Dataset.from_list(columns, datasets.Features(features)).to_parquet(path)


def as_text(make, encoding="utf-8"):
    return lambda rows, path: path.write_bytes(make(rows).encode(encoding))


def as_numbers(rows, path):
    write_lines(path, [{"words": row["tokens"], "ner_tags": [*map(CLASSES.index, row["tags"])]} for row in rows])


FILES = {
    "eng.train": as_text(lambda rows: "-DOCSTART- -X- -X- O\n\n" + as_conll(rows, "{word} NN I-NP {tag}\n")),
    "windows.txt": as_text(lambda rows: as_conll(rows, "{word}\t{tag} \r\n", after="\t\r\n"), "utf-8-sig"),
    "numbered.iob2": as_text(lambda rows: as_conll(rows, "{place}\t{word}\t{tag}\t-\n", "# text = a b\n")),
    "comments.conll": as_text(lambda rows: as_conll(rows, "{word} _ _ {tag}\n", "# id 7\tdomain=en\n", "\n\n")),
    "tag_first.bio": as_text(lambda rows: as_conll(rows, "{tag}\t{word}\n")),
    "header.tsv": as_text(lambda rows: "word\ttag\n" + as_conll(rows, "{word}\t{tag}\n")),
    "printed.csv": lambda rows, path: pd.DataFrame(rows).to_csv(path, index=False),
    "lists.jsonl": lambda rows, path: path.write_text(pd.DataFrame(rows).to_json(orient="records", lines=True)),
    "numbers.jsonl": as_numbers,
    "hub.parquet": as_parquet,
}


@pytest.mark.parametrize("name", FILES)
def test_each_kind_of_file_trains_alike_and_comes_back_with_only_its_edits(name, config, plain, tmp_path):
    FILES[name](ROWS, tmp_path / name)
    job = Job(tmp_path / "job", config(tmp_path / name, options={"classes": CLASSES} if "numbers" in name else {}))
    pd.testing.assert_frame_equal(word_rows(job.train()), word_rows(plain))
    assert job.classes == CLASSES

    edit(job, "2,,discard,", "5,1,relabel,I-LOC")
    run("export", job.out, "--dataset", tmp_path / "copy")
    edited = [row | {"tags": list(row["tags"])} for row in ROWS]
    edited[5]["tags"][1] = "I-LOC"
    del edited[2]
    FILES[name](edited, wanted := tmp_path / "job" / name)
    if name.endswith(".parquet"):
        ours, theirs = (pd.read_parquet(path).map(list) for path in (tmp_path / "copy" / name, wanted))
        pd.testing.assert_frame_equal(ours, theirs)
    else:
        assert (tmp_path / "copy" / name).read_bytes() == wanted.read_bytes()


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.conll", "Ann B-PER\nmet O\nin O\n" * 4 + "New Delhi B-LOC\n", "line 13: has 3 columns"),
        ("a.conll", "Ann B-PER B-PER\nmet O O\n", "the columns 2 and 3 both hold entities"),
        ("a.conll", "Ann\nmet\n", "has no tags"),
        ("a.jsonl", '{"tokens": ["a", "b"], "tags": ["O"]}', 'line 1: has 2 in "tokens", but 1 in "tags"'),
        ("a.jsonl", '{"tokens": ["a", "b"], "x": ["O", "O"], "y": ["O", "B-X"]}', "could be the tags"),
    ],
)
def test_a_file_without_one_reading_is_refused(name, contents, message, config, tmp_path):
    (tmp_path / name).write_text(contents)
    assert message in Job(tmp_path / "job", config(tmp_path / name)).refusal()


@pytest.mark.parametrize("scheme", ["IOB1", "IOB2", "BIOES"])
def test_figures_equal_seqevals(scheme, config, tagger, tmp_path):
    val = make_sentences(40, scheme, seed=1)
    model = export_tagger(tmp_path / "wide.zip", 9) if scheme == "BIOES" else tagger
    paths = write_lines(tmp_path / "a.jsonl", make_sentences(16, scheme)), write_lines(tmp_path / "b.jsonl", val)
    job = Job(tmp_path, config(*paths, model=model)).train()
    given, predicted = [row["tags"] for row in val], table("predict", job.out).prediction.str.split().tolist()
    for name in ("f1", "precision", "recall", "accuracy"):
        assert 0.05 < job.summary["val"][name] < 0.95
        assert job.summary["val"][name] == pytest.approx(getattr(seqeval, f"{name}_score")(given, predicted))
    (tmp_path / "new.txt").write_text("".join(" ".join(row["tokens"]) + "\n" for row in val[1:]))
    assert table("predict", job.out, tmp_path / "new.txt").prediction.str.split().tolist() == predicted[1:]


def test_a_long_sentence_loses_no_word(config, plain, tmp_path):
    job = Job(tmp_path, config(plain.folder / "plain.jsonl", options={"max_length": 7})).train()
    pd.testing.assert_frame_equal(word_rows(job), word_rows(plain), rtol=1e-4, atol=1e-5)
    assert len(word_rows(job)) == sum(len(row["tags"]) for row in ROWS)


def test_words_get_the_space_that_a_byte_level_tokenizer_needs(config, tmp_path):
    texts.write_tokenizer(tmp_path / "roberta", "roberta")
    rows = [{"tokens": ["the", "film", "was", "véry", "good"], "tags": CLASSES}] * 2
    options = {"tokenizer": str(tmp_path / "roberta")}
    job = Job(tmp_path, config(write_lines(tmp_path / "a.jsonl", rows), options=options)).train()
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "roberta", add_prefix_space=True)
    np.testing.assert_allclose(word_rows(job).loss, word_losses(TokenTagger(5), tokenizer, rows).detach(), 1e-5)


def test_a_pretrained_tagger_has_transformers_losses_and_gradients(config, tmp_path):
    folder = write_tokenizer(tmp_path / "bert")
    model = tiny_bert(hidden_dropout_prob=0, attention_probs_dropout_prob=0, initializer_range=0.3)
    model.bert.save_pretrained(folder)
    changes = {"model": {"plugin": "pretrained", "name": str(folder)}, "optimizer": {"name": "sgd", "lr": 0.5}}
    settings = config(write_lines(tmp_path / "a.jsonl", ROWS), **changes)
    del settings["data"]["train"]["tokenizer"]
    settings["data"]["batch_size"] = len(ROWS)
    one, two = (Job(tmp_path / f"{epochs}", settings | {"epochs": epochs}).train() for epochs in (1, 2))
    assert two.calls("length_groups")[0] == 2

    model.load_state_dict(load_file(one.out / "weights.safetensors"))
    losses = word_losses(model, transformers.AutoTokenizer.from_pretrained(folder), ROWS)
    np.testing.assert_allclose(word_rows(two).query("epoch == 1").loss, losses.detach(), 1e-3, 1e-5)
    losses.mean().backward()
    for name, weight in model.named_parameters():
        np.testing.assert_allclose(two.weights[name], (weight - 0.5 * weight.grad).detach(), 1e-3, 1e-5, err_msg=name)


def test_resume_is_exact_and_ranks_agree(config, plain, tmp_path):
    settings = config(plain.folder / "plain.jsonl", write_lines(tmp_path / "val.jsonl", make_sentences(9, seed=2)))
    whole = Job(tmp_path / "whole", settings | {"epochs": 2}).train()
    Job(tmp_path / "parts", settings | {"epochs": 2}).train("--set", "max_steps=4").train(
        "--resume", "--set", "max_steps=null"
    ).assert_same_as(whole)
    settings["data"]["batch_size"] = 4
    shared = Job(tmp_path / "ranks", settings | {"epochs": 2}).train("--ranks", 2)
    assert shared.summary["val"] == pytest.approx(whole.summary["val"], rel=1e-4)


@pytest.fixture(scope="module")
def noisy(config, tmp_path_factory):
    """The run, and the right tag of each word that has a wrong one. Its last sentences are copies."""
    folder, rows, random = tmp_path_factory.mktemp("noisy"), make_sentences(150), np.random.default_rng(1)
    truth = {}
    for index in random.choice(150, 25, replace=False).tolist():
        tags, word = rows[index]["tags"], int(random.integers(len(rows[index]["tags"])))
        truth[index, word], tags[word] = tags[word], "B-PER" if tags[word] == "O" else "O"
    twins = [row for index, row in enumerate(rows) if len(row["tags"]) > 9 and index not in dict(truth.keys())][:3]
    rows += [twins[0], twins[1] | {"tags": ["I-LOC", *twins[1]["tags"][1:]]}]
    truth[151, 0] = twins[1]["tags"][0]
    val = write_lines(folder / "val.jsonl", [twins[2], *make_sentences(20, seed=3)])
    return Job(folder, config(write_lines(folder / "train.jsonl", rows), val, epochs=2)).train(), truth


def test_wrong_tags_are_flagged_by_word_and_by_sentence(noisy):
    job, truth = noisy
    words = table("suspects", job.out, "--table", "instances").query("flagged == 1")
    assert dict(zip(zip(words["sample"], words.instance), words.suggested)) == truth
    sentences = table("suspects", job.out).query("flagged == 1").set_index("sample")
    assert {(i, word): sentences.suggested[i].split()[word] for i, word in truth} == truth
    assert len(sentences) == len(truth)
    assert table("suspects", job.out, "--table", "instances", "--split", "val").flagged.sum() == 0


def test_copies_conflicts_and_leaks(noisy):
    found = table("duplicates", noisy[0].out).set_index(["split", "sample"])
    assert (found.conflict["train", 150], found.conflict["train", 151], found.leak["val", 0]) == (0, 1, 1)
    assert found.flagged["train", 150] == 1


def test_the_page_shows_entities_and_retags_words(noisy, browser_page):
    job, truth = noisy
    run("report", job.out)
    browser_page.goto((job.out / "report.html").as_uri())
    card = browser_page.locator("#cards .card").first
    sample, word = map(int, card.locator("a").inner_text().split(" / "))
    given, suggested = (card.locator(f".{kind} .word").nth(word) for kind in ("given", "suggested"))
    assert suggested.get_attribute("title") == f"{word}: {truth[sample, word]}" != given.get_attribute("title")
    other = 1 if word == 0 else 0
    card.get_by_role("button", name="take").click()
    card.locator(".given .word").nth(other).click()
    card.locator(".sentence select").select_option("I-LOC")
    card.locator(f".given mark:has-text('LOC') [title='{other}: I-LOC']").wait_for()
    with browser_page.expect_download() as download:
        browser_page.locator("#download").click()
    edits = pd.read_csv(download.value.path())[["sample", "instance", "value"]].to_numpy().tolist()
    assert edits == [[sample, word, truth[sample, word]], [sample, other, "I-LOC"]]


def test_edits_are_trained_on(config, plain, tmp_path):
    job = Job(tmp_path, config(plain.folder / "plain.jsonl")).train()
    edit(job, "5,1,relabel,I-LOC", "5,0,discard,")
    rows = word_rows(job.train("--resume", "--set", "epochs=2")).query("epoch == 1 and sample == 5")
    assert [CLASSES[label] for label in rows.label] == ["I-LOC", *ROWS[5]["tags"][2:]]
    assert rows.instance.tolist() == [*range(1, len(ROWS[5]["tags"]))]


@pytest.mark.parametrize("name", ["eng.train", "hub.parquet"])
def test_audit_recognizes_tags(name, tokenizer, tagger, tmp_path):
    (data := tmp_path / "data").mkdir()
    files = {"eng.train": ["eng.train", "eng.testa"], "hub.parquet": ["train.parquet", "validation.parquet"]}[name]
    for seed, file in enumerate(files):
        FILES[name](make_sentences(20, seed=seed), data / file)
    settings = (f"model={json.dumps(tagger)}", f"data.train.tokenizer={tokenizer}", "epochs=1")
    done = run("audit", data, "--out", tmp_path / "out", *(part for one in settings for part in ("--set", one)))
    assert "Labels that look wrong:" in done.stdout and "Leaks into validation:" in done.stdout
    assert json.loads((tmp_path / "out/data.json").read_text())["classes"] == CLASSES


def test_a_recorder_keeps_the_places_of_words_through_edits(tmp_path):
    items = [{"tokens": row["tokens"], "labels": [-100, *map(CLASSES.index, row["tags"])]} for row in ROWS]
    job = Job(tmp_path, {})
    with sluice.Recorder(job.out, CLASSES, items, task="tags") as recorder:
        for epoch in range(2):
            for item in sluice.Indexed(items, recorder.edits()):
                labels = np.array([item["labels"]])
                recorder.log([item["index"]], 3 * np.eye(5)[labels.clip(0)] - 1, labels, epoch=epoch)
            recorder.flush()
            edit(job, "5,1,relabel,I-LOC", "5,0,discard,")
    rows = word_rows(job).query("epoch == 1 and sample == 5")
    assert dict(zip(rows.instance, rows.prediction)) == dict(enumerate([2, *items[5]["labels"][3:]], 1))


@pytest.mark.parametrize("packs", [False, True])
def test_the_hook_records_words_and_leaves_the_training_alone(packs, tokenizer, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer)
    rows = datasets.Dataset.from_list(ROWS).map(lambda row: aligned(tokenizer, row), remove_columns=["tokens", "tags"])
    models = []
    for is_recorded in (False, True):
        arguments = {"num_train_epochs": 2, "learning_rate": 0.02, "use_cpu": True, "report_to": []}
        arguments |= {"per_device_train_batch_size": 2, "per_device_eval_batch_size": 2, "save_strategy": "no"}
        trainer = transformers.Trainer(
            tiny_bert(id2label=dict(enumerate(CLASSES))),
            transformers.TrainingArguments(tmp_path / "trainer", eval_strategy="epoch", **arguments),
            transformers.DataCollatorWithFlattening()
            if packs
            else transformers.DataCollatorForTokenClassification(tokenizer),
            rows,
            rows,
            tokenizer,
        )
        if is_recorded:
            record(trainer, tmp_path / "out")
        trainer.train()
        models.append(trainer.model)
    torch.testing.assert_close(models[0].state_dict(), models[1].state_dict(), rtol=0, atol=0)

    job = Job(tmp_path, {})
    words = word_rows(job, "val").query("epoch == 1")
    given, predicted = (
        [[CLASSES[tag] for tag in own] for _, own in words.groupby("sample")[key]] for key in ("label", "prediction")
    )
    assert given == [row["tags"] for row in ROWS]
    assert job.summary["val"]["f1"] == pytest.approx(seqeval.f1_score(given, predicted))
    assert job.summary["val"]["loss"] == pytest.approx(words.loss.mean())
    assert len(job.rows("instance_embeddings")) == 2 * len(words)
    if not packs:
        np.testing.assert_allclose(words.loss, word_losses(models[1].eval(), tokenizer, ROWS).detach(), 1e-3, 1e-5)
        run("report", job.out)
        assert "Bo Larsson" in (job.out / "report.html").read_text()


def test_a_cards_classes_name_numbered_tags_and_words_without_one_stay_so(config, tmp_path):
    def write(path, tag):
        rows = [{"tokens": row["tokens"], "ner_tags": [*map(CLASSES.index, row["tags"])]} for row in ROWS]
        rows[5]["ner_tags"][:2] = [-100, CLASSES.index(tag)]
        return write_lines(path, rows)

    (folder := tmp_path / "in").mkdir()
    feature = {"name": "ner_tags", "sequence": {"class_label": {"names": CLASSES}}}
    (folder / "README.md").write_text(f"---\ndataset_info: {json.dumps({'features': [feature]})}\n---\n")
    write(folder / "train.jsonl", "O")
    job = Job(tmp_path / "job", config(folder)).train()
    assert job.classes == CLASSES
    edit(job, "5,1,relabel,B-LOC")
    run("export", job.out, "--dataset", tmp_path / "copy")
    assert (tmp_path / "copy/train.jsonl").read_text() == write(tmp_path / "wanted.jsonl", "B-LOC").read_text()
