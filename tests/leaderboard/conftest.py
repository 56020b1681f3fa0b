import shutil

import pytest

from tests.browser import chromium, visit  # noqa: F401
from tests.leaderboard.entries import write_predictions


@pytest.fixture(scope="session")
def reef(tmp_path_factory):
    """Generated scenes without their mark, which stand in for a real dataset."""
    from harness.data.generate import write_scenes
    from harness.data.model import GENERATED_MARK
    from harness.recipe import Size

    folder = tmp_path_factory.mktemp("data") / "reef"
    write_scenes(folder, {"train": 3, "test": 12}, seed=5, size=Size(96, 64))
    (folder / GENERATED_MARK).unlink()
    return folder


@pytest.fixture
def submit(cli, reef, tmp_path):
    """Submits the truth, moved sideways by some pixels, and gives the entry's folder."""

    def run(name="Net", *flags, shift=3, task="semantic", data=reef, dataset="reef", code=0):
        shutil.rmtree(tmp_path / "made", ignore_errors=True)
        predictions = write_predictions(data, task, shift, tmp_path / "made")
        given = ["--predictions", predictions, "--dataset", dataset, "--data", f"{dataset}={data}", "--name", name]
        done = cli("submit", *given, "--json", *flags)
        assert done.code == code, done.err
        return done if code else tmp_path / done.json["entries"][0]["entry"]

    return run
