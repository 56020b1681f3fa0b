from pathlib import Path

import pytest

from harness import Method, Options, Pretrained, Recipe, registry


class ToyOptions(Options):
    width: int = 8
    noisy: bool = True
    broken: bool = False
    starts_from: str | None = None

    def pretrained_files(self):
        return {"stem": Pretrained(url=self.starts_from)} if self.starts_from else {}


TOY = Method(
    "toy",
    "semantic",
    "A test",
    "tests.harness.toy:Toy",
    Recipe(steps=8, batch=4, lr=0.02, size="64x48", scale=(0.8, 1.4), photometric=True, validations=2),
    ToyOptions(),
    smoke={"width": 2},
)


@pytest.fixture
def offered(monkeypatch):
    """The registry with `toy` in it, on a machine without a GPU, with short profiles."""
    everything = {**registry._offered(), "toy": TOY}
    monkeypatch.setattr(registry, "_offered", lambda: everything)
    monkeypatch.setattr("harness.hardware._gpu_names", list)
    monkeypatch.setattr("harness.engine.costs.TIMING_SECONDS", 0.01)
    return everything


@pytest.fixture
def toy(cli, offered, scenes):
    """Runs a suite of the given rows on the small generated dataset."""

    def run(*flags, rows="[{method: toy}]", data=scenes, more=""):
        Path("suite.yaml").write_text(f"dataset: own\nrows: {rows}\n{more}")
        return cli("run", "suite.yaml", "--data", f"own={data}", "--json", *flags)

    return run
