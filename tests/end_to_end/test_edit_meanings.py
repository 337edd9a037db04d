"""One table of what edits come to, for the host, for an offline report's own account of them, and for Python's."""

import json
import shutil

import numpy as np
import pytest

import sluice
from helpers.program import run
from helpers.served import Server

CLASSES = ["a", "b", "c"]
BOX, MOVED = [10.0, 10.0, 30.0, 40.0], [5.0, 6.0, 25.0, 36.0]
MOVE = "move 5 6 20 30"
# The marks that a person gives one after another, and those that stand in the end. Every label begins as "a".
OF_ANY = [
    ("keep, discard", "discard"),
    ("discard, keep", "keep"),
    ("keep, relabel b", "relabel b"),
    ("relabel b, keep", "relabel b, keep"),
    ("relabel b, keep, relabel b", "relabel b, keep"),
    ("relabel b, keep, relabel c", "relabel c"),
    ("relabel b, discard", "relabel b, discard"),
    ("discard, relabel b", "relabel b"),
    ("relabel b, discard, keep", "relabel b, keep"),
    ("relabel b, discard, restore", ""),
    ("keep, restore, relabel c", "relabel c"),
]
CASES = {
    "classification": [
        *OF_ANY,
        ("keep, weight 2", "keep, weight 2"),
        ("discard, weight 2", "discard, weight 2"),
        ("weight 2, relabel b, weight 0.5", "relabel b, weight 0.5"),
        ("weight 2, restore", ""),
    ],
    "detection": [
        *OF_ANY,
        (f"keep, {MOVE}", MOVE),
        (f"discard, {MOVE}", MOVE),
        (f"move 1 1 9 9, relabel b, {MOVE}", f"relabel b, {MOVE}"),
        (f"{MOVE}, keep, {MOVE}", f"{MOVE}, keep"),
        (f"{MOVE}, restore", ""),
    ],
}
# A mark for a whole list, and what it comes to for a box that is only proposed. It never stands for the photo.
OF_PROPOSALS = {"keep": [("dismiss", "50 50 20 30")], "discard": []}
MARK_ALL = """async ([table, cases]) => {
  const { cards } = await source.cards({ ...chosenQuery(table), table }, null, 0, 200);
  const subjects = cases.map((_, i) => cards.find((card) => card.index === i));
  for (const [i, marks] of cases.entries())
    for (const [action, value] of marks) await setMarks([[subjects[i], { action, value }]]);
  return subjects.map(marksOf);
}"""


def parsed(marks):
    return [mark.partition(" ")[::2] for mark in marks.split(", ") if mark]


def as_dict(marks):
    return {mark["action"]: mark["value"] for mark in marks}


def record(out, task, count):
    target = {"boxes": np.array([BOX]), "labels": np.array([0])}
    found = [target | {"scores": np.array([0.9])}] * count if task == "detection" else np.eye(3)[[0] * count]
    with sluice.Recorder(out, CLASSES, task=task) as recorder:
        recorder.log(list(range(count)), found, [target if task == "detection" else 0] * count, epoch=0)
    return target


def marks_in_the_host(server, table):
    server.ranked()
    cards = sorted(server.cards(table=table)["cards"], key=lambda card: card["index"])
    return [as_dict(card.get("edit", {}).get("marks", [])) for card in cards]


@pytest.mark.parametrize("task", CASES)
def test_marks_come_to_the_same_in_the_host_the_page_and_python(task, browser_page, tmp_path):
    given, expected = [parsed(marks) for marks, _ in CASES[task]], [dict(parsed(end)) for _, end in CASES[task]]
    table = "instances/train" if task == "detection" else "samples/train"
    offline, page = tmp_path / "offline", browser_page
    target = record(offline, task, len(given))

    with Server(shutil.copytree(offline, tmp_path / "served")) as server:
        server.ranked()
        page.origins.append(f"http://127.0.0.1:{server.port}")
        page.goto(server.address)
        page.wait_for_selector(".card")
        page.evaluate(MARK_ALL, [table, given])
        assert marks_in_the_host(server, table) == expected
        run("report", offline)
        page.goto((offline / "report.html").as_uri())

    page.wait_for_selector(".card")
    assert [as_dict(marks) for marks in page.evaluate(MARK_ALL, [table, given])] == expected
    with page.expect_download() as pending:
        page.click("#download")
    pending.value.save_as(tmp_path / "edits.csv")
    run("curate", offline, "--edits", tmp_path / "edits.csv")
    with Server(offline) as server:
        assert marks_in_the_host(server, table) == expected

    with sluice.Recorder(offline, CLASSES, task=task) as recorder:
        edits = recorder.edits()
    for index, marks in enumerate(expected):
        label = CLASSES.index(marks.get("relabel", "a"))
        if task == "detection":
            now = edits.applied_to(index, target)
            stands = [] if "discard" in marks else [(MOVED if "move" in marks else BOX, label)]
            assert list(zip(now["boxes"].tolist(), now["labels"].tolist())) == stands
        else:
            now = (index in edits.discarded, edits.labels.get(index, 0), edits.weights.get(index, 1))
            assert now == ("discard" in marks, label, float(marks.get("weight", 1)))


def mark_whole_list(page, address, action):
    page.goto(address)
    page.wait_for_selector(".card")
    page.evaluate("async () => { chooseView('instances/train'); showList(); await inTurn(async () => {}); }")
    page.evaluate("isConfirmed = () => true")
    page.click(f"#{action}-all")
    page.wait_for_selector("#undo:not([hidden]):enabled")


def logged_edits(out):
    edits = [edit for path in sorted((out / "edits").glob("*.json")) for edit in json.loads(path.read_text())["edits"]]
    return sorted((edit["action"], edit.get("value", ""), bool(edit.get("instance"))) for edit in edits)


@pytest.mark.parametrize("action", OF_PROPOSALS)
def test_a_mark_for_all_comes_to_the_same_for_a_proposal_in_the_host_and_the_page(action, browser_page, tmp_path):
    offline, page, count = tmp_path / "offline", browser_page, 12
    target = {"boxes": np.array([BOX]), "labels": np.array([0])}
    one_more = {"boxes": np.array([BOX, [50, 50, 70, 80]]), "labels": np.array([0, 0]), "scores": np.array([0.9, 0.9])}
    with sluice.Recorder(offline, CLASSES, task="detection") as recorder:
        found = [one_more] + [target | {"scores": np.array([0.9])}] * (count - 1)
        for epoch in range(3):
            recorder.log(list(range(count)), found, [target] * count, epoch=epoch)
    served = shutil.copytree(offline, tmp_path / "served")
    with Server(served) as server:
        server.ranked()
        page.origins.append(f"http://127.0.0.1:{server.port}")
        mark_whole_list(page, server.address, action)
        run("report", offline)
        mark_whole_list(page, (offline / "report.html").as_uri(), action)
    with page.expect_download() as pending:
        page.click("#download")
    pending.value.save_as(tmp_path / "edits.csv")
    run("curate", offline, "--edits", tmp_path / "edits.csv")
    expected = sorted([(action, "", True)] * count + [(*edit, False) for edit in OF_PROPOSALS[action]])
    assert logged_edits(served) == logged_edits(offline) == expected
