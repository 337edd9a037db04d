"""The Python calls that `wide` times, Sluice's and the usual tools'.

Each runs in a process of its own, in an input's folder, and imports only what it needs. It may write to `out`.
"""

import json
import os
import shutil
import sys
import time
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def timed():
    """Leaves seconds and processor seconds in a file. Those of processes that it has waited for count too."""
    wall, processor = time.perf_counter(), sum(os.times()[:4])
    yield
    Path("timed").write_text(f"{time.perf_counter() - wall} {sum(os.times()[:4]) - processor}")


def read():
    from sluice import read

    with timed():
        read("run")


def run_suspects():
    from sluice import Run

    with timed():
        Run("run").suspects()


def serve():
    from helpers.served import Server

    with timed(), Server("run") as server:
        server.ranked()
        server.cards()


def recorder():
    import numpy as np

    from benchmarks.wide_inputs import record

    given = dict(np.load("outputs.npz"))
    with timed():
        record("out", **given)


def small_model():
    import numpy as np
    import torch

    given = np.load("outputs.npz")
    layers = torch.nn.Linear(10, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10)
    data = torch.utils.data.TensorDataset(torch.from_numpy(given["logits"]), torch.from_numpy(given["labels"]))
    return torch.nn.Sequential(*layers), data


def train():
    from sluice import train

    model, data = small_model()
    with timed():
        train(model, data, out="out", epochs=3, batch_size=64, device="cpu", quiet=True)


def export():
    from sluice import export

    model, data = small_model()
    with timed():
        export(model, (data[:2][0],), "out")


def torch_loop():
    import torch

    model, data = small_model()
    with timed():
        optimizer = torch.optim.Adam(model.parameters())
        for _ in range(3):
            for inputs, labels in torch.utils.data.DataLoader(data, 64, shuffle=True):
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(model(inputs), labels).backward()
                optimizer.step()


def torch_export():
    import torch

    model, data = small_model()
    with timed():
        program = torch.export.export(model, (data[:2][0],), dynamic_shapes=[{0: torch.export.Dim("batch")}])
        os.mkdir("out")
        torch.export.save(program, "out/model.pt2")


def recorded_columns():
    import h5py

    with h5py.File("run/signals.h5") as file:
        return {name: column[()] for name, column in file["samples/train"].items()}


def h5py_read():
    import h5py  # noqa: F401
    import pandas as pd

    with timed():
        pd.DataFrame(recorded_columns())


def h5py_write():
    import h5py

    with timed(), h5py.File("out", "w") as file:
        file.update(recorded_columns())


def pandas_write():
    import h5py  # noqa: F401
    import pandas as pd

    with timed():
        pd.DataFrame(recorded_columns()).to_csv(os.devnull, index=False)


def pandas_read():
    import pandas as pd

    with timed():
        pd.read_csv("table.csv")


def pandas_clean():
    import pandas as pd

    with timed():
        rows, edits = pd.read_csv("table.csv"), pd.read_csv("edits.csv", index_col="sample")
        relabelled = edits[edits.action == "relabel"]
        rows.loc[relabelled.index, "label"] = relabelled.value
        rows.drop(edits.index[edits.action == "discard"]).to_csv("out", index=False)


def cleanlab_rank():
    """It is given probabilities, which would take it five more runs to get: the last epoch's, as they were recorded."""
    import numpy as np
    import pandas as pd
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    rows = pd.DataFrame(recorded_columns()).query("epoch == epoch.max()")
    labels, chances = rows.label.to_numpy(), np.full((len(rows), 10), 1e-4)
    for label, chance in (("second_rival",) * 2, ("rival",) * 2, ("label", "")):
        chances[np.arange(len(rows)), rows[label]] = rows[f"{chance}_confidence".lstrip("_")]
    chances /= chances.sum(1, keepdims=True)
    with timed():
        scores, flags = get_label_quality_scores(labels, chances), find_label_issues(labels, chances, n_jobs=1)
        pd.DataFrame({"label": labels, "score": scores, "flagged": flags}).sort_values("score").to_csv(os.devnull)


def cleanlab_embedded():
    import numpy as np

    from benchmarks.with_cleanlab import judge

    given = dict(np.load("embedded.npz"))
    with timed():
        judge(given["vectors"], given["labels"])


def table_features():
    import pandas as pd

    rows = pd.read_csv("table.csv")
    labels = pd.factorize(rows.pop("label"))[0]
    return pd.get_dummies(rows).to_numpy("float32"), labels


def cleanlab_table():
    """Wrong labels, and the neighbours by which its Datalab finds copies and outliers."""
    from sklearn.neighbors import NearestNeighbors

    from benchmarks.with_cleanlab import judge

    with timed():
        features, labels = table_features()
        judge(features, labels)
        NearestNeighbors(n_neighbors=10).fit(features).kneighbors()


def sklearn_neighbours():
    import pandas  # noqa: F401
    from sklearn.neighbors import NearestNeighbors

    with timed():
        NearestNeighbors(n_neighbors=10).fit(table_features()[0]).kneighbors()


def tokenizers_encode():
    import pandas as pd
    from tokenizers import Tokenizer

    from benchmarks.wide_inputs import TOKENIZER

    tokenizer = Tokenizer.from_pretrained(TOKENIZER)
    with timed():
        tokenizer.encode_batch(pd.read_csv("texts.csv").text.tolist())


def pillow_hashes():
    """A difference hash of each photo, as imagehash makes it, and the groups that share one."""
    import numpy as np
    from PIL import Image

    with timed():
        groups = {}
        for path in Path("photos").glob("*/*.jpg"):
            grey = np.asarray(Image.open(path).convert("L").resize((9, 8), Image.LANCZOS))
            groups.setdefault((grey[:, 1:] > grey[:, :-1]).tobytes(), []).append(path)


def pillow_quality():
    """Brightness by quantiles, and blur by the variance of the edges."""
    import numpy as np
    from PIL import Image, ImageFilter, ImageStat

    with timed():
        for path in Path("photos").glob("*/*.jpg"):
            grey = Image.open(path).convert("L")
            np.percentile(grey, [5, 25, 75, 99])
            ImageStat.Stat(grey.filter(ImageFilter.FIND_EDGES)).var  # noqa: B018


def shutil_copy():
    with timed():
        shutil.copytree("photos", "out")


def pycocotools_read():
    from pycocotools.coco import COCO

    with timed():
        COCO("boxes.json")


def pycocotools_evaluate():
    """Only the mAP, of what `predict` has found."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    with timed():
        truth = COCO("boxes.json")
        evaluation = COCOeval(truth, truth.loadRes("found.json"), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()


def json_clean():
    import csv

    with timed():
        coco = json.loads(Path("boxes.json").read_text())
        by_id = {str(box["id"]): box for box in coco["annotations"]}
        photos = {photo["file_name"]: photo["id"] for photo in coco["images"]}
        classes = {category["name"]: category["id"] for category in coco["categories"]}
        for row, edit in enumerate(csv.DictReader(Path("edits.csv").read_text().splitlines())):
            words = edit["value"].split()
            box = by_id.setdefault(edit["instance"] or f"new {row}", {"id": -row, "image_id": photos[edit["sample"]]})
            if edit["action"] in ("relabel", "add"):
                box["category_id"] = classes[words[0]]
            if edit["action"] in ("move", "add"):
                box["bbox"] = [float(word) for word in words[-4:]]
            if edit["action"] == "discard":
                del by_id[edit["instance"]]
        Path("out").write_text(json.dumps(coco | {"annotations": list(by_id.values())}))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
