"""What holds for tar and Parquet shards alike: the shuffle, the ranks, a resume, and how much each reads."""

import numpy as np
import pandas as pd
import pytest

from helpers.edits import curate
from helpers.program import BUILD, Job
from helpers.shards import encoded, write_shards

COUNT, CLASSES, BATCH = 1536, 4, 32
CONFIG = {
    "device": "cpu",
    "epochs": 1,
    "model": {"plugin": "mlp", "hidden": []},
    "optimizer": {"name": "sgd", "lr": 0.001},
    "signals": ["loss"],
    "optimizations": ["prefetch"],
}
LABELS = np.arange(COUNT) * CLASSES // COUNT


class Shards:
    """Sorted by class, and each 16th photo is there twice."""

    def __init__(self, kind, folder):
        random = np.random.default_rng(0)
        photos = [encoded(random.integers(0, 256, (48, 48, 3), "uint8"), compress_level=0) for _ in range(COUNT)]
        photos[1::16] = photos[::16]
        self.folder = folder / "data"
        self.dataset = write_shards(kind, self.folder, photos, LABELS, 4, rows_in_group=12) | {"size": [4, 4]}
        self.bytes = sum(map(len, photos))
        self.whole = self.job(folder / "whole").train()

    def job(self, folder, **data):
        return Job(folder, CONFIG | {"data": {"train": self.dataset, "batch_size": BATCH} | data})

    def shares_read(self, job, *arguments):
        """Trains, and returns how much of the photos' bytes each rank has read from the shards."""
        log = job.folder / "reads"
        counter = BUILD / "test_plugins/count_reads/libcount_reads.so"
        job.train(*arguments, env={"LD_PRELOAD": str(counter), "READ_FOLDER": str(self.folder), "READ_LOG": str(log)})
        return pd.read_csv(log, sep=" ", names=["rank", "bytes"]).groupby("rank").bytes.sum() / self.bytes


@pytest.fixture(scope="module", params=["tar", "parquet"])
def shards(request, tmp_path_factory):
    return Shards(request.param, tmp_path_factory.mktemp(request.param))


def batches(job):
    return job.rows().astype({"sample": int}).groupby("step")["sample"].apply(sorted).tolist()


def test_shards_that_are_sorted_by_class_give_mixed_batches(shards):
    order = batches(shards.whole)
    assert sorted(np.concatenate(order)) == list(range(COUNT))
    shares = np.array([np.bincount(LABELS[batch], minlength=CLASSES) for batch in order]) / BATCH
    of_a_full_shuffle = np.sqrt((1 / CLASSES) * (1 - 1 / CLASSES) / BATCH)
    assert shares.std() < 1.15 * of_a_full_shuffle


def test_each_rank_reads_only_its_part_of_the_same_batches(shards, tmp_path):
    two = shards.job(tmp_path, batch_size=BATCH // 2)
    shares = shards.shares_read(two, "--ranks", 2)
    assert len(shares) == 2 and shares.between(0.5, 0.62).all(), shares
    assert batches(two) == batches(shards.whole)
    two.assert_close_to(shards.whole)


def test_a_resume_is_exact_and_reads_nothing_that_it_skips(shards, tmp_path):
    job = shards.job(tmp_path).train("--set", "max_steps=42")
    share = shards.shares_read(job, "--resume", "--set", "max_steps=null")[0]
    assert 6 / 48 <= share < 0.3
    job.assert_same_as(shards.whole)


def test_a_resume_on_three_ranks_goes_on_in_the_same_order_and_takes_up_edits(shards, tmp_path):
    order = batches(shards.whole)
    gone, changed = order[-1][0], order[-1][1]
    label = (LABELS[changed] + 1) % CLASSES
    job = shards.job(tmp_path).train("--set", "max_steps=40", "--set", 'signals=["classification"]')
    curate(job, f"sample,action,value\n{gone},discard,\n{changed},relabel,{label}")
    job.train("--resume", "--ranks", 3, "--set", 'signals=["classification"]', "--set", "max_steps=null")
    rows = job.rows()
    assert sorted(rows["sample"].astype(int)) == [index for index in range(COUNT) if index != gone]
    assert batches(job)[40] == sorted(order[40] + order[41] + order[42])
    assert rows.label[rows["sample"].astype(int) == changed].item() == label


def test_the_ranks_share_the_search_for_copies_in_what_is_held_out(shards, tmp_path):
    job = shards.job(tmp_path, val=0.25, sampler={"plugin": "balanced", "per_class": 300})
    shares = shards.shares_read(job, "--ranks", 2)
    assert shares.max() < 1.75, "half for the search, half for training, and at most half for validation"
    held_out = np.isin(np.arange(COUNT), job.rows(split="val")["sample"].astype(int))
    assert abs(held_out.sum() - COUNT / 4) <= 1
    assert (held_out[::16] == held_out[1::16]).all()
    trained = job.rows()["sample"].astype(int)
    assert not held_out[trained].any()
    assert np.bincount(LABELS[trained]).tolist() == [300] * CLASSES
