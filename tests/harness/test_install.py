"""An installed harness works in any folder, also one that has its own `methods`, `reports` and `suites`."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from harness.packages import HOME
from tests.harness.test_file_methods import WIDENED, write


def crowd(packages):
    """Fill the working folder with a user's own folders of our names."""
    for name in ("methods", "reports", "suites"):
        write({f"{name}/notes.txt": "", **({f"{name}/__init__.py": "THEIRS = True"} if packages else {})})
    write({"methods/net.py": f"from methods.sizes import WIDTH\n{WIDENED}", "methods/sizes.py": "WIDTH = 5"})
    write({"suites/mine.yaml": "include: [suites/demo.yaml]\nrows: [{method: ../methods/net.py}]"})


def call(*command, **options):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)


@pytest.mark.parametrize("packages", [False, True])
def test_the_command_plans_beside_folders_of_our_names(cli, packages):
    crowd(packages)
    done = call(sys.executable, "-m", "harness", "run", "suites/mine.yaml", "--dry-run")
    assert "3 distinct jobs" in done.stdout, done.stderr


@pytest.mark.parametrize("packages", [False, True])
def test_a_script_works_beside_plain_folders_and_is_told_of_packages(cli, packages):
    crowd(packages)
    write({"script.py": "import harness\nprint(len(harness.run('suites/mine.yaml', dry_run=True)))"})
    done = call(sys.executable, "script.py")
    if packages:
        assert "methods/__init__.py hides harness's own package 'methods'" in done.stderr.splitlines()[-1]
    else:
        assert done.stdout == "3\n", done.stderr


@pytest.mark.long
@pytest.mark.parametrize(("origin", "preset"), [("wheel", "smoke"), ("git", "smoke"), ("wheel", "paper")])
def test_the_demo_runs_from_a_clean_install(origin, preset, tmp_path, monkeypatch):
    """The new environment borrows the libraries of this one. It reads none of its .pth files, so not this checkout."""
    source, home = tmp_path / "source", tmp_path / "environment"
    for name in call("git", "ls-files", "-co", "--exclude-standard", cwd=HOME, check=True).stdout.splitlines():
        if (HOME / name).is_file() and not name.startswith("tests/"):
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(HOME / name, source / name)
    venv.create(home, symlinks=True)
    python, libraries = home / "bin/python", tmp_path / "libraries"
    libraries.mkdir()
    for each in Path(sysconfig.get_path("purelib")).iterdir():
        if "harness" not in each.name and each.name not in ("methods", "reports", "suites"):
            (libraries / each.name).symlink_to(each)
    (next(home.glob("lib/*/site-packages")) / "libraries.pth").write_text(str(libraries))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)
    assert call(python, "-c", "import harness").returncode

    if origin == "wheel":
        call(python, "-m", "build", "--wheel", "--no-isolation", source, check=True)
        [target] = source.glob("dist/*.whl")
    else:
        author = "-c", "user.name=test", "-c", "user.email=test@example.com"
        for command in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
            call("git", *command, cwd=source, check=True)
        target = f"git+{source.as_uri()}"
    done = call(python, "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", target)
    assert done.returncode == 0, done.stderr
    shutil.rmtree(source)

    harness, smoke = home / "bin/harness", ("--preset", "smoke")
    for folder, command in (("empty", [harness]), ("crowded", [python, "-m", "harness"])):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        if folder == "crowded":
            crowd(packages=True)
        done = call(*command, "run", "suites/demo.yaml", *(smoke if folder == "crowded" else ("--preset", preset)))
        assert (done.returncode, "2 distinct jobs: 2 done" in done.stdout) == (0, True), done.stderr
    done = call(harness, "run", "suites/mine.yaml", *smoke)
    assert all(each in done.stdout for each in ("3 distinct jobs", "2 cached", "1 done")), done.stderr
    assert list(home.glob("lib/*/site-packages/suites/schema.json"))
