"""`harness data get`, `add` and `list`, against a local server and archives of the documented layouts."""

import io
import json
import shutil
import socket
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
import requests
from huggingface_hub import constants

from harness.data import archive
from harness.data.catalog import OFFICIAL
from harness.data.find import open_dataset
from harness.data.masks import read_truth
from tests.harness.exports import labels, pack, samples, save, write_coco, write_masks
from tests.manual import follow

PURE = np.uint8([[0, 0, 0], [255, 0, 0], [255, 255, 0]])
SHA = "a" * 40


class Host(BaseHTTPRequestHandler):
    """The hub and Drive, as far as their clients use them. `server.cuts` gives the bytes that each transfer lasts."""

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        key, start = parse_qs(url.query).get("id", [url.path])[0], int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.asked.append((key, start))
        if key not in server.files:
            return self.send_error(404)
        body = server.files[key]
        self.send_response(206 if start else 200)
        self.send_header("Content-Disposition", 'attachment; filename="file"')
        self.send_header("Content-Length", str(len(body) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.end_headers()
        self.wfile.write(body[start : server.cut if body.startswith(b"PK") else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def host(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Host)
    server.files, server.asked, server.cut = {}, [], None
    local, get, resolve = f"http://127.0.0.1:{server.server_port}", requests.Session.get, socket.getaddrinfo

    def only_here(name, *args, **options):
        if name != "127.0.0.1":
            pytest.fail(f"a test tried to reach {name}")
        return resolve(name, *args, **options)

    def redirected(session, url, **options):
        return get(session, url.replace("https://drive.google.com", local), **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_here)
    monkeypatch.setattr(requests.Session, "get", redirected)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    for name, value in (("HF_ENDPOINT", local), ("NO_PROXY", "*"), ("HARNESS_OFFLINE", ""), ("HF_HUB_OFFLINE", "")):
        monkeypatch.setenv(name, value)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def on_hub(host, repo, files):
    info = {"id": repo, "sha": SHA, "siblings": [{"rfilename": name} for name in ["README.md", *files]]}
    host.files[f"/api/datasets/{repo}"] = json.dumps(info).encode()
    host.files |= {f"/datasets/{repo}/resolve/{SHA}/{name}": body for name, body in files.items()}


def usis10k(root):
    for number, split in enumerate(("train", "val", "test")):
        for kind in ("multi_class", "foreground"):
            write_coco(root / split, root / f"{kind}_annotations/{kind}_{split}_annotations.json", [number, number + 3])
    return pack(root, root.with_suffix(".zip"), "USIS10K/")


def suim(root):
    for split, seeds in (("train_val", range(4)), ("TEST", [4])):
        write_masks(root / split / "images", root / split / "masks", seeds, PURE.__getitem__, ".bmp")
    save(root / "TEST/masks/FV/004.bmp", labels(4))
    return pack(root, root.with_suffix(".zip"), "SUIM/")


def test_a_broken_download_resumes_in_the_next_command(cli, host, tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/filler.bin").write_bytes(np.random.default_rng(0).bytes(1_500_000))
    on_hub(host, "LiamLian0727/USIS10K", {"USIS10K.zip": usis10k(tmp_path / "source").read_bytes()})
    host.cut = 1 << 20
    broken = cli("data", "get", "usis10k")
    assert (broken.code, Path("data/usis10k").exists()) == (1, False)
    assert "`harness data get usis10k` goes on from where this stopped" in broken.err
    host.cut, host.asked = None, []
    done = cli("data", "get", "usis10k", "--json")
    assert (done.json["images"], done.json["official"]) == ({"train": 2, "val": 2, "test": 2}, False)
    assert host.asked[-1][1] == 1 << 20
    assert Path("data/usis10k/filler.bin").read_bytes() == (tmp_path / "source/filler.bin").read_bytes()
    assert [path for path in Path("data/.downloads").rglob("*") if path.is_file()] == []
    host.asked = []
    assert (cli("data", "get", "usis10k").code, host.asked) == (0, [])


def test_a_hub_dataset_of_loose_files(cli, host, tmp_path):
    root = tmp_path / "source"
    for split, seeds in (("train", [0, 1]), ("val", [2])):
        write_coco(root / "UDW" / split, root / f"UDW/annotations/{split}.json", seeds)
    on_hub(host, "LiamLian0727/UIIS", {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*.*")})
    assert cli("data", "get", "uiis", "--json").json["images"] == {"train": 2, "test": 1}


def test_sis10k_gets_its_annotations_from_a_drive_folder(cli, host, tmp_path):
    [source], links = OFFICIAL["sis10k"].sources, ""
    for seed, split in enumerate(("train", "val", "test")):
        write_coco(tmp_path / f"source/{split}/images", tmp_path / "labels.json", [seed])
        host.files[split * 10] = (tmp_path / "labels.json").read_bytes()
        links += f'<a href="https://drive.google.com/file/d/{split * 10}/view">SIS10K_{split}.json</a>'
    host.files[source.drive_folder] = f"<title>SIS10K</title>{links}".encode()
    host.files[source.drive] = pack(tmp_path / "source", tmp_path / "a.zip", "SIS10K/").read_bytes()
    assert cli("data", "get", "sis10k", "--json").json["images"] == {"train": 1, "val": 1, "test": 1}


def test_an_unofficial_copy_is_taken_only_by_get_and_is_never_official(cli, offered, host, tmp_path, monkeypatch):
    monkeypatch.setitem(OFFICIAL, "suim", replace(OFFICIAL["suim"], sizes={"train": 4, "test": 1}))
    host.files[OFFICIAL["suim"].sources[0].drive] = b"<html>Quota exceeded</html>"
    on_hub(host, "SatwikKambham/suim", {"SUIM.zip": suim(tmp_path / "source").read_bytes()})
    Path("suite.yaml").write_text("dataset: suim\nrows: [{method: toy}]")
    blocked = cli("run", "suite.yaml")
    assert (blocked.code, Path("data/suim").exists(), "unofficial" in blocked.err) == (1, False, True)
    assert cli("data", "get", "suim", "--json").json["official"] is False
    moved = open_dataset("suim", Path("data/suim").rename("moved"))
    assert moved.departures == ("an unofficial copy, from another source than SUIM's authors",)
    assert cli("data", "add", "suim", "source.zip", "--json").json["official"] is True


def test_run_downloads_but_never_in_a_dry_run_or_offline(cli, offered, host, tmp_path, monkeypatch):
    host.files[OFFICIAL["suim"].sources[0].drive] = suim(tmp_path / "source").read_bytes()
    Path("suite.yaml").write_text("dataset: suim\nrows: [{method: toy}]")
    assert cli("run", "suite.yaml", "--dry-run").code == 0
    with monkeypatch.context() as patch:
        patch.setenv("HARNESS_OFFLINE", "1")
        assert "HARNESS_OFFLINE forbids a download" in cli("run", "suite.yaml").err
    assert (host.asked, Path("data").exists()) == ([], False)
    assert [row["status"] for row in cli("run", "suite.yaml", "--json").rows] == ["done"]


def test_an_unreachable_host_blocks_its_rows_after_one_try(cli, offered, host):
    host.shutdown()
    host.server_close()
    Path("suite.yaml").write_text("dataset: suim\nrows: [{method: toy}, {method: toy, label: wide, set: {width: 4}}]")
    done = cli("run", "suite.yaml", "--json")
    assert (done.code, [row["status"] for row in done.json["rows"]]) == (1, ["blocked"] * 2)
    assert done.err.count("downloading SUIM from Google Drive") == 1
    assert "could not be reached" in done.err
    assert "harness data add suim PATH" in done.err


def test_a_download_that_would_fill_the_disk_stops(cli, host, tmp_path, monkeypatch):
    host.files[OFFICIAL["suim"].sources[0].drive] = bytes(2_000_000)
    monkeypatch.setattr(archive, "RESERVE_BYTES", 1 << 60)
    assert "has no room for it" in cli("data", "get", "suim").err


def test_dut_needs_a_person_and_is_added_as_it_comes_or_as_prepared(cli, host, tmp_path):
    done = cli("data", "get", "dut")
    assert (done.code, host.asked) == (1, [])
    assert "pan.baidu.com/s/1reLIM-qEO6GNgBiDRQ5XDg (code i6sp)" in done.err
    original = tmp_path / "DUT-USEG"
    write_masks(original / "JPEGImages", original / "SegmentationClassVisual", [0, 1], PURE.__getitem__)
    for seed, listed, split in ((0, "labeled_train", "training"), (1, "val", "validation")):
        save(original / f"ImageSets/{listed}.txt", f"00{seed}")
        for name, form in (("DUT", np.uint8([0, 1, 4]).__getitem__), ("SUIM", np.zeros_like)):
            root = tmp_path / "prepared/data" / name
            write_masks(root / "images" / split, root / "annotations" / split, [seed], form)
    for path in (
        shutil.make_archive("dut", "gztar", tmp_path, "DUT-USEG"),
        original,
        pack(tmp_path / "prepared", "p.zip"),
    ):
        assert cli("data", "add", "dut", path).code == 0
        dataset = open_dataset("dut")
        assert np.array_equal(read_truth(dataset.splits["test"].samples[0], dataset), np.uint8([0, 1, 4])[labels(1)])
        shutil.rmtree("data/dut")


def test_the_data_folder_can_be_moved(cli, tmp_path, monkeypatch):
    write_coco(tmp_path / "export/images", tmp_path / "labels.json", range(8), prefix=f"{tmp_path}/export/images/")
    added = cli("data", "add", "reef", "export/images", "labels.json", "--merge", "life=fish,reef", "--json").json
    shutil.rmtree("export")
    Path("data/weights").mkdir()
    monkeypatch.setenv("HARNESS_DATA", str(Path("data").rename("elsewhere")))
    rows = {row["name"]: row for row in cli("data", "list", "--json").json["datasets"]}
    assert {name: row["status"] for name, row in rows.items()} == dict.fromkeys(OFFICIAL, "missing") | {
        "reef": "present"
    }
    assert (rows["reef"]["fingerprints"], rows["reef"]["classes"]) == (added["fingerprints"], ["life"])


def test_add_changes_nothing_that_exists_and_keeps_nothing_faulty(cli, tmp_path):
    write_masks(tmp_path / "images", tmp_path / "masks", range(4))
    assert cli("data", "add", "reef", ".").code == 0  # The data folder lies inside what is copied.
    assert len(samples(open_dataset("reef"))) == 4
    for name, cause in (("reef", "exists already"), ("weights", "own use"), ("../up", "cannot be a name")):
        done = cli("data", "add", name, ".")
        assert (done.code, cause in done.err) == (2, True)
    save(tmp_path / "masks/001.png", labels(1)[:5])
    done = cli("data", "add", "other", tmp_path)
    assert (done.code, f"{tmp_path}/images/001.jpg is 48x32" in done.err) == (2, True)
    assert [path.name for path in Path("data").iterdir()] == ["reef"]


@pytest.mark.parametrize("name", ["../../out.txt", "a/../../../out.txt", "..\\..\\out.txt", "{}/out.txt", "C:/out.txt"])
def test_an_archive_cannot_write_outside_its_folder(cli, tmp_path, name):
    with zipfile.ZipFile("a.zip", "w") as file:
        file.writestr(name.format(tmp_path), "x")
    with tarfile.open("a.tar", "w") as file:
        file.addfile(tarfile.TarInfo(name.format(tmp_path)), io.BytesIO())
    for path in ("a.zip", "a.tar"):
        done = cli("data", "add", "reef", path)
        assert (done.code, "leads out of its folder" in done.err) == (2, True)
    assert (list(tmp_path.rglob("out.txt")), list(Path("data").iterdir())) == ([], [])


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_links_and_devices_are_refused(cli, tmp_path, kind):
    entry = tarfile.TarInfo("images")
    entry.type, entry.linkname = kind, str(tmp_path)
    with tarfile.open("a.tar", "w") as file:
        file.addfile(entry)
    assert "is a link" in cli("data", "add", "reef", "a.tar").err


def test_an_archive_cannot_fill_the_disk(cli, monkeypatch):
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("images/a.bmp", bytes(4 << 20))
    with monkeypatch.context() as patch:
        patch.setattr(archive, "SMALL_BYTES", 1 << 20)
        assert "out of proportion" in cli("data", "add", "reef", "a.zip").err
    with monkeypatch.context() as patch:
        patch.setattr(archive, "room", lambda folder: 1 << 20)
        assert "more than its disk has room for" in cli("data", "add", "reef", "a.zip").err
    understated = Path("a.zip").read_bytes().replace((4 << 20).to_bytes(4, "little"), (9).to_bytes(4, "little"))
    for content, cause in ((understated, "damaged"), (understated[:-30], "cut short"), (b"Rar!\x1a\x07", "RAR")):
        Path("a.zip").write_bytes(content)
        done = cli("data", "add", "reef", "a.zip")
        assert (done.code, cause in done.err, list(Path("data").iterdir())) == (2, True, [])


def test_the_commands_of_the_reference(cli, host, tmp_path):
    host.files[OFFICIAL["suim"].sources[0].drive] = suim(tmp_path / "source").read_bytes()
    on_hub(host, "LiamLian0727/USIS10K", {"USIS10K.zip": usis10k(tmp_path / "other").read_bytes()})
    for seed, split in enumerate(("training", "validation")):
        write_masks(tmp_path / "DUT/images" / split, tmp_path / "DUT/annotations" / split, [seed])
    pack(tmp_path / "DUT", "DUT-USEG.zip")
    assert "duplicate across datasets" in follow("data.md", cli)["harness data check suim usis10k"].out


def test_the_folders_of_an_archive_count_as_room(cli, monkeypatch):
    with zipfile.ZipFile("a.zip", "w") as file:
        for number in range(20):
            file.writestr(f"{number}/{'a/' * 30}empty", "")
    monkeypatch.setattr(archive, "room", lambda folder: 1 << 20)
    assert "more than its disk has room for" in cli("data", "add", "reef", "a.zip").err


@pytest.mark.parametrize(("target", "cause"), [("..", "holds it"), ("../..", "holds it"), ("more", "link to nothing")])
def test_add_names_a_link_that_cannot_be_copied(cli, tmp_path, target, cause):
    write_masks(tmp_path / "export/images", tmp_path / "export/masks", range(4))
    Path("export/images/more").symlink_to(target)
    done = cli("data", "add", "reef", "export")
    assert (done.code, cause in done.err, list(Path("data").iterdir())) == (2, True, [])


def test_add_refuses_a_fraction_for_data_that_is_split_already(cli, tmp_path):
    done = cli("data", "add", "reef", suim(tmp_path / "source"), "--test", "0.3")
    assert (done.code, "--test would do nothing" in done.err, list(Path("data").iterdir())) == (2, True, [])
