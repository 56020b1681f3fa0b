"""Help while typing: the JSON schema of suites, and shell completion."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.request import url2pathname

import pytest
from jsonschema import Draft202012Validator

from harness.suite.document import parse, read
from harness.suite.load import PACKAGED
from tests.harness.test_suites import SUITE

SCHEMA = json.loads((PACKAGED / "schema.json").read_text())


def faults(data):
    return [error.message for error in Draft202012Validator(SCHEMA).iter_errors(data)]


def test_the_packaged_schema_is_current(cli):
    assert cli("schema").json == SCHEMA, "run: harness schema > suites/schema.json"
    Draft202012Validator.check_schema(SCHEMA)


def test_every_packaged_suite_is_valid():
    found = {str(path): faults(read(path).data) for path in PACKAGED.rglob("*.yaml")}
    assert len(found) > 20
    assert {path: each for path, each in found.items() if each} == {}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("title", "titel"),
        ("edge", "egde"),
        ("sobel", "sobol"),
        ("6e-5", "-1"),
        ("edge: sobel", "size: big"),
        ("edge: sobel", "backbone: resnet50"),
        ("method", "note"),
        ("title: Mine", "metrics: [miou]"),
        ("title: Mine", "presets: {fast: {}}"),
    ],
)
def test_it_refuses_a_mistake(old, new):
    assert not faults(parse(SUITE, "suite").data)
    assert faults(parse(SUITE.replace(old, new), "suite").data)


def test_a_generated_suite_points_to_it_and_is_valid_with_any_option(cli):
    cli("methods", "new", "reefnet")
    first, rest = Path("reefnet.yaml").read_text().split("\n", 1)
    path = url2pathname(first.removeprefix("# yaml-language-server: $schema=file://"))
    assert json.loads(Path(path).read_text()) == SCHEMA
    assert not faults(parse(f"{rest}    set: {{depth: 3, size: 320x240}}\n", "suite").data)


def test_bash_completes_commands_flags_and_values(tmp_path):
    (tmp_path / "harness").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m harness "$@"\n')
    (tmp_path / "harness").chmod(0o755)
    lines = ["methods ch", "run suite.yaml --pre", "methods new x --task in"]
    script = 'eval "$(harness --show-completion)"\n' + "".join(
        f"COMP_WORDS=(harness {line}); COMP_CWORD={len(line.split())}\n"
        '_harness_completion harness; echo "${COMPREPLY[@]}"\n'
        for line in lines
    )
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["check", "--preset", "instance"], done.stderr
