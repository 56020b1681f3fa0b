import io
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import torch
from PIL import Image

from harness import Recipe
from harness.compute.features import recorded_features
from harness.data.model import Sample
from harness.engine.previews import FEATURES, about
from tests.reports.pages import album, parse


class Watched(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.once, self.twice = torch.nn.Identity(), torch.nn.Identity()

    def feature_maps(self):
        return {"once": self.once, "twice": self.twice}

    def forward(self, x):
        return self.twice(self.twice(self.once(x)))


def test_a_heat_map_is_brightest_where_its_own_image_stands_out_and_has_no_padding(tmp_path):
    Image.new("RGB", (64, 32)).save(tmp_path / "wide.png")
    network, features = Watched(), torch.zeros(2, 3, 8, 8)
    features[0, :, 1, 2] = features[1, :, 3, 6] = 1
    features[:, :, 4:] = 50
    recipe = Recipe(steps=1, size="64x64", resize="fit", pad=64)
    with recorded_features(network, recipe, [Sample("wide", tmp_path / "wide.png")] * 2, tmp_path):
        network(features)
    assert about(tmp_path / FEATURES)["maps"] == ["once"]
    with ZipFile(tmp_path / FEATURES) as entries:
        maps = [np.asarray(Image.open(io.BytesIO(entries.read(f"{index}-0.png"))).convert("L")) for index in (0, 1)]
    assert [(each.shape, divmod(each.argmax(), 8)) for each in maps] == [((4, 8), (1, 2)), ((4, 8), (3, 6))]
    assert not network.once._forward_hooks


@pytest.mark.long
def test_usis_sam_shows_its_maps_and_report_repeats_run(cli):
    Path("suite.yaml").write_text("dataset: generated\nrows: [{method: usis-sam, set: {steps: 1}}]")
    flags = "suite.yaml", "--preset", "smoke", "--set", "steps=1", "--json"
    run = cli("run", *flags)
    assert run.code == 0, run.err
    (gallery,) = album(parse(Path(run.json["report"]).read_text()))["galleries"]
    maps = [dict(scene["features"][0]) for scene in gallery["scenes"]]
    assert [list(each) for each in maps] == [["before SFPG", "after SFPG"]] * 4
    assert len({place for each in maps for place in each.values()}) == 8
    (again,) = cli("report", *flags).rows
    assert again == {key: run.rows[0][key] for key in again} | {"status": "cached"}
