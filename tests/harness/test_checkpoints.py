import argparse
import os
import random
from collections import defaultdict, deque

import numpy as np
import pytest
import torch

from harness import InputError
from harness.compute.checkpoints import read_checkpoint


class ConfigDict(dict):
    pass


class Runs:
    def __init__(self, function, *args):
        self.call = function, args

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("zipped", [True, False], ids=["zip", "before-torch-1.6"])
def test_objects_beside_the_tensors_are_passed_over_and_never_run(tmp_path, zipped):
    mark = tmp_path / "ran"
    extras = [
        Runs(exec, f"open({str(mark)!r}, 'w')"),
        Runs(getattr, argparse.Namespace, "x"),
        ConfigDict(a=ConfigDict(b=1)),
        defaultdict(list, a=[1]),
        deque([1, 2], 5),
        np.ones(3),
        np.float64(1),
    ]
    content = {
        "state_dict": {"module.layer.weight": torch.arange(3.0)},
        "meta": {"dataset_meta": {"classes": ("fish", "reefs")}, "args": argparse.Namespace(lr=1)},
        "message_hub": extras,
    }
    torch.save(content, tmp_path / "model.pth", _use_new_zipfile_serialization=zipped)
    checkpoint = read_checkpoint(tmp_path / "model.pth")
    assert checkpoint.state["layer.weight"].tolist() == [0, 1, 2]
    assert checkpoint.classes == ("fish", "reefs")
    assert not mark.exists()


def test_a_call_into_the_operating_system_is_refused(tmp_path):
    torch.save({"weight": torch.ones(1), "extra": Runs(os.mkdir, str(tmp_path / "ran"))}, tmp_path / "model.pth")
    with pytest.raises(InputError, match="without running its code"):
        read_checkpoint(tmp_path / "model.pth")
    assert not (tmp_path / "ran").exists()


def save_unzipped(content, path):
    torch.save(content, path, _use_new_zipfile_serialization=False)
    return path


def test_a_file_from_before_torch_1_6_gives_the_tensors_that_were_saved(tmp_path):
    shared = torch.arange(24.0).view(2, 3, 4)
    kinds = torch.float64, torch.float16, torch.bfloat16, torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8
    state = {str(kind): shared.to(kind) for kind in (*kinds, torch.bool)}
    state |= {"whole": shared, "view": shared[1, 1:].T, "scalar": torch.tensor(7), "empty": torch.ones(0, 3)}
    state |= {"parameter": torch.nn.Parameter(shared + 1), **torch.nn.BatchNorm2d(2).state_dict()}
    state |= {"complex": shared * 1j, "tagged": shared + 2}
    state["tagged"].tag = "an attribute"
    extras = {"call": Runs(os.mkdir, str(tmp_path / "ran")), "module": torch.nn.Linear(1, 1)}
    saved = state | {"parameter": Runs(torch.nn.Parameter, shared + 1, True)}
    path = save_unzipped({"state_dict": saved | {"plain": state["parameter"]}, **extras}, tmp_path / "model.pth")
    state["plain"] = state["parameter"]
    torch.testing.assert_close(read_checkpoint(path).state, state, atol=0, rtol=0)
    assert not (tmp_path / "ran").exists()


def test_such_a_file_is_refused_wherever_it_is_cut_and_damage_gives_no_other_error(tmp_path):
    path = save_unzipped(torch.nn.Linear(3, 2).state_dict(), tmp_path / "model.pth")
    whole, draw, refused = path.read_bytes(), random.Random(0), 0
    for keep in range(len(whole)):
        path.write_bytes(whole[:keep])
        with pytest.raises(InputError, match="is damaged"):
            read_checkpoint(path)
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << draw.randrange(8)]) + whole[place + 1 :])
        try:
            read_checkpoint(path)
        except InputError:
            refused += 1
    assert refused > len(whole) / 3


def test_a_damaged_index_is_refused_before_memory_is_taken_for_it(tmp_path):
    path = save_unzipped({"weight": torch.ones(1)}, tmp_path / "model.pth")
    whole, first_dict = path.read_bytes(), b"}q\x00"
    path.write_bytes(whole.replace(first_dict, b"}r" + (10**6).to_bytes(4, "little"), 1))
    with pytest.raises(InputError, match="is damaged"):
        read_checkpoint(path)


def test_a_checkpoint_that_mmengine_wrote_loads(openmmlab, tmp_path):
    openmmlab("mmengine_checkpoint.py", tmp_path)
    checkpoint = read_checkpoint(tmp_path / "epoch_1.pth")
    assert checkpoint.classes == ("fish", "reefs")
    assert {key: tuple(value.shape) for key, value in checkpoint.state.items()} == {
        "fc.weight": (1, 2),
        "fc.bias": (1,),
    }


@pytest.mark.parametrize("keep", [0, 1, 20, 300])
def test_a_cut_off_download_is_named(tmp_path, keep):
    path = tmp_path / "model.pth"
    torch.save({"weight": torch.ones(100)}, path)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError, match=r"model\.pth is damaged"):
        read_checkpoint(path)
