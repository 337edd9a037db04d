"""Each way to install Sluice runs the main job outside the checkout. They test what is committed."""

import os
import shutil
import sys

import pytest

from helpers import fashion
from helpers.program import ROOT, Job, run

pytestmark = pytest.mark.packaging


def run_the_main_job(program, folder):
    job = Job(folder / "job", fashion.reference_config("mlp") | {"epochs": 1})
    run("-i", program, "train", job.config, "--out", job.out, "--enable", "all", program="env", cwd=folder)
    run("-i", program, "report", job.out, program="env", cwd=folder)
    assert len(job.rows()) == 60000
    assert job.summary["val"]["accuracy"] > 0.8


@pytest.fixture
def clone(tmp_path):
    run("clone", ROOT.as_uri(), tmp_path / "clone", program="git")
    return tmp_path / "clone"


def test_the_conda_package(clone, tmp_path):
    channel, prefix = tmp_path / "channel", tmp_path / "prefix"
    run(
        "build",
        "--recipe",
        clone / "packaging/recipe.yaml",
        "--channel",
        "conda-forge",
        "--output-dir",
        channel,
        program="rattler-build",
    )
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))))
    run(
        "create",
        "--yes",
        "--prefix",
        prefix,
        "--override-channels",
        "-c",
        channel.as_uri(),
        "-c",
        "conda-forge",
        "sluice",
        "libtorch=*=cpu*",
        program=conda,
    )
    shutil.rmtree(clone)
    run_the_main_job(prefix / "bin/sluice", tmp_path)


def test_plain_cmake_on_a_clone(clone, tmp_path):
    run("-G", "Ninja", "-B", "b", f"-DCMAKE_PREFIX_PATH={sys.prefix}", program="cmake", cwd=clone)
    run("--build", "b", "--parallel", os.cpu_count(), program="cmake", cwd=clone)
    run("--install", "b", "--prefix", tmp_path / "prefix", program="cmake", cwd=clone)
    shutil.rmtree(clone)
    run_the_main_job(tmp_path / "prefix/bin/sluice", tmp_path)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_python_helper_installs_with_pip(clone, job, tmp_path, source):
    wanted = f"git+{ROOT.as_uri()}#subdirectory=sdk/python"
    if source == "wheel":
        run("-m", "pip", "wheel", "--no-deps", "-w", tmp_path, clone / "sdk/python", program=sys.executable)
        wanted = next(tmp_path.glob("sluice-*.whl"))
    run("-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", wanted, program=sys.executable)
    script = f"import sluice; print(len(sluice.read({str(job().train().out)!r})), sluice.__file__)"
    printed = run("-c", script, program=sys.executable, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path / "site")}).stdout
    assert printed == f"100 {tmp_path}/site/sluice/__init__.py\n"
