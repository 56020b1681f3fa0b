"""The hot paths of the leaderboard and the gate. CI runs it on machines of any speed, so it asserts no time."""

from pathlib import Path

import pytest

from harness.data.find import open_dataset
from harness.data.generate import write_scenes
from harness.leaderboard.folder import PREDICTIONS
from harness.leaderboard.submit import rescore
from harness.recipe import Size
from tests.browser import chromium, visit  # noqa: F401
from tests.leaderboard.entries import multiply, write_predictions

pytestmark = pytest.mark.benchmark


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "scenes"
    write_scenes(folder, {"train": 1, "test": 40}, seed=0, size=Size(320, 240))
    return folder


def submitted(cli, data, task):
    given = ["--predictions", write_predictions(data, task, 4, Path("made")), "--dataset", "own", "--name", "Net"]
    return Path(cli("submit", *given, "--data", f"own={data}", "--json").json["entries"][0]["entry"])


@pytest.mark.parametrize("task", ["semantic", "instance"])
def test_rescoring_an_entry(benchmark, cli, data, task):
    arguments = submitted(cli, data, task) / PREDICTIONS, open_dataset(path=data, task=task)
    assert benchmark.pedantic(rescore, arguments, rounds=3)["estimate"]["seeds"][0] > 10


@pytest.mark.parametrize("entries", [100, 1000])
def test_building_the_site(benchmark, cli, data, entries):
    multiply(submitted(cli, data, "semantic"), entries - 1)
    assert benchmark.pedantic(cli, ("site", "--json")).json["entries"] == entries


def test_sorting_and_filtering_a_thousand_rows(benchmark, cli, data, visit):  # noqa: F811
    multiply(submitted(cli, data, "semantic"), 999)
    cli("site")
    page = visit(next(Path("site/boards").glob("generated-*")), root=Path("site"))
    script = """text => {
        document.querySelector("[data-key=gflops] button").click();
        Object.assign(document.getElementById("q"), { value: text }).dispatchEvent(new Event("input"));
        return new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    }"""
    benchmark.pedantic(lambda: [page.evaluate(script, text) for text in ("net 1", "")], rounds=3)
    assert page.inner_text("#count") == "1000 rows"
