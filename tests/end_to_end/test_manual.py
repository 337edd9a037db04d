"""Runs every code block of the manual as it is written, beside small stand-ins for the reader's own data."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import sluice
from helpers import boxes, chats, files, sentences, shards, texts
from helpers.manual import BLOCK, PAGES, Page
from helpers.program import BUILD, ROOT, Job, merged, plugin_folders, run, table

pytestmark = [pytest.mark.uninstrumented, pytest.mark.filterwarnings("ignore::UserWarning")]

SAMPLES = ROOT / "configs/sample_data"
ON_PHOTOS = {
    "model": {"plugin": "mlp", "hidden": [4]},
    "data": {"train": {"plugin": "image_folder", "path": "photos"}, "val": 0.25},
    "signals": ["loss", "classification", "embedding"],
}


# An audit would spend minutes even on a few photos.
BRIEF_AUDITS = 'sluice() { command sluice "$@" $([ $1 != audit ] || echo --set max_steps=1); }'


def slug(path):
    return path.stem.lower().replace("-", "_")


@pytest.fixture
def page(request, tmp_path, monkeypatch, random):
    """The page that the test is named for. The test fails if it leaves a block unused."""
    monkeypatch.chdir(tmp_path)
    for name in ("cats/17", "cats/18", "cats/19", "cats/20", "dogs/1", "dogs/2", "dogs/3", "dogs/4"):
        files.save(files.photo(random, 16, 16), tmp_path / f"photos/{name}.jpg")
    for name in ("parcels.csv", "tickets.csv"):
        shutil.copy(SAMPLES / name, tmp_path)
    Path("run.json").write_text(json.dumps(ON_PHOTOS))
    own = Page(next(path for path in PAGES if request.node.name == f"test_{slug(path)}"))
    yield own
    assert own.left == []


def train(config, *arguments, out="RUN"):
    Path("shown.json").write_text(json.dumps(config))
    run("train", "shown.json", "--out", out, *arguments)
    return sluice.Run(out)


def list_photos(path, folder):
    """Copies the photos into one folder, and lists them without their extension."""
    photos = sorted(Path("photos").glob("*/*.jpg"))
    Path(folder).mkdir(exist_ok=True)
    for photo in photos:
        shutil.copy(photo, folder)
    pd.DataFrame({"image_id": photo.stem, "breed": photo.parent.name} for photo in photos).to_csv(path, index=False)


def from_python():
    """What the Python blocks take for granted."""
    train_set, val_set = (TensorDataset(torch.randn(count, 4), torch.arange(count) % 2) for count in (8, 4))
    batch = {"indices": [0, 1], "logits": torch.eye(2), "labels": [0, 1], "epoch": 0}
    given = {"model": nn.Linear(4, 2), "train_set": train_set, "val_set": val_set, "names": ["a", "b"], "epochs": 2}
    return batch | given | {"sluice": sluice, "DataLoader": DataLoader}


def test_each_page_with_code_has_its_test():
    assert [path.name for path in PAGES if Page(path).left and f"test_{slug(path)}" not in globals()] == []


def test_readme(page):
    page.take("sh", "./dev demo")  # test_packages.py runs it, on a clone
    Path("parcels.csv").rename("my_table.csv")
    Path("build").symlink_to(BUILD)
    Path("configs").symlink_to(ROOT / "configs")
    assert "report.html" in page.shell().stdout
    page.shell()
    assert Path("runs/first/report.html").exists()
    assert page.python(**from_python())["run"].summary["epochs"] == 3
    assert len(sluice.read("runs/d")) == 2


def test_installing(page):
    for command in ("./dev wheel", "rattler-build", "cmake -B"):  # test_packages.py runs these
        page.take("sh", command)


def test_audit(page):
    for path in ("train.csv", "test.csv"):
        list_photos(path, "pictures")
    assert page.shell(before=BRIEF_AUDITS).stdout.count("report.html") == 3
    answer = page.json()
    assert (set(answer), train(answer["config"]).summary["status"]) == ({"fit", "notes", "config"}, "finished")


def test_chats(page):
    from datasets import Dataset
    from transformers import AutoTokenizer, DataCollatorForSeq2Seq
    from trl import SFTConfig, SFTTrainer

    rows, model = chats.make_chats(20), str(chats.write_model(Path("tiny")).resolve())
    chats.write_lines(Path("facts.jsonl"), rows)
    config = page.json()
    Path("chat.json").write_text(json.dumps(config | {"model": config["model"] | {"name": model}}))
    assert "⟦Well. Its " in page.shell().stderr
    assert page.python()["model"].peft_config["default"].r == 16

    train_set = Dataset.from_list(rows[:4])
    settings = SFTConfig("trainer", num_train_epochs=1, use_cpu=True, bf16=False, save_strategy="no", packing=True)
    trainer = SFTTrainer(model, settings, train_dataset=train_set)
    page.python(trainer=trainer, train_set=train_set)
    tokenizer = AutoTokenizer.from_pretrained(model)
    tokens = [tokenizer.apply_chat_template(row["messages"])["input_ids"] for row in rows[:4]]
    batch = DataCollatorForSeq2Seq(tokenizer)([{"input_ids": own, "labels": own} for own in tokens])
    page.python(
        sluice=sluice, tokenizer=tokenizer, train_set=train_set, model=trainer.model, loader=[(range(4), batch)]
    )
    for out in ("runs/sft", "runs/own"):
        assert sluice.read(out).sort_values("sample").tokens.tolist() == [len(own) - 1 for own in tokens]


def test_configuration(page):
    assert train(page.json()).summary["val"]["accuracy"] > 0.7


def test_curation(page):
    Path("edits.csv").write_text(page.take("csv"))
    page.shell()
    assert {path.name for path in Path("cleaned/dogs").iterdir()} == {"1.jpg", "2.jpg", "3.jpg", "4.jpg", "20.jpg"}
    shutil.rmtree("cleaned")
    page.shell()
    assert len(pd.read_csv("labels.csv")) == len([*Path("cleaned").glob("*/*")]) == 7
    page.shell()
    assert len([*Path("whole").glob("*/*")]) == 7


def test_shards(page):
    photos = [(path.read_bytes(), int(path.parent.name == "dogs")) for path in sorted(Path("photos").glob("*/*.jpg"))]
    for name, own in {"train-000": photos[:3], "train-001": photos[3:6], "val-000": photos[6:]}.items():
        parts = (
            (f"{name}_{i}.{suffix}", part)
            for i, (jpg, cls) in enumerate(own)
            for suffix, part in (("jpg", jpg), ("cls", str(cls)))
        )
        shards.write_tar(Path(f"shards/{name}.tar"), parts)
    shards.write_parquet(Path("pets/data/train-00000-of-00001.parquet"), *zip(*photos), rows_in_group=2)
    for kind in ("tar", "parquet"):
        assert train(page.json() | {"model": ON_PHOTOS["model"]}, out=kind).summary["status"] == "finished"


def test_tables(page):
    photos = [(path.read_bytes(), int(path.parent.name == "dogs")) for path in sorted(Path("photos").glob("*/*.jpg"))]
    for name, own in {"train": photos[1:-1], "validation": [photos[0], photos[-1]]}.items():
        shards.write_parquet(Path(f"beans/data/{name}-00000-of-00001.parquet"), *zip(*own), rows_in_group=2)
    assert "Leaks into validation" in page.shell(before=BRIEF_AUDITS.replace("--set", "--model mlp --set")).stdout
    assert train(page.json() | {"model": ON_PHOTOS["model"]}).summary["status"] == "finished"


def test_detection(page):
    photos = boxes.make_photos(4)
    for photo, name in zip(photos, "abcd"):
        photo.name, photo.pixels = f"{name}.jpg", photo.pixels.repeat(4, 0).repeat(4, 1)
    coco = boxes.as_coco(photos)
    coco["categories"][0]["name"] = "dog"
    for annotation, number in zip(coco["annotations"], (17, 18, 19)):
        annotation |= {"id": number, "image_id": coco["images"][0]["id"]}
    boxes.write_coco(photos, Path("dataset"), coco)
    boxes.save_pictures(photos, Path("new_photos"))
    assert page.shell(before=BRIEF_AUDITS).stdout.count("a.jpg") >= 3

    for seed, split in enumerate(("train", "val")):
        boxes.write_yolo(boxes.make_photos(2, seed), Path(), split)
    assert "map50" in train(page.json(), "--set", "epochs=1").summary["val"]
    page.shell()
    assert "score" in pd.read_csv("boxes.csv")
    assert "bbox" in json.loads(Path("results.json").read_text())[0]

    Path("edits.csv").write_text(page.take("csv"))
    assert len(table("curate", "runs/a", "--edits", "edits.csv", "--dry-run")) == 5

    box = {"boxes": torch.tensor([[1.0, 1, 9, 9]]), "labels": torch.tensor([1])}
    given = {"indices": [0], "predictions": [box | {"scores": torch.ones(1)}], "targets": [box]}
    page.python(**from_python() | given, photos=[(torch.zeros(3, 16, 16), box)])
    assert sluice.read("runs/d", "instances").iou.tolist() == [1]


def test_duplicates(page):
    shutil.copy("photos/dogs/1.jpg", "photos/dogs/copy.jpg")
    train(ON_PHOTOS)
    page.shell()
    assert set(pd.read_csv("duplicates.csv").query("score == 1")["sample"]) == {"dogs/1.jpg", "dogs/copy.jpg"}
    assert [*pd.read_csv("outliers.csv")] == [
        "split",
        "sample",
        "label",
        "score",
        "flagged",
        "discarded",
        "fingerprint",
    ]


def test_quality(page, random):
    files.save(files.photo(random, 16, 16).point(lambda _: 0), Path("photos/dogs/black.jpg"))
    done = train(ON_PHOTOS)
    page.shell()
    assert list(pd.read_csv("quality.csv").loc[0, ["sample", "issue"]]) == ["dogs/black.jpg", "blank"]
    assert done.quality().flagged[0]


def test_images(page):
    list_photos("train.csv", "train")
    assert train(ON_PHOTOS | {"data": {"train": page.json()}}).classes == ["cats", "dogs"]


def test_live(page):
    train(ON_PHOTOS, out="OTHER")
    page.shell()
    page.shell(before='ssh() { shift 3; "$@"; }')


def test_models(page):
    page.python(module=nn.Sequential(nn.Flatten(), nn.Linear(768, 2)), example_batch=torch.zeros(2, 3, 16, 16))
    train(ON_PHOTOS | {"model": {"plugin": "pytorch", "path": "model.zip"}})

    from transformers import AutoTokenizer

    from helpers.every_format import Words

    texts.write_tokenizer(Path("tokenizer"), "bert")
    page.python(sluice=sluice, module=Words(), tokenizer=AutoTokenizer.from_pretrained("tokenizer"))
    tickets = {"plugin": "text", "path": "tickets.csv", "label": "team", "tokenizer": "tokenizer"}
    pd.read_csv("tickets.csv").assign(team=lambda rows: rows.index % 2).to_csv("tickets.csv", index=False)
    train({"model": {"plugin": "pytorch", "path": "model.zip"}, "data": {"train": tickets}}, out="named")

    Path("tune.json").write_text(page.take("json"))
    shutil.copytree("photos/cats", "new_photos")
    assert "17.jpg" in page.shell().stdout


def test_optimizations(page):
    shown = json.loads(f"{{{page.take('json')}}}")["optimization_calls"]["fast_convolution"]
    done = train(ON_PHOTOS | {"model": "cnn", "optimizations": ["fast_convolution"]})
    assert set(done.summary["optimization_calls"]["fast_convolution"]) == set(shown)
    short = 'sluice() { command sluice "$@" --steps 2 --rounds 1; }'
    assert page.shell(before=short).stdout.count("fast_linear") >= 2


def test_pretrained(page):
    config = page.json()
    pd.read_csv("tickets.csv").assign(team=lambda rows: rows.index % 4).to_csv("tickets.csv", index=False)
    train(config, "--set", "max_steps=1", out="runs/tuned")
    tuned = load_file("runs/tuned/weights.safetensors")["classifier.bias"]
    assert page.python(NAME=config["model"]["name"])["model"].classifier.bias.tolist() == tuned.tolist()

    shutil.rmtree("runs")
    for name in ("ants", "bees"):
        shutil.copytree("photos/cats", f"photos/{name}")
    small = {"train": ON_PHOTOS["data"]["train"] | {"size": [32, 32]}}
    train({"model": {"plugin": "pretrained", "name": "timm/resnet18.a1_in1k"}, "data": small}, out="runs/tuned")
    tuned = load_file("runs/tuned/weights.safetensors")["fc.bias"]
    assert page.python(load_file=load_file)["model"].fc.bias.tolist() == tuned.tolist()


def test_python(page):
    import lightning
    from transformers import Trainer, TrainingArguments

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(4, 2)

        def forward(self, values, labels):
            logits = self.layer(values)
            return {"loss": nn.functional.cross_entropy(logits, labels), "logits": logits}

        def training_step(self, batch, _):
            self.trainer.should_stop = True
            return self(*batch[1:])

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    given = from_python()
    page.python(**given)
    page.python(**given)
    assert len(sluice.read("runs/b")) == 16
    page.python(**given)
    assert len(sluice.Run("runs/e").suspects(score="size")) == 8

    Path("edits.csv").write_text("sample,action\n3,discard\n")
    run("curate", "runs/b", "--edits", "edits.csv")
    with sluice.Recorder("runs/b", classes=given["names"]) as recorder:
        assert len(page.python(**given, recorder=recorder)["loader"].dataset) == 7

    trainer = page.python(**given, lightning=lightning)["trainer"]
    trainer.fit(Module(), DataLoader(sluice.Indexed(given["train_set"]), 8))
    assert len(sluice.read("runs/c")) == 8

    model = Module()
    model.config = type("Config", (), {"id2label": {0: "a", 1: "b"}, "num_labels": 2})()
    items = [{"values": values, "labels": label} for values, label in given["train_set"]]
    arguments = TrainingArguments("trainer", num_train_epochs=1, use_cpu=True, save_strategy="no")
    page.python(trainer=Trainer(model, arguments, train_dataset=items))
    assert len(sluice.read("runs/d")) == 8

    shutil.copy(ROOT / "examples/bars.py", ".")
    assert train(ON_PHOTOS | {"data": {"train": page.json()}}).classes == ["lying", "standing"]
    assert page.python(sluice=sluice)["run"].summary["epochs"] == 3


def test_ranks(page):
    launchers = """
        HOST=127.0.0.1 NODE=0
        torchrun() { command torchrun "${@:1:7}" 1 "${@:9}" & command torchrun "$@"; wait $!; }
        srun() { export SLURM_STEP_NUM_TASKS=2; SLURM_PROCID=1 "$@" & SLURM_PROCID=0 "$@"; wait $!; }
    """
    page.shell(before=launchers, env={"GLOO_SOCKET_IFNAME": "lo"})
    assert [sluice.Run(f"runs/{name}").summary["ranks"] for name in "abc"] == [2, 4, 2]


def test_resume(page):
    train(ON_PHOTOS, "--set", "max_steps=1", "--set", "data.batch_size=2")
    page.shell()
    assert sluice.Run("RUN").summary["status"] == "finished"


def test_signals(page):
    train(ON_PHOTOS)
    page.shell()
    assert (len(page.python()["frame"]), len(pd.read_csv("val.csv"))) == (6, 2)


def test_tags(page):
    rows = sentences.make_sentences(20)
    Path("train.conll").write_text(sentences.as_conll(rows))
    config = page.json() | {"model": sentences.export_tagger("tagger.zip", len(sentences.CLASSES))}
    train(config, "--set", f"data.train.tokenizer={sentences.write_tokenizer(Path('bert').resolve())}")
    Path("edits.csv").write_text(page.take("csv"))
    run("curate", "RUN", "--edits", "edits.csv")
    page.shell()
    assert Path("cleaned/train.conll").read_text().count("\n\n") == len(rows) - 1
    batch = {"indices": [0], "logits": torch.randn(1, 2, 5), "labels": [[0, 1]], "hidden": torch.randn(1, 2, 4)}
    page.python(sluice=sluice, names=sentences.CLASSES, sentences=rows, **batch)
    assert len(sluice.read("runs/tagger", "instance_embeddings")) == 2


def test_text(page):
    assert train(page.json(), "--set", "max_steps=1").summary["steps"] == 1


def test_writing_plugins(page):
    page.shell(before=f"PREFIX={BUILD}")
    assert "entropy" in sluice.read("entropy/run")


def shows(page, *sources):
    """test_plugins.py builds and runs each template, and other tests the examples."""
    for source in sources:
        assert page.take(Path(source).suffix[1:]) == (ROOT / "sdk" / source).read_text()


def test_model(page):
    shows(page, "templates/cpp/model.cpp")


def test_dataset(page):
    shows(page, "templates/cpp/dataset.cpp")


def test_transform(page):
    shows(page, "templates/cpp/transform.cpp")


def test_c(page):
    shows(page, "templates/c/loss.c")


def test_loss(page):
    shows(page, "templates/cpp/loss.cpp")
    assert page.json()["loss"].keys() == {"plugin", "q"}
    operators = re.findall(r'"aten::([a-z]\w*)\.?(\w*)"', (ROOT / "docs/plugins/sdk.md").read_text())
    assert len(operators) > 20
    for name, overload in operators:
        assert (overload or "default") in getattr(torch.ops.aten, name).overloads(), name


def test_sampler(page):
    shows(page, "examples/hard_samples.cpp")
    train(merged(ON_PHOTOS, page.json()) | {"plugin_path": plugin_folders("hard_samples"), "epochs": 2})
    assert sluice.read("RUN").query("epoch == 1")["sample"].nunique() == 5


def test_signal(page):
    shows(page, "templates/cpp/signal.cpp", "templates/cpp/logger.cpp")
    monitored = train(ON_PHOTOS | page.json() | {"plugin_path": plugin_folders("median_confidence")})
    assert "median_confidence" in monitored.summary["val"]


def test_optimization(page):
    shows(page, "templates/cpp/optimization.cpp")

    class Negated(nn.Linear):
        def forward(self, photos):
            return -super().forward(photos.flatten(1)).relu()

    beginning = "#include <sluice/sluice.hpp>\nusing namespace sluice;\n"
    run("new", "optimization", "fuser")
    Path("fuser/fuser.cpp").write_text(f'{beginning}{page.take("cpp")}SLUICE_PLUGIN(Example, .name = "a", .help = "")')
    run("-S", "fuser", "-B", "fuser/build", f"-DCMAKE_PREFIX_PATH={BUILD}", program="cmake")
    run("--build", "fuser/build", program="cmake")
    sluice.export(Negated(768, 2), (torch.zeros(2, 3, 16, 16),), "model.zip")
    config = ON_PHOTOS | {"model": {"plugin": "pytorch", "path": "model.zip"}, "optimizations": []}
    plain, fused = Job(".", config), Job(".", config)
    plain.out, fused.out = Path("plain"), Path("fused")
    fused.train("--plugin-path", "fuser/build", "--enable", "a").assert_same_as(plain.train())
    assert fused.calls("a") == (2, {})
    shows(page, "templates/cpp/optimizer.cpp")


def test_ranker(page):
    page.shell(before=f"PREFIX={BUILD}")
    found = pd.read_csv("rise/suspects.csv")
    assert found.score.equals(found.rise)
    assert found.score[0] > 0
    for source in ("templates/cpp/ranker.cpp", "examples/loss_in_class.cpp"):  # test_rankers.py runs the second
        assert page.take("cpp") in (ROOT / "sdk" / source).read_text()


def test_python_signals(page):
    page.shell()
    assert "entropy" in sluice.read("entropy/run")
    Path("lead.py").write_text(page.take("python"))
    assert train(ON_PHOTOS | page.json()).samples().lead.min() >= 0
    # test_python_scripts.py runs the logger
    assert page.take("python") == (ROOT / "examples" / page.json()["loggers"][0]["path"]).read_text()


def test_sample_gradients(page):
    assert (train(ON_PHOTOS | page.json()).samples().gradient_norm >= 0).all()
    assert (
        page.take("cpp") == (ROOT / "sdk/examples/linear_gradient.cpp").read_text()
    )  # which test_sample_gradient.py runs


def prose_of(path):
    return BLOCK.sub("", path.read_text())


def test_commands_in_the_prose_exist_with_their_flags():
    commands = {words for path in PAGES for words in re.findall(r"`(sluice \w[^`]*|\./dev \w[^`]*)`", prose_of(path))}
    assert len(commands) > 40
    helps = {"./dev": run("help", program=ROOT / "dev").stdout}
    benchmarks = (ROOT / "tests/benchmarks/__main__.py").read_text()
    for program, name, *rest in map(str.split, commands):
        if program == "./dev":
            assert re.search(rf"^  {name} ", helps[program], re.MULTILINE), name
            assert name != "bench" or [word for word in rest if word.islower() and f'"{word}"' not in benchmarks] == []
        else:
            helps[name] = helps.get(name) or run(name, "--help").stdout
            assert f"sluice {name}" in helps[name]
            assert [flag for flag in re.findall(r"--[\w-]+", " ".join(rest)) if flag not in helps[name]] == []


def test_links_lead_somewhere():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = [(path, *found) for path in PAGES for found in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose_of(path))]
    assert len(links) > 200
    for path, name, anchor in links:
        target = path.parent / name if name else path
        assert target.exists(), f"{path}: {name}"
        assert not anchor or anchor in anchors(target), f"{path}: {name}#{anchor}"
