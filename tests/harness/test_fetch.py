"""`harness fetch`, and the folder that it fills."""

import shutil
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import save_file

from harness import Pretrained
from harness.suite.load import PACKAGED, load_suite
from tests.harness.conftest import TOY, ToyOptions


class HubOptions(ToyOptions):
    def pretrained_files(self):
        return super().pretrained_files() if self.starts_from == "a-person" else {"stem": Pretrained("some/stem")}


def test_the_fetched_folder_serves_another_machine_without_a_network(cli, offered, scenes, tmp_path, monkeypatch):
    def download(repo, filename):
        hub[repo, filename] = str(tmp_path / "in-the-hubs-cache")
        save_file(torch.nn.Conv2d(3, 8, 3).state_dict(), hub[repo, filename])
        return hub[repo, filename]

    hub = {}
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *key: hub.get(key))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    offered["toy"] = replace(TOY, options=HubOptions(starts_from="the-hub"))
    shutil.copytree(scenes, "data/own")
    Path("suite.yaml").write_text(
        "columns: [{label: own, dataset: own}, {label: DUT, dataset: dut}]\n"
        "rows: [{label: hub, method: toy}, {label: manual, method: toy, set: {starts_from: a-person}}]"
    )
    done = cli("fetch", "suite.yaml", "--json")
    assert done.code == 1
    assert [each["path"] for each in done.json["present"]] == ["data/own", "data/weights/some/stem/model.safetensors"]
    dut, manual = done.json["missing"]
    assert "pan.baidu.com" in dut["message"]
    assert manual["rows"] == ["manual"]
    shutil.copy(tmp_path / "in-the-hubs-cache", manual["message"].partition("save it as ")[2].split()[0])
    assert cli("fetch", "suite.yaml", "--only", "own").code == 0
    assert not Path("runs").exists()

    hub.clear()
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    monkeypatch.setenv("HARNESS_DATA", str(Path("data").rename("elsewhere").resolve()))
    assert [row["status"] for row in cli("run", "suite.yaml", "--only", "own", "--json").rows] == ["done", "done"]


def test_all_holds_every_table_and_figure_of_both_papers():
    suite = load_suite(Path("suites/all.yaml"))
    included = {table.name for table in suite.tables} | {subject.suite for subject in suite.subjects}
    files = [*PACKAGED.glob("usis-sam/[tf]*.yaml"), *PACKAGED.glob("uwsegformer/[tf]*.yaml")]
    assert included == {f"{path.parent.name}/{path.stem}" for path in files}
