"""Each way to install Sluice runs the main job outside the checkout. They test what is committed."""

import os
import shutil
import sys
import zipfile

import pytest

from helpers import fashion
from helpers.manual import Page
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


@pytest.fixture
def installing():
    return Page(ROOT / "docs/installing.md")


def test_the_readme_makes_a_report_on_a_clone(clone):
    """It borrows the compiler's cache. `./dev test` has no need to run again."""
    demo, _test = Page(ROOT / "README.md").take("sh", "./dev demo").splitlines()
    variables = {"CCACHE_DIR": os.environ["CCACHE_DIR"], "FASHION_MNIST": str(fashion.FOLDER), "PYTHONPATH": ""}
    assert "runs/demo/report.html" in run("-c", demo, program="bash", cwd=clone, env=variables).stdout
    run("audit", "configs/sample_data/shapes", "--out", "audit", program="build/bin/sluice", cwd=clone, env=variables)


def test_the_conda_package(clone, tmp_path, installing):
    installing.shell("rattler-build", cwd=clone)
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))))
    channels = ["--override-channels", "-c", (clone / "output").as_uri(), "-c", "conda-forge"]
    run("create", "--yes", "--prefix", tmp_path / "prefix", *channels, "sluice", "libtorch=*=cpu*", program=conda)
    shutil.rmtree(clone)
    run_the_main_job(tmp_path / "prefix/bin/sluice", tmp_path)


def test_plain_cmake_on_a_clone(clone, tmp_path, installing):
    places = {"LIBTORCH": sys.prefix, "OTHER_LIBRARIES": sys.prefix, "PREFIX": str(tmp_path / "prefix")}
    installing.shell("cmake -B", cwd=clone, env=places)
    shutil.rmtree(clone)
    run_the_main_job(tmp_path / "prefix/bin/sluice", tmp_path)


def new_environment(folder, *wanted, **options):
    """Returns its bin/."""
    run("-m", "venv", folder, program=sys.executable)
    run("install", "--quiet", *wanted, program=folder / "bin/pip", **options)
    return folder / "bin"


def assert_works_with_nothing_else(programs, folder):
    def plainly(*command, **options):
        variables = [f"PATH={programs}:/usr/bin:/bin", f"HOME={folder}"]
        return run("-i", *variables, *command, program="env", **{"cwd": folder} | options)

    for name in ("configs/sample_data/parcels.csv", "examples/bars.py", "examples/train.py"):
        shutil.copy(ROOT / name, folder)
    assert "report.html" in plainly("sluice", "audit", "parcels.csv", "--label", "carrier", "--out", "audit").stdout
    assert "Every check passed" in plainly("sluice", "doctor").stdout
    assert "report.html" in plainly("python", "train.py").stdout
    configuring = next(
        line for line in plainly("sluice", "new", "signal", "mine").stderr.splitlines() if "cmake -B" in line
    )
    tools = os.path.dirname(shutil.which("cmake"))
    plainly(
        "sh", "-c", f"PATH=$PATH:{tools}; {configuring} && ctest --test-dir build --no-tests=error", cwd=folder / "mine"
    )


def test_the_wheel_runs_on_the_pytorch_that_pip_installs_and_names_the_one_that_it_needs(tmp_path, installing):
    programs = new_environment(tmp_path / "environment", "pip")
    installing.shell("./dev wheel", cwd=ROOT, env={"PATH": f"{programs}:{os.environ['PATH']}", "PYTHONPATH": ""})
    (wheel,) = (ROOT / "dist").glob("*-manylinux_2_28_*.whl")
    assert [name for name in zipfile.ZipFile(wheel).namelist() if "libtorch" in name.lower() and ".so" in name] == []
    assert_works_with_nothing_else(programs, tmp_path)
    (version,) = tmp_path.glob("environment/lib/*/site-packages/torch/version.py")
    version.write_text("__version__ = '2.9.1+cpu'")
    refusal = run("--version", program=programs / "sluice", status=2, env={"PYTHONPATH": ""}).stderr
    assert "built for PyTorch 2.11, but" in refusal
    assert 'has PyTorch 2.9.1+cpu; run pip install "torch==2.11.*"' in refusal


def test_pip_builds_from_git_where_the_libraries_are_and_names_those_that_are_not(clone, tmp_path):
    plain = {"PATH": "/usr/bin:/bin", "CMAKE_PREFIX_PATH": "", "PKG_CONFIG_PATH": ""}
    refusal = run(
        "-B",
        tmp_path / "b",
        clone,
        "-DCMAKE_IGNORE_PREFIX_PATH=" + sys.prefix,
        program=shutil.which("cmake"),
        env=plain,
        status=1,
    ).stderr
    assert all(name in refusal for name in ("HighFive", "nlohmann_json"))
    variables = {
        "CMAKE_PREFIX_PATH": sys.prefix,
        "PYTHONPATH": "",
        "CXX": shutil.which("c++"),
        "CC": shutil.which("cc"),
    }
    programs = new_environment(tmp_path / "environment", f"git+{ROOT.as_uri()}", env=variables)
    assert_works_with_nothing_else(programs, tmp_path)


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
