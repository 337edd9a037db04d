"""The dataset `chat`, the signal `tokens`, and what is found in chats."""

import json

import numpy as np
import pytest

from helpers import chats
from helpers.chats import turns
from helpers.edits import curate
from helpers.program import Job, plugin_folders, run, table
from helpers.warm_python import warm_python
from sluice.pretrained.libraries import import_library

OMITTING, GARBLED = (21, 75, 130), (6, 151)  # none is held out
CALL = {"type": "function", "function": {"name": "find", "arguments": {"food": "soup"}}}
SYSTEM = {"role": "system", "content": "Be brief."}


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    import_library("transformers")
    with warm_python(tmp_path_factory.mktemp("python")):
        yield chats.write_tokenizer(tmp_path_factory.mktemp("chats") / "tokenizer")


def chat_job(folder, tokenizer, rows, data=None, epochs=1, **options):
    folder.mkdir(exist_ok=True)
    path = chats.write_lines(folder / "chats.jsonl", rows)
    train = {"plugin": "chat", "path": str(path), "tokenizer": str(tokenizer)} | options
    config = {"device": "cpu", "epochs": epochs, "model": "bigram", "optimizer": {"lr": 0.03}, "optimizations": []}
    data = {"train": train, "batch_size": 8} | (data or {})
    return Job(folder, config | {"data": data, "plugin_path": plugin_folders("bigram")})


def recorded_tokens(job):
    """By sample, the tokens up to the last that is trained on, and their labels."""
    found = {}
    prompts = job.rows().set_index("sample").prompt
    for sample, rows in job.rows("instances").groupby("sample"):
        labels = np.full(rows.instance.max() + 1, -100)
        labels[rows.instance] = rows.label
        tokens = labels.copy()
        tokens[labels < 0] = prompts[sample][prompts[sample] >= 0]
        found[sample] = (tokens.tolist(), labels.tolist())
    return found


def marked_text(job, sample):
    tokens, labels = recorded_tokens(job)[sample]
    names = job.classes
    text = "".join(names[token] if label < 0 else f"[{names[token]}]" for token, label in zip(tokens, labels))
    return text.replace("][", "")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("tokenizer")
def test_tokens_and_labels_are_those_of_trl_in_every_form(tmp_path):
    from datasets import Dataset
    from transformers import AutoTokenizer
    from trl import SFTConfig, SFTTrainer

    talk = [SYSTEM, *turns("food?", "Its food is soup.", "Its food is soup.", " Café 猫\n")]
    called = [*turns("food?"), {"role": "assistant", "content": "", "tool_calls": [CALL]}]
    as_text = CALL | {"function": {"name": "find", "arguments": '{"food": "soup"}'}}
    parts = [{"type": "text", "text": "food"}, {"type": "text", "text": "?"}]
    shared = [{"from": ("human", "gpt")[i % 2], "value": turn["content"]} for i, turn in enumerate(talk[1:])]
    pair = {"prompt": talk[:4], "completion": talk[4:]}
    # Each row, and the same as TRL takes it.
    rows = [
        ({"messages": talk}, {"messages": talk}),
        (pair, pair),
        ({"prompt": "Its food is", "completion": " soup."},) * 2,
        ({"prompt": "Its food is ", "completion": "soup."},) * 2,
        ({"text": "Its music is jazz."},) * 2,
        ({"conversations": shared, "system": "Be brief."}, {"messages": talk}),
        ({"instruction": "Tell", "input": "area", "output": "hill"}, {"messages": turns("Tell\narea", "hill")}),
        ({"messages": [*talk[:2], talk[2] | {"weight": 0}, *talk[3:]]}, pair),
        ({"messages": [*turns(parts), called[1] | {"content": None, "tool_calls": [as_text]}]}, {"messages": called}),
    ]
    model = chats.write_model(tmp_path / "model")
    ours = recorded_tokens(chat_job(tmp_path / "job", model, [row for row, _ in rows]).train())

    marked = AutoTokenizer.from_pretrained(model, chat_template=chats.MARKED_TEMPLATE)
    for sample, (_, row) in enumerate(rows):
        settings = SFTConfig(str(tmp_path / "trl"), assistant_only_loss="messages" in row, use_cpu=True, report_to=[])
        trainer = SFTTrainer(str(model), settings, train_dataset=Dataset.from_list([row]), processing_class=marked)
        theirs = trainer.train_dataset[0]
        assert ours[sample] == (theirs["input_ids"], [-100, *theirs["labels"][1:]]), row


def test_a_template_may_rewrite_earlier_turns_refuse_a_system_prompt_and_tell_the_date(tmp_path, tokenizer):
    (tmp_path / "own.jinja").write_text(
        "{{ strftime_now('%Y') | length }}{% for m in messages %}"
        "{% if m.role == 'system' %}{{ raise_exception('no system') }}{% endif %}<|im_start|>{{ m.role }} "
        "{% if loop.last and m.role == 'assistant' %}hm {% endif %}{{ m.content | trim }}<|im_end|>\n{% endfor %}"
        "{{ '<|im_start|>assistant ' if add_generation_prompt else '<|endoftext|>' }}"
    )
    called = [*turns("a"), {"role": "assistant", "tool_calls": [CALL]}]
    rows = [{"messages": [SYSTEM, *turns("a", "b ", "b", "c")]}, {"messages": called, "tools": [{"name": "find"}]}]
    job = chat_job(tmp_path / "job", tokenizer, rows, max_length=256, chat_template=str(tmp_path / "own.jinja")).train()
    assert marked_text(job, 0) == (
        "4<|im_start|>user Be brief.\n\na<|im_end|>\n<|im_start|>assistant [b<|im_end|>\n]"
        "<|im_start|>user b<|im_end|>\n<|im_start|>assistant[ hm c<|im_end|>\n<|endoftext|>]"
    )
    assert 'user Tools: [{"name": "find"}]\n\na<|im_end|>' in marked_text(job, 1)
    assert f"[ hm {json.dumps(CALL['function'])}<|im_end|>" in marked_text(job, 1)
    (tmp_path / "own.jinja").write_text(chats.TEMPLATE)
    assert "template is not the one that the run was trained with" in job.train("--resume", status=2).log


def test_what_cannot_be_trained_on_is_counted_and_named_and_check_shows_a_sample(tmp_path, tokenizer):
    rows = [
        {"messages": turns("food?")},
        {"messages": turns("food?", "Café 猫")},
        {"messages": [{"role": "guest", "content": "a"}, *turns("b", "c")]},
        {"messages": turns("food?", "soup " * 40)},
        {"messages": turns("soup " * 40, "yes")},
        {"messages": [SYSTEM]},
        {"messages": "hello"},
        {"messages": turns([{"type": "image"}], "a cat")},
        {"messages": [{"role": "client", "content": "a"}, {"role": "Agent", "content": "b"}]},
    ]
    job = chat_job(tmp_path, tokenizer, rows, max_length=32, roles={"client": "user", "Agent": "assistant"})
    said = run("check", job.config).stderr
    for expected in (
        "line 1: the chat has no answer, and is left out (2 of 9 chats: samples 0, 5)",
        'line 3: the chat has the unknown role "guest", and is left out (1 of 9 chats: sample 2)',
        "line 4: the chat has its answer cut at 32 tokens, and is trained on without its end (1 of 9",
        "line 5: the chat has its whole answer cut off at 32 tokens, and is left out",
        'line 7: the chat has something else in "messages" than a list of messages',
        'line 8: the chat has a part that is no text, but "image"',
        "sample 1 has ",
        "⟦Café 猫<|im_end|>",
    ):
        assert expected in said
    assert sorted(job.train().rows()["sample"]) == [1, 3, 8]
    assert job.rows("instances").instance.max() == 31
    assert table("predict", job.out, "--plugin-path", *plugin_folders("bigram")).perplexity.notna().tolist() == [
        sample in (1, 3, 8) for sample in range(9)
    ]
    assert 'there is no column "messages"' in chat_job(tmp_path / "other", tokenizer, [{"a": "b"}]).refusal()


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tokenizer):
    rows = chats.make_chats(200, OMITTING, GARBLED)
    rows.append(rows[40])
    return chat_job(tmp_path_factory.mktemp("trained"), tokenizer, rows, {"val": 0.1}, epochs=3).train()


def test_each_tokens_row_is_what_the_model_makes_of_it(trained):
    rows = trained.rows("instances", "val").query("epoch == 2")
    logits = trained.weights["vectors"] @ trained.weights["head"].T
    logs = logits - np.log(np.exp(logits).sum(1, keepdims=True))
    later = rows.instance.diff() == 1
    before, own = logs[rows.label.shift()[later].astype(int)], rows[later]
    np.testing.assert_allclose(own.loss, -before[range(len(own)), own.label], atol=1e-4)
    np.testing.assert_allclose(own.entropy, -(np.exp(before) * before).sum(1), atol=1e-4)
    np.testing.assert_allclose(own.prediction_confidence, np.exp(before.max(1)), atol=1e-4)
    assert own.prediction.tolist() == before.argmax(1).tolist()
    samples = trained.rows(split="val").query("epoch == 2").set_index("sample").sort_index()
    np.testing.assert_allclose(samples.loss, rows.groupby("sample").loss.mean(), 1e-5)
    assert samples.tokens.tolist() == rows.groupby("sample").size().tolist()
    assert trained.summary["val"]["perplexity"] == pytest.approx(np.exp(rows.loss.mean()))


def test_suspects_are_the_answers_with_a_wrong_word_or_without_a_fact(trained):
    found = table("suspects", trained.out, keep_default_na=False).set_index("sample")
    wrong = sorted([*OMITTING, *GARBLED])
    assert sorted(found.index[: len(wrong)]) == wrong
    assert found.flagged[wrong].all()
    assert found.flagged.sum() < 2 * len(wrong)
    lines = (trained.folder / "chats.jsonl").read_text().splitlines()
    for sample in OMITTING:
        prompt, answer = (turn["content"] for turn in json.loads(lines[sample])["messages"])
        assert found.omitted[sample] in prompt
        assert found.omitted[sample] not in answer

    tokens = table("suspects", trained.out, "--table", "instances", keep_default_na=False)
    assert len(tokens) == len(trained.rows("instances").query("epoch == 0"))
    assert {*tokens["sample"][:2]} <= {*GARBLED}
    assert (" music", " is", 1) in set(zip(tokens.label[:4], tokens.suggested, tokens.flagged))


def test_resume_is_exact_and_ranks_agree(trained, tmp_path):
    config = json.loads(trained.config.read_text())
    stopped = Job(tmp_path / "stopped", config).train("--set", "max_steps=30")
    stopped.train("--resume").assert_same_as(trained)
    halves = Job(tmp_path / "ranks", config).train("--ranks", 2, "--set", "data.batch_size=4")
    assert halves.summary["val"] == pytest.approx(trained.summary["val"], rel=1e-3)


def test_the_page_shades_tokens_and_its_edits_reach_training_and_the_copy(trained, tmp_path, browser_page):
    job = Job(tmp_path, json.loads(trained.config.read_text())).train()
    run("report", job.out)
    browser_page.goto((job.out / "report.html").as_uri())
    first = table("suspects", job.out)["sample"]
    garbled, omitting = GARBLED[0], OMITTING[0]
    card = browser_page.locator(f'.card:has(a[title="{garbled}"])')
    assert "is" in card.locator("ins").all_inner_texts()
    assert 'expected " is"' in card.locator(".token", has_text="music").first.get_attribute("title")
    assert "shop" in card.locator(".fields").inner_text()
    assert browser_page.locator(f'.card:has(a[title="{omitting}"]) mark').count() == 1
    card.get_by_role("button", name="discard").click()
    with browser_page.expect_download() as download:
        browser_page.locator("#download").click()
    run("curate", job.out, "--edits", download.value.path())
    assert "a single token takes no edit" in curate(job, "sample,action,instance\n0,discard,20\n", status=2)

    job.train("--resume", "--set", "epochs=4")
    assert set(first) - set(job.rows().query("epoch == 3")["sample"]) == {garbled}
    run("export", job.out, "--dataset", tmp_path / "cleaned")
    lines = (trained.folder / "chats.jsonl").read_text().splitlines()
    assert (tmp_path / "cleaned/chats.jsonl").read_text().splitlines() == lines[:garbled] + lines[garbled + 1 :]


def test_audit_recognizes_chats_and_finds_their_copies_and_leaks(tmp_path, tokenizer, random):
    words = [f"{a}{b}{c}" for a in "bdgkmt" for b in "aeiou" for c in "lnrs"]

    def sentence():
        return " ".join(random.choice(words, 12))

    rows = [{"messages": [SYSTEM, *turns(sentence(), sentence())]} for _ in range(70)]
    prompt, answer = (turn["content"] for turn in rows[2]["messages"][1:])
    rows[10:13] = rows[1], {"messages": turns(prompt.upper(), answer)}, {"messages": turns(prompt, sentence())}
    (tmp_path / "data").mkdir()
    chats.write_lines(tmp_path / "data/train.jsonl", rows[:60])
    chats.write_lines(tmp_path / "data/val.jsonl", [*rows[60:], rows[30]])
    options = ["--model", "bigram", "--plugin-path", *plugin_folders("bigram"), "--set", "epochs=1"]
    options += ["--set", f"data.train.tokenizer={tokenizer}"]
    said = run("audit", tmp_path / "data", "--out", tmp_path / "out", *options).stdout
    assert "6 samples in 3 groups, 0 with conflicting labels" in said
    assert "1 of 11" in said
    copies = table("duplicates", tmp_path / "out").query("flagged == 1 and split == 'train'")
    assert sorted(copies["sample"]) == [1, 2, 10, 11, 30]
