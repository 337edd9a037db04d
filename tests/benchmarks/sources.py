"""Reads public data sets from checkouts of their repositories.

Each reader takes the folder of checkouts, and returns a table of inputs with a `label`. A column `truth` is there where
some labels differ from it. Photos are in a column `photo`, as paths or pixels.
"""

import hashlib
import io
import json
import re
import tarfile
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import torch
from PIL import Image

from helpers import fashion

CIFAR_CLASSES = np.array(["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"])
FASHION_CLASSES = np.array(
    ["t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"]
)


def one_vote(counts):
    """For each row of counts, the class that one of its voters chose."""
    random = np.random.default_rng(0)
    return np.array([random.choice(len(row), p=row / row.sum()) for row in np.asarray(counts)])


def one_answer(answers, item):
    """Of a table with a row for each item and worker, one row for each item."""
    return answers.sample(frac=1, random_state=0).drop_duplicates(item)


def csv_table(path, label, dropped=(), **options):
    def read(sources):
        rows = pd.read_csv(sources / path, **options).drop(columns=list(dropped))
        return rows.rename(
            columns=lambda name: "label" if name == label else name if isinstance(name, str) else f"x{name}"
        )

    return read


def arff(path):
    """The rows, and the lines of any section after them."""
    header, rows, *rest = re.split(r"(?im)^@(?:data|id-map)\s*$", path.read_text())
    names = re.findall(r"(?im)^@attribute\s+(\S+)", header)
    return pd.read_csv(io.StringIO(rows), names=names).copy(), "".join(rest).split()


def cifar_photos(sources, split, classes):
    """The files are numbered within each class, in the set's order."""
    rows = pd.DataFrame({"truth": CIFAR_CLASSES[classes]})
    numbers = rows.groupby("truth").cumcount()
    folder = sources / "CIFAR-10-images" / split
    return rows.assign(photo=[folder / name / f"{number:04}.jpg" for name, number in zip(rows.truth, numbers)])


def cifar10n(sources, labelling):
    arrays = [np.ndarray, np.dtype, np.dtypes.Int64DType]
    rebuild = (np.empty(0).__reduce__()[0], "numpy.core.multiarray._reconstruct")
    with torch.serialization.safe_globals([*arrays, rebuild]):
        labels = torch.load(sources / "cifar-10-100n/data/CIFAR-10_human.pt")
    return cifar_photos(sources, "train", labels["clean_label"]).assign(label=CIFAR_CLASSES[labels[labelling]])


def cifar10n_tail(sources):
    """Later photos, of which each class has 0.7 times as many as the one before."""
    rows = cifar10n(sources, "aggre_label")[10_000:]
    wanted = {name: 500 * 0.7**rank for rank, name in enumerate(CIFAR_CLASSES)}
    return rows[rows.groupby("truth").cumcount() < rows.truth.map(wanted)]


def cifar10h(sources):
    classes = np.load(sources / "label-errors/original_test_labels/cifar10_test_set_original_labels.npy")
    votes = one_vote(np.load(sources / "cifar-10h/data/cifar10h-counts.npy"))
    return cifar_photos(sources, "test", classes).assign(label=CIFAR_CLASSES[votes])


def cifar100(sources):
    photos = sorted((sources / "CIFAR-100-dataset/test").glob("*/*.png"))
    return pd.DataFrame({"photo": photos, "label": [photo.parent.name for photo in photos]})


def fashion_h(sources):
    votes = one_vote(np.loadtxt(sources / "irreducible/data/fmh_counts.csv", delimiter=","))
    photos, truth = list(fashion.images("t10k")[:, 0]), FASHION_CLASSES[fashion.labels("t10k")]
    return pd.DataFrame({"photo": photos, "label": FASHION_CLASSES[votes], "truth": truth})


def labelme(sources):
    folder = sources / "crowd-embeddings/data/LabelMe"
    files, truth = ((folder / name).read_text().split() for name in ("filenames_train.txt", "labels_train_names.txt"))
    names = dict(zip(np.loadtxt(folder / "labels_train.txt", int), truth))
    counts = (np.loadtxt(folder / "answers.txt", int)[:, :, None] == np.arange(len(names))).sum(1)
    photos = [folder / "train" / name / file for name, file in zip(truth, files)]
    return pd.DataFrame({"photo": photos, "label": [names[vote] for vote in one_vote(counts)], "truth": truth})


def news(sources):
    rows = pd.read_csv(sources / "NoisyAG-News/dataset/samples10000valMed.csv").sample(frac=1, random_state=0)
    names = np.array(["world", "sports", "business", "science"])
    return pd.DataFrame({"text": rows.text, "label": names[rows.label], "truth": names[rows["gt"]]})


def vader(sources, corpus):
    """Texts, each with its raters' `ratings` from -4 to 4."""
    with tarfile.open(sources / "vaderSentiment/additional_resources/hutto_ICWSM_2014.tar.gz") as archive:

        def last_column(name):
            lines = archive.extractfile(f"hutto_ICWSM_2014/{corpus}_{name}.txt").read().decode("utf-8-sig").split("\n")
            return pd.Series({line.split("\t")[0]: line.split("\t")[-1].strip() for line in lines if line.strip()})

        rows = pd.DataFrame({"text": last_column("GroundTruth"), "ratings": last_column("anonDataRatings")}).dropna()
    return rows.assign(ratings=rows.ratings.map(json.loads))


def sentiment(sources, corpus):
    """One rater's sign. The truth is the sign that at least 70% of the others gave; texts without one are left out."""
    rows = vader(sources, corpus)
    counts = np.stack([np.bincount(np.sign(ratings) + 1, minlength=3) for ratings in rows.ratings])
    votes = one_vote(counts)
    others = counts - np.eye(3)[votes]
    names = np.array(["negative", "neutral", "positive"])
    rows = rows[["text"]].assign(label=names[votes], truth=names[others.argmax(1)])
    return rows[others.max(1) >= 0.7 * others.sum(1)]


def mean_rating(sources, corpus):
    rows = vader(sources, corpus)
    return rows[["text"]].assign(label=rows.ratings.map(np.mean).round(2))


def books(sources):
    folder = sources / "Label-Smoothing-in-Text-Classification/data/datasets-with-crowd-votes/13.Amazon-isBook"
    rows, names = one_answer(pd.read_csv(folder / "crowd_answers.csv"), "question"), np.array(["other", "book"])
    return pd.DataFrame({"text": rows.text, "label": names[rows.crowd_label], "truth": names[rows.gold_label]})


def music(sources):
    rows = one_answer(pd.read_csv(sources / "end-to-end-crowdsourcing/data/Music/music_genre_mturk.csv").copy(), "id")
    return rows.filter(like="feature").assign(label=rows["class"], truth=rows.id.str.split(".").str[0])


def leaves(sources):
    folder = sources / "crowd-kit/data/real-world/leaves"
    rows, ids = arff(folder / "leaves6.arffx")
    answers = pd.read_csv(folder / "leaves6.response.txt", sep="\t", names=["worker", "leaf", "answer"])
    given = one_answer(answers, "leaf").set_index("leaf").answer[list(map(int, ids))].to_numpy()
    return rows.drop(columns="class").assign(
        label=[f"tree {c}" for c in given], truth=[f"tree {c}" for c in rows["class"]]
    )


def nlupp(sources, domain):
    folds = (sources / f"task-specific-datasets/nlupp/data/{domain}/fold{fold}.json" for fold in range(20))
    items = [item for fold in folds for item in json.loads(fold.read_text())]
    return pd.DataFrame([{"text": item["text"], "label": "|".join(sorted(item.get("intents", [])))} for item in items])


def mulan(sources, files, classes):
    """The last `classes` columns say which labels a row has."""
    rows = pd.concat(arff(sources / "mulan/data/multi-label" / file)[0] for file in files)
    has = rows.iloc[:, -classes:] == 1
    return rows.iloc[:, :-classes].assign(label=["|".join(sorted(has.columns[row])) for row in has.to_numpy()])


def voc_boxes(photos, annotations):
    """A row for each photo: its `boxes`, each a class and [x, y, width, height]."""

    def box(item):
        left, top, right, bottom = (float(item.findtext(f"bndbox/{key}")) for key in ("xmin", "ymin", "xmax", "ymax"))
        return item.findtext("name"), [left, top, right - left, bottom - top]

    files = sorted(annotations.glob("*.xml"))
    boxes = [[box(item) for item in ElementTree.parse(file).iter("object")] for file in files]
    return pd.DataFrame({"photo": [photos / f"{file.stem}.jpg" for file in files], "boxes": boxes})


def bccd(sources):
    """`complete` has TXL-PBC's far fuller boxes, for the photos that it shares. It has renamed them."""

    def digest(photo):
        return hashlib.sha256(photo.read_bytes()).digest()

    def relabelled(photo):
        if not (copy := copies.get(digest(photo))):
            return None
        lines = np.loadtxt(copy.parents[2] / "labels" / copy.parent.name / f"{copy.stem}.txt", ndmin=2)
        centres, sizes = np.hsplit(lines[:, 1:] * np.tile(Image.open(photo).size, 2), 2)
        boxes = np.hstack([centres - sizes / 2, sizes]).round(1).tolist()
        return [(("WBC", "RBC", "Platelets")[int(number)], box) for number, box in zip(lines[:, 0], boxes)]

    copies = {digest(photo): photo for photo in (sources / "TXL-PBC_Dataset/TXL_PBC/images").glob("*/*")}
    rows = voc_boxes(sources / "BCCD_Dataset/BCCD/JPEGImages", sources / "BCCD_Dataset/BCCD/Annotations")
    return rows.assign(complete=rows.photo.map(relabelled))
