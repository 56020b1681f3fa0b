"""Real configs train through the adapters, and score as with the frameworks' own evaluators."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle
from safetensors.numpy import load_file

from tests.manual import follow

SEGFORMER = {"config": "segformer_mit-b0_8xb2-160k_ade20k-512x512", "lr": 5e-4, "steps": 30, "size": "96x64"}
MASK_RCNN = {
    **{"config": "mask-rcnn_r50_fpn_1x_coco", "optimizer": "adamw", "lr": 3e-3, "steps": 90, "size": "96x64"},
    "overrides": {
        "model.backbone": {"depth": 18, "base_channels": 8},
        "model.neck": {"in_channels": [8, 16, 32, 64], "out_channels": 16},
        "model.rpn_head": {"in_channels": 16, "feat_channels": 16, "anchor_generator.scales": [3]},
        "model.roi_head.bbox_roi_extractor.out_channels": 16,
        "model.roi_head.mask_roi_extractor.out_channels": 16,
        "model.roi_head.bbox_head": {"in_channels": 16, "fc_out_channels": 64},
        "model.roi_head.mask_head": {"in_channels": 16, "conv_out_channels": 16, "num_convs": 1},
        "model.train_cfg": {"rcnn.sampler.num": 32, "rpn_proposal": {"nms_pre": 100, "max_per_img": 40}},
        "model.test_cfg.rpn": {"nms_pre": 100, "max_per_img": 40},
    },
}
BRIEFLY = {"pretrained": False, "batch": 2, "validations": 2}
pytestmark = pytest.mark.usefixtures("environment")


def their_scores(openmmlab, done, data):
    run = Path(done["run"])
    np.savez("weights.npz", **load_file(run / "weights.safetensors"))
    arguments = run / "config.py", "weights.npz", data, done["predictions"], Path("backwards.pth").absolute()
    return json.loads(openmmlab("openmmlab_evaluate.py", *arguments).splitlines()[-1])


def masks(folder):
    return np.stack([np.asarray(Image.open(path)) for path in sorted(Path(folder).glob("*.png"))])


def test_segformer_of_mmseg(row, cli, openmmlab, seen_scenes, monkeypatch):
    done = row("mmseg", {**SEGFORMER, **BRIEFLY})
    assert done["status"] == "done", done["message"]
    assert len(np.unique(masks(done["predictions"]))) >= 3
    assert done["measured"]["mIoU"] > 25
    for scores in their_scores(openmmlab, done, seen_scenes):
        assert scores["mIoU"] == pytest.approx(done["measured"]["mIoU"], abs=0.006)
    history = json.loads(Path(done["run"], "training.json").read_text())
    assert {name: [step for step, _ in curve] for name, curve in history["scores"].items()} == {"validation": [15, 30]}
    assert history["versions"]["mmseg"] == "1.2.2"

    theirs = json.loads(Path(done["run"], "profile.json").read_text())
    ours = cli("profile", "segformer", "--size", "96x64", "--classes", theirs["classes"], "--seconds", 0, "--json").json
    assert theirs["gflops"] == ours["gflops"]
    assert theirs["params"] == ours["params"] + 4 * 256  # Its four projections have BatchNorm in place of a bias.
    attention = 2 * 2 * 6 * (384 * 32 + 96 * 64 + 24 * 160 + 6 * 256)  # Blocks, products, keys, and tokens by width.
    assert theirs["gflops_full"] - theirs["gflops"] == pytest.approx(attention / 1e9)

    imported = row("mmseg", {**SEGFORMER, **BRIEFLY, "weights": "backwards.pth"})
    assert imported["status"] == "done", imported["message"]
    assert (masks(imported["predictions"]) == masks(done["predictions"])).all()

    served = cli("predict", imported["run"], seen_scenes / "test/images", "--out", "new", "--device", "cpu")
    assert served.code == 0, served.err
    assert (masks("new/masks") == masks(done["predictions"])).all()

    monkeypatch.setattr("harness.adapters.process.Worker", None)
    again = row("mmseg", {**SEGFORMER, **BRIEFLY})
    assert (again["status"], again["measured"]) == ("cached", done["measured"])
    assert "other settings (lr" in row("mmseg", {**SEGFORMER, **BRIEFLY, "lr": 1e-4}, "--dry-run")["message"]


def objects(found):
    areas = ((each["category_id"], int(rle.area(each["segmentation"]))) for each in found)
    return sorted(each for each in areas if each[1])


def test_mask_rcnn_of_mmdet(row, cli, openmmlab, seen_scenes):
    done = row("mmdet", {**MASK_RCNN, **BRIEFLY, "validations": 0})
    assert done["status"] == "done", done["message"]
    assert len(json.loads(Path(done["predictions"]).read_text())) >= 10
    assert done["measured"]["AP50"] > 10
    for scores in their_scores(openmmlab, done, seen_scenes):
        assert scores == pytest.approx({name: done["measured"][name] for name in ("mAP", "AP50", "AP75")}, abs=1e-6)

    served = cli("predict", done["run"], seen_scenes / "test/images", "--threshold", "0", "--device", "cpu")
    assert served.code == 0, served.err
    new = json.loads(Path("predictions/coco.json").read_text())["annotations"]
    assert objects(new) == objects(json.loads(Path(done["predictions"]).read_text()))


@pytest.mark.long
@pytest.mark.parametrize(
    ("method", "config"),
    [
        ("mmseg", "fcn_r18-d8_4xb2-80k_cityscapes-512x1024"),
        ("mmseg", "mask2former_r50_8xb2-160k_ade20k-512x512"),
        ("mmseg", "pidnet-s_2xb6-120k_1024x1024-cityscapes"),
        ("mmseg", "segmenter_vit-t_mask_8xb1-160k_ade20k-512x512"),
        ("mmdet", "cascade-mask-rcnn_r50_fpn_1x_coco"),
        ("mmdet", "mask2former_r50_8xb2-lsj-50e_coco"),
        ("mmdet", "queryinst_r50_fpn_1x_coco"),
        ("mmdet", "rtmdet-ins_tiny_8xb32-300e_coco"),
        ("mmdet", "solov2-light_r18_fpn_ms-3x_coco"),
    ],
)
def test_other_families_run_unchanged(row, method, config):
    done = row(method, {"config": config}, "--preset", "smoke", "--set", "steps=2")
    assert done["status"] == "done", done["message"]
    assert done["measured"]["params"] > 1e6


@pytest.mark.long
def test_the_page_can_be_followed(cli):
    done = follow("openmmlab.md", cli)
    assert "2 done" in done["harness run openmmlab.yaml --preset smoke"].out
