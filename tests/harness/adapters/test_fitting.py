"""Changing a config for a job, against hand arithmetic."""

import pytest

from harness.adapters.mmworker import config as configs
from harness.adapters.mmworker import describe, fit, schedule
from harness.adapters.mmworker.link import RefusalError


def loader(*steps):
    return {"batch_size": 2, "dataset": {"type": "RepeatDataset", "times": 3, "dataset": {"pipeline": list(steps)}}}


def pipeline(config, name):
    return configs.innermost(config[f"{name}_dataloader"])["pipeline"]


def test_size_keeps_the_proportions_of_training_and_test():
    config = {
        "model": {
            "data_preprocessor": {"size": (512, 512)},
            "test_cfg": {"crop_size": (512, 512), "stride": (340, 340)},
        },
        "train_dataloader": loader(
            {"type": "RandomResize", "scale": (2048, 512), "ratio_range": (0.5, 2.0)},
            {"type": "RandomChoiceResize", "scales": [256, 1024], "max_size": 2048},
            {"type": "RandomCrop", "crop_size": (512, 512)},
        ),
        "test_dataloader": loader({"type": "Resize", "scale": (2048, 512), "keep_ratio": True}),
    }
    fit._set_size(config, [320, 256])
    resize, choice, crop = pipeline(config, "train")
    assert (sorted(resize["scale"]), resize["ratio_range"]) == ([256, 320], (0.5, 2.0))
    assert (choice["scales"], choice["max_size"]) == ([128, 512], 320)
    assert crop["crop_size"] == config["model"]["data_preprocessor"]["size"] == (256, 256)
    assert config["model"]["test_cfg"] == {"crop_size": (256, 256), "stride": (170, 170)}
    assert pipeline(config, "test")[0]["scale"] == (320, 256)


def test_only_heads_that_count_classes_get_the_datasets():
    model = {
        "backbone": {"num_classes": 1000},
        "decode_head": {"num_classes": 19, "loss_cls": {"class_weight": [1.0] * 19 + [0.1]}},
        "auxiliary_head": [{"type": "STDCHead", "num_classes": 2}, {"loss": {"class_weight": list(range(19))}}],
    }
    fit._set_classes(model, 3)
    assert model == {
        "backbone": {"num_classes": 1000},
        "decode_head": {"num_classes": 3, "loss_cls": {"class_weight": [1.0, 1.0, 1.0, 0.1]}},
        "auxiliary_head": [{"type": "STDCHead", "num_classes": 2}, {"loss": {"class_weight": None}}],
    }


@pytest.mark.parametrize(
    ("name", "norm", "base", "expected"),
    [
        ("a_8xb2", "SyncBN", None, (16, 16)),
        ("a_1x", "BN", 16, (16, 2)),
        ("a_4xb2", "BN", 16, (8, 2)),
        ("a", "BN", None, (2, 2)),
    ],
)
def test_the_batch_is_that_of_all_the_authors_gpus(name, norm, base, expected, tmp_path):
    config = {"model": {"norm_cfg": {"type": norm}}, "train_dataloader": loader(), "optim_wrapper": {}}
    config["auto_scale_lr"] = {"base_batch_size": base}
    assert describe._batches(config, [tmp_path / "mine.py", tmp_path / f"{name}.py"]) == expected


def spans(loop, schedulers, recipe, total):
    config = {"train_cfg": loop, "param_scheduler": [dict(each) for each in schedulers]}
    schedule.set_schedule(config, recipe, total)
    return [(each["type"], each["begin"], each["end"]) for each in config["param_scheduler"]]


def test_schedules_are_stretched_over_the_steps():
    warm = {"type": "LinearLR", "start_factor": 1e-6, "by_epoch": False, "begin": 0, "end": 1500}
    by_step = {"max_iters": 160000}, [warm, {"type": "PolyLR", "by_epoch": False, "begin": 1500, "end": 160000}]
    assert spans(*by_step, {}, 160000) == [("LinearLR", 0, 1500), ("PolyLR", 1500, 160000)]
    assert spans(*by_step, {"steps": 16000}, 16000) == [("LinearLR", 0, 150), ("PolyLR", 150, 16000)]
    assert spans(*by_step, {"steps": 400, "warmup": 40}, 400) == [("LinearLR", 0, 41), ("PolyLR", 41, 400)]
    assert spans(*by_step, {"steps": 8}, 8) == spans(*by_step, {"warmup": 0}, 8) == [("PolyLR", 0, 8)]

    drop = {"type": "MultiStepLR", "begin": 0, "end": 12, "milestones": [8, 11]}
    cosine = {"type": "CosineAnnealingLR", "begin": 6, "end": 12, "by_epoch": True, "convert_to_iter_based": True}
    assert spans({"max_epochs": 12}, [warm, drop, cosine], {"steps": 400}, 400) == [
        ("LinearLR", 0, 101),
        ("MultiStepLR", 0, 12),
        ("CosineAnnealingLR", 200, 400),
    ]


def test_a_new_rate_moves_the_floor_of_the_schedule_with_it():
    wrapper = {
        "type": "AmpOptimWrapper",
        "loss_scale": "dynamic",
        "optimizer": {"type": "SGD", "lr": 0.01, "momentum": 0.9},
    }
    config = {"optim_wrapper": wrapper, "param_scheduler": [{"type": "PolyLR", "eta_min": 1e-4}]}
    schedule.set_optimiser(config, {"optimizer": "adamw", "lr": 1e-4, "clip": 1.0}, 8, 4, mixed=False)
    assert config["param_scheduler"][0]["eta_min"] == pytest.approx(1e-6)
    assert config["optim_wrapper"] == {
        **{"type": "OptimWrapper", "accumulative_counts": 4, "clip_grad": {"max_norm": 1.0}},
        "optimizer": {"type": "AdamW", "lr": 1e-4},
    }


def test_an_override_takes_effect_or_is_refused():
    config = {"model": {"backbone": {"depth": 50}}, "crop_size": (1, 1), "train_dataloader": loader({"scale": (2, 2)})}
    configs._override(config, "model", {"backbone": {"depth": 18}, "neck": {"type": "FPN"}})
    configs._override(config, "train_dataloader.dataset.dataset.pipeline.0.scale", [3, 4])
    assert config["model"] == {"backbone": {"depth": 18}, "neck": {"type": "FPN"}}
    assert pipeline(config, "train") == [{"scale": (3, 4)}]
    for name in ("crop_size", "train_dataloader.batch_size", "model.neck.num_classes"):
        with pytest.raises(RefusalError, match="would have no effect"):
            configs._override(config, name, 1)
    with pytest.raises(RefusalError, match="Did you mean backbone"):
        configs._override(config, "model.backbon.depth", 1)
