"""What every registered method must do. A new method is enrolled by being registered."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from harness.compute.models import build_network
from harness.nn.rules import check_rules
from harness.registry import methods
from harness.settings import preset_layers, resolve
from harness.source import source_digests

NAMES = sorted(name for name, method in methods().items() if not method.adapter)
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", NAMES)
def test_passes_the_check_that_users_methods_get(name, device, cli):
    done = cli("methods", "check", name, "--device", device, "--json")
    assert [each for each in done.json["checks"] if each["status"] != "passed"] == []
    assert done.code == 0


@pytest.mark.parametrize("name", NAMES)
def test_description_is_complete_and_outside_the_hashed_code(name):
    method = methods()[name]
    assert (Path(__file__).parent / "learning" / f"{name}.yaml").is_file()
    module = method.build.partition(":")[0]
    assert module in source_digests(module)
    assert module.rpartition(".")[0] not in source_digests(module)


@pytest.mark.parametrize("preset", ["paper", "quick"])
@pytest.mark.parametrize("name", NAMES)
def test_every_rule_of_its_recipes_matches_a_parameter(name, preset):
    method = methods()[name]
    settings = resolve(method, preset_layers(method, preset), name)
    if settings.recipe.param_rules:
        with torch.device("meta"):
            network = build_network(settings, 3, True)
        check_rules(network, replace(settings, method=replace(method, options=settings.options)))


def test_descriptions_import_no_torch():
    code = "import sys; from harness.registry import methods; methods(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
