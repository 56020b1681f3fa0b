"""Methods in a user's file: reading them, their local modules, their cached runs and their stored runs."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from harness import InputError, Pretrained
from harness.compute.models import build_network, fresh_model
from harness.filemethod.named import named_method
from harness.nn.rules import check_rules
from harness.registry import find_method
from harness.runs import open_run
from harness.settings import layer, resolve
from harness.source import method_digests

NET = """\
from torch import nn

RECIPE = {"steps": 2, "batch": 2, "size": "64x48", "validations": 0}


class Net(nn.Module):
    def __init__(self, classes, width=4):
        super().__init__()
        self.stem = nn.Conv2d(3, width, 3, 2)
        self.head = nn.Conv2d(width, classes, 1)

    def forward(self, images):
        return self.head(self.stem(images))
"""
WIDENED = NET.replace("(3, width", "(3, WIDTH").replace("(width, c", "(WIDTH, c")


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def settings_of(name, **changes):
    return resolve(named_method(name), [layer(changes, "test")], "test")


def width_of(settings):
    return build_network(settings, 3, False).net.stem.out_channels


def test_the_semantic_starter_is_a_plain_module_in_15_lines(cli):
    assert cli("methods", "new", "reef-net", "--json").json == {"method": "reef-net.py", "suite": "reef-net.yaml"}
    code = Path("reef-net.py").read_text()
    assert len(code.splitlines()) <= 15
    assert "harness" not in code
    assert "class ReefNet(nn.Module)" in code


@pytest.mark.parametrize(
    ("name", "message"),
    [("kept", "kept.yaml exists"), ("fcn", "installed method"), ("torch", "would hide"), ("3d", "cannot name")],
)
def test_new_refuses_a_name_and_writes_nothing(cli, name, message):
    write({"kept.yaml": "mine"})
    done = cli("methods", "new", name)
    assert (done.code, message in done.err) == (2, True)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"kept.yaml": "mine"}


def test_a_file_is_described_without_being_run(cli):
    extra = "DEPTHS = (1, 2)\nPRETRAINED = dict(stem='a/b/c.bin')\nraise SystemExit\n"
    write({"net.py": extra + NET.replace("width=4", "width=4, *, depths=DEPTHS, drop=0, act=nn.ReLU, note=None")})
    settings = settings_of("net.py", drop=0.5, depths=[3])
    assert dict(settings.options) == {"width": 4, "depths": (3,), "drop": 0.5, "note": None}
    assert (settings.method.name, settings.method.task, str(settings.recipe.size)) == ("net", "semantic", "64x48")
    assert settings.options.pretrained_files() == {"stem": Pretrained("a/b", "c.bin")}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class Net", "clas Net", "net.py:6: this is not valid Python"),
        ("classes, width", "n, width", "no class or function has a parameter `classes`"),
        ("width=4", "width", "net.py:6: Net's parameter `width` has no default"),
        ("width=4", "pretrained=True", "Rename it, and list its weights in PRETRAINED"),
        ("width=4", "size='small'", "`size` has a name that harness uses for a setting"),
        ('"steps"', '"stpes"', "net.py:3: unknown recipe setting 'stpes'. Did you mean 'steps'?"),
        ('"batch": 2', '"batch": 0', "net.py:3: batch cannot be 0"),
        ('"batch": 2', '"batch": len("ab")', "net.py:3: RECIPE is read without running the file"),
        ("\nclass", "SMOKE = {'widht': 1}\nclass", "net.py:5: for net, unknown setting 'widht'"),
        ("\nclass", "PRETRAINED = {'stem': 'w.pth'}\nclass", "--set pretrained=FILE"),
        ("\nclass", "def other(classes): ...\nclass", "has the networks other, Net. Name one, as net.py:other"),
        ("\nclass", "#" * (1 << 20) + "\nclass", "1,048,576 bytes each"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_in_the_file_is_named(cli, old, new, message):
    write({"net.py": NET.replace(old, new), "suite.yaml": "dataset: suim\nrows: [{method: net.py}]"})
    done = cli("run", "suite.yaml", "--dry-run")
    assert (done.code, message in done.err) == (2, True), done.err


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        ("RECIPE['lr'] = 1", "RECIPE"),
        ("from config import *", "PRETRAINED"),
        ("SMOKE, other = {'width': 1}, 0", "SMOKE"),
        ("WIDTH *= 2", "width"),
    ],
)
def test_a_value_that_running_the_file_changes_is_refused(cli, lines, name):
    code = NET.replace("\nclass", f"WIDTH = 4\n{lines}\nclass").replace("width=4", "width=WIDTH")
    write({"net.py": code, "config.py": "PRETRAINED = {'stem': 'a/b'}"})
    with pytest.raises(InputError, match=f"{name} is read without running the file"):
        width_of(settings_of("net.py"))


def test_the_engine_fills_in_the_size(cli):
    write({"net.py": NET + "def sized(n_classes, size):\n    return Net(n_classes, size[0])"})
    assert width_of(settings_of("net.py")) == 64


def test_the_ways_to_name_a_file(cli):
    write({"methods/net.py": NET + "\ndef wide(num_classes):\n    return Net(num_classes, 9)\n", "unet.py": NET})
    assert [width_of(settings_of(name)) for name in ("net", "methods/net.py:Net")] == [9, 4]
    assert [named_method(name).name for name in ("methods/net.py:Net", "unet.py")] == ["net.Net", "unet.py"]
    assert named_method("unet") is find_method("unet")
    assert cli("profile", "net", "--classes", "2", "--seconds", "0", "--json").json["params"] == 28 * 9 + 10 * 2
    assert cli("ablate", "unet.py", "--vary", "width=1,2", "--dry-run", "--json").json["jobs"] == 2


def test_two_files_of_one_name_are_other_jobs_and_cannot_share_a_table(cli):
    write({"a/net.py": NET, "b/net.py": NET + "x = 1", "both.yaml": "include: [a.yaml, b.yaml]"})
    write({f"{name}.yaml": f"dataset: suim\nrows: [{{method: {name}/net.py}}]" for name in "ab"})
    assert cli("run", "both.yaml", "--dry-run", "--json").json["jobs"] == 2
    write({"one.yaml": "include: [a.yaml]\nrows: [{label: b, method: b/net.py}]"})
    assert "would both be the method 'net'" in cli("run", "one.yaml", "--dry-run").err


def test_a_file_saved_on_windows_is_the_same_method(cli):
    write({"a/net.py": NET, "b/net.py": ""})
    Path("b/net.py").write_bytes(NET.replace("\n", "\r\n").encode("utf-8-sig"))
    assert method_digests(named_method("a/net.py")) == method_digests(named_method("b/net.py"))
    assert width_of(settings_of("b/net.py")) == 4


@pytest.mark.parametrize("package", [False, True])
@pytest.mark.parametrize(
    ("statement", "module"),
    [
        ("from blocks import WIDTH", "methods/blocks.py"),
        ("from .blocks import WIDTH", "methods/blocks.py"),
        ("from . import blocks; WIDTH = blocks.WIDTH", "methods/blocks.py"),
        ("from methods.blocks import WIDTH; import methods.parts.recipes", "methods/blocks.py"),
        ("from methods import blocks; WIDTH = blocks.WIDTH", "methods/blocks.py"),
        ("import reports.sizes; WIDTH = reports.sizes.WIDTH", "reports/sizes.py"),
        ("import a.b.c as c; WIDTH = c.WIDTH", "a/b/c/__init__.py"),
        ("def late():\n    from ..top import WIDTH\n    return WIDTH\nWIDTH = late()", "top.py"),
        ("from typing import TYPE_CHECKING\nif not TYPE_CHECKING:\n    from blocks import WIDTH", "methods/blocks.py"),
        ("from relay import *", "methods/deep.py"),
    ],
)
def test_local_modules_are_run_as_they_were_read_and_name_the_run(cli, statement, module, package):
    write({"methods/net.py": f"{statement}\n{WIDENED}", module: "WIDTH = 5", "methods/relay.py": "from deep import *"})
    write({"methods/__init__.py": ""} if package else {})
    before = settings_of("methods/net.py")
    write({module: "'''Words.'''\nWIDTH = 5  # More words.", "methods/unused.py": "x = 1"})
    assert method_digests(named_method("methods/net.py")) == method_digests(before.method)
    write({module: "WIDTH = 6"})
    after = settings_of("methods/net.py")
    assert method_digests(after.method) != method_digests(before.method)
    assert (width_of(before), width_of(after)) == (5, 6)


def test_a_package_in_its_working_folder_names_the_run_and_a_library_does_not(cli, monkeypatch):
    write({"net/net.py": f"import lablib.sizes, timm\n{NET}", "lib/lablib/__init__.py": "", "lib/lablib/sizes.py": ""})
    monkeypatch.syspath_prepend("lib")
    names = method_digests(named_method("net/net.py"))
    assert "lablib.sizes" in names
    assert not [name for name in names if name.startswith(("timm", "torch"))]


def test_a_library_in_a_folder_of_any_name_does_not_name_the_run(cli, monkeypatch):
    write({"net/net.py": f"import vendored, inhouse\n{NET}", "lib/vendored/__init__.py": "", "lib/inhouse.py": ""})
    write({"lib/vendored-1.dist-info/RECORD": "vendored/__init__.py,,\n"})
    monkeypatch.syspath_prepend(Path("lib").absolute())
    assert {"vendored", "inhouse"} & {*method_digests(named_method("net/net.py"))} == {"inhouse"}


@pytest.mark.parametrize("statement", ["from hidden import WIDTH", "from hidden_folder.sizes import WIDTH"])
def test_a_module_that_only_a_change_to_the_path_finds_is_refused(cli, monkeypatch, statement):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write(
        {"net.py": f"import sys\nsys.path.append('lib')\nimport numpy\n{statement}\n{WIDENED}", "lib/numpy/a.txt": ""}
    )
    write({"lib/hidden.py": "WIDTH = 5", "lib/hidden_folder/sizes.py": "WIDTH = 5"})
    for _ in range(2):
        with pytest.raises(InputError, match=r"'hidden\w*' is found only by a change to sys\.path"):
            width_of(settings_of("net.py"))
    sys.path.append(str(Path("lib").absolute()))
    assert statement.split()[1] in method_digests(named_method("net.py"))
    assert width_of(settings_of("net.py")) == 5


def test_settings_reach_another_process_with_their_code(cli):
    write({"own/net.py": f"from sizes import WIDTH\n{WIDENED}", "own/sizes.py": "WIDTH = 5"})
    settings = settings_of("own/net.py", width=7)
    Path("job").write_bytes(pickle.dumps(settings))
    shutil.rmtree("own")
    assert pickle.loads(Path("job").read_bytes()) == settings
    code = (
        "import pickle, sys; options = pickle.load(open('job', 'rb')).options\n"
        "print(options.width, options.__file__.sources.files['sizes.py'], 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "7 b'WIDTH = 5' False\n"
    assert width_of(pickle.loads(Path("job").read_bytes())) == 5


def test_draws_at_import_leave_a_seeds_weights_alone(cli):
    write({"net.py": f"import torch\nNOISE = torch.rand(9)\n{NET}"})
    first, second = (build_network(settings_of("net.py"), 3, False).net.stem.weight for _ in range(2))
    assert torch.equal(first, second)


def test_pretrained_weights_fill_the_named_submodule(cli):
    write({"net.py": f"PRETRAINED = {{'stem': 'a/b'}}\n{NET}"})
    state = {"weight": torch.ones(4, 3, 3, 3), "bias": torch.ones(4), "fc.weight": torch.ones(1)}
    save_file(state, "whole.safetensors")
    save_file({"weight": state["weight"]}, "part.safetensors")
    model = fresh_model(settings_of("net.py"), "ab", {"stem": Path("whole.safetensors")})
    assert torch.equal(model.network.net.stem.weight, state["weight"])
    with pytest.raises(InputError, match="1 missing: bias"):
        fresh_model(settings_of("net.py"), "ab", {"stem": Path("part.safetensors")})


def test_an_edit_trains_the_row_again_and_a_cached_run_needs_no_torch(toy, scenes):
    write({"net.py": NET, "other.py": NET.replace("3, 2)", "5, 2)")})
    rows = "[{method: net.py}, {method: other.py}]"
    first = toy(rows=rows).rows
    assert first[0]["measured"]["params"] < first[1]["measured"]["params"]
    code = (
        "import sys, harness.engine.costs as costs; costs.TIMING_SECONDS = 0.01; from harness.cli import main\n"
        "try: main(sys.argv[1:])\nfinally: print('torch' in sys.modules)"
    )
    command = [sys.executable, "-c", code, "run", "suite.yaml", "--data", f"own={scenes}", "--device", "cpu"]
    out = subprocess.check_output(command, text=True)
    assert ("2 cached" in out, out.endswith("False\n")) == (True, True)
    write({"net.py": NET.replace("self.stem(images)", "self.stem(images).relu()")})
    assert "code (net.py) changed" in toy("--dry-run", rows=rows).rows[0]["message"]
    assert [row["status"] for row in toy(rows=rows).rows] == ["done", "cached"]


@pytest.fixture
def moved(toy):
    """A run whose code leaves a mark when it runs, after it has been moved and its sources have gone."""
    marking = "from pathlib import Path\nif Path('armed').exists(): Path('ran').touch()\n"
    write({"methods/net.py": f"{marking}from tools.sizes import WIDTH\n{WIDENED}", "tools/sizes.py": "WIDTH = 5"})
    run = Path(shutil.move(toy(rows="[{method: methods/net.py}]").rows[0]["run"], "moved"))
    Path("elsewhere").mkdir()
    for name in ("methods", "tools"):
        shutil.move(name, Path("elsewhere", name))
    write({"armed": ""})
    return run


def test_opening_a_run_runs_no_code_until_its_file_is_named(moved, cli, scenes):
    settings = open_run(moved).settings
    assert (settings.method.name, settings.options.width, settings.recipe.steps) == ("net", 4, 2)
    done = cli("predict", moved, scenes / "val/images")
    assert (done.code, "--method moved/method/methods/net.py" in done.err) == (2, True)
    assert not Path("ran").exists()
    assert cli("predict", moved, scenes / "val/images", "--method", moved / "method/methods/net.py").code == 0
    assert Path("ran").exists()


def test_a_moved_run_is_reported_and_submitted_without_its_code_running(moved, cli, scenes):
    assert cli("submit", moved, "--data", f"own={scenes}").code == 0
    moved.rename("runs/moved")
    write({"elsewhere/suite.yaml": "dataset: own\nrows: [{method: methods/net.py}]"})
    [row] = cli("report", "elsewhere/suite.yaml", "--data", f"own={scenes}", "--json").rows
    assert (row["status"], row["run"]) == ("cached", "runs/moved")
    assert not Path("ran").exists()


@pytest.mark.long
def test_a_moved_run_is_exported_once_its_file_is_named(moved, cli):
    assert cli("export", moved).code == 2
    assert not Path("ran").exists()
    assert cli("export", moved, "--method", moved / "method/methods/net.py").code == 0
    assert (moved / "model.onnx").is_file()


def test_a_named_file_must_hold_the_code_of_the_run(moved, monkeypatch):
    moved = moved.resolve()
    monkeypatch.chdir("elsewhere")
    Path("methods/net.py").rename("methods/renamed.py")
    network = build_network(open_run(moved, "methods/renamed.py").settings, len(open_run(moved).classes), False)
    network.load_state_dict(load_file(moved / "weights.safetensors"))
    write({"tools/sizes.py": "WIDTH = 5\nOTHER = 1"})
    with pytest.raises(InputError, match=r"other code than is in tools/sizes\.py"):
        _ = open_run(moved, "methods/renamed.py").settings


def test_a_name_in_a_run_is_never_taken_for_a_file(moved):
    record = json.loads((moved / "run.json").read_text())
    del record["method_file"]
    record["identity"]["method"] = "moved/method/methods/net.py"
    (moved / "run.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match="unknown method"):
        _ = open_run(moved).settings


@pytest.mark.parametrize("entry", ["../../net.py", "/net.py"])
def test_a_run_cannot_pass_another_file_off_as_its_copy(moved, entry):
    record = json.loads((moved / "run.json").read_text())
    record["method_file"]["entry"] = entry
    (moved / "run.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match="is damaged"):
        _ = open_run(moved).settings


def test_a_rule_that_matches_nothing_stops_the_job(toy):
    done = toy("--set", "param_rules=[{match: haed, lr: 10}]")
    assert done.code != 0
    assert "'haed' matches no parameter of toy. Their names start with stem.weight" in done.out + done.err


def test_a_methods_own_rule_may_miss_a_part_that_an_option_leaves_out(cli):
    write({"net.py": NET.replace('"batch"', '"param_rules": [{"match": "extra"}], "batch"')})
    network = build_network(settings_of("net.py"), 3, False)
    check_rules(network, settings_of("net.py", width=2))
    with pytest.raises(InputError, match="'extra' matches no parameter"):
        check_rules(network, settings_of("net.py"))


def test_an_annotation_may_name_what_only_a_type_checker_imports(cli):
    imports = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from numbers import Integral\n"
    write({"net.py": imports + NET.replace("classes, width", "classes: Integral, width")})
    done = cli("profile", "net.py", "--json")
    assert done.code == 0, done.err
