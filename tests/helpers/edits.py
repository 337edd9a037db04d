"""Gives a run some edits."""

from helpers.program import run


def curate(job, text, encoding="utf-8", **options):
    (job.folder / "edits.csv").write_bytes(text.encode(encoding))
    return run("curate", job.out, "--edits", job.folder / "edits.csv", **options).stderr
