"""Each way of installing Griot, beside a project that has its own `app` and `config`."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from griot import __version__
from tests.harness import ROOT

pytestmark = pytest.mark.slow

BUILT_FROM = ("griot", "app", "config", "evals", "notifications", "tutor", "voice_tools", ".editable")
PROJECTS_TEST = """
import asyncio, importlib.util
import app.db, config.settings, griot
from griot.testing import OfflineCall
from griot.tutor.arithmetic import check_answer

assert config.settings.OURS and griot.tool
assert not any(map(importlib.util.find_spec, ["notifications", "evals", "tutor", "voice_tools"]))
assert check_answer("8", "3 + 5", None, ["en"]).status == "correct"
assert asyncio.run(OfflineCall.of("voice").use("book_visit", day="2027-01-04")).status == "refused"
assert asyncio.run(OfflineCall.of("deblo").use("report_bug", description="x")).status == "reported"
"""


def run(*command, cwd=None):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def checkout(tmp_path):
    """Without its links: each is a file that holds its target, as in a zip or with `core.symlinks=false`."""
    checkout = tmp_path / "checkout"
    for name in BUILT_FROM:
        shutil.copytree(
            ROOT / name, checkout / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for link in filter(Path.is_symlink, list((checkout / "griot").iterdir())):
        target = link.readlink()
        link.unlink()
        link.write_text(str(target))
    for name in ("pyproject.toml", "README.md", "Procfile"):
        shutil.copy(ROOT / name, checkout)
    return checkout


@pytest.fixture
def python(tmp_path):
    """A Python with Griot's dependencies, and not Griot."""
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    [packages] = (tmp_path / "venv").glob("lib/*/site-packages")
    dependencies = tmp_path / "dependencies"
    dependencies.mkdir()
    for each in os.scandir(sysconfig.get_path("purelib")):
        if not each.name.startswith(("griot", "_griot")):
            (dependencies / each.name).symlink_to(each.path)
    (packages / "dependencies.pth").write_text(f"{dependencies}\n")
    return tmp_path / "venv/bin/python"


def built(checkout, target):
    run(sys.executable, "-m", "hatchling", "build", "--target", target, cwd=checkout)
    [file] = (checkout / "dist").iterdir()
    return file


def source(kind, checkout):
    if kind == "git":
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        for command in (["init"], ["add", "."], [*identity, "commit", "-m", "."]):
            run("git", *command, cwd=checkout)
        return [f"git+file://{checkout}"]
    if kind == "zip":
        return [shutil.make_archive(checkout, "zip", checkout.parent, checkout.name)]
    return ["--editable", checkout] if kind == "editable" else [built(checkout, kind)]


def assert_the_procfile_runs(python, folder):
    for line in (ROOT / "Procfile").read_text().splitlines():
        _, program, *arguments = line.split()
        assert program == "python" and "Usage" in run(python, *arguments, "--help", cwd=folder)


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git", "zip", "editable"])
def test_it_installs_beside_a_projects_own_app_and_config(kind, checkout, python, tmp_path):
    if kind == "git" and not shutil.which("git"):
        pytest.skip("needs git")
    run(
        python,
        "-m",
        "pip",
        "install",
        "--no-compile",
        "--no-deps",
        "--no-build-isolation",
        *source(kind, checkout),
    )
    project = shutil.copytree(ROOT / "examples/clinic", tmp_path / "project")
    (project / "config").mkdir()  # With no __init__.py, any installed package of that name would win.
    (project / "config/settings.py").write_text("OURS = True")

    run(python, "-c", PROJECTS_TEST, cwd=project)
    assert run(python.with_name("griot"), "--version", cwd=project) == f"griot {__version__}\n"
    if kind == "wheel":
        assert_the_procfile_runs(python, project)


def test_the_wheel_holds_griot_alone_and_is_the_same_with_links(checkout, tmp_path):
    run(
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        "wheel",
        "--directory",
        tmp_path / "linked",
        cwd=ROOT,
    )
    names, linked = (
        {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
        for wheel in (built(checkout, "wheel"), *(tmp_path / "linked").iterdir())
    )
    assert names == linked and all(name.startswith("griot/") for name in names)
    assert {"griot/py.typed", "griot/app/console/templates/base.html"} <= names


def test_the_procfile_runs_in_a_checkout_that_is_not_installed(checkout, python):
    assert_the_procfile_runs(python, checkout)
