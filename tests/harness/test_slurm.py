"""`--on slurm`, on a real one-node Slurm."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from harness import InputError
from harness.cluster.site import read_site
from harness.cluster.snapshot import snapshot
from harness.filemethod.named import named_method
from tests.harness.conftest import TOY
from tests.harness.test_training import weights

SITE = """
max_jobs: {jobs}
setup: ["export OMP_NUM_THREADS={threads}", "echo the set-up ran"]
resources: {{gpus: 0, cpus: 1, hours: 1}}
methods:
  toy: {{cpus: 2}}
"""
WAITING_TOY = """
import pathlib, time

_loss = Toy.loss

def _waiting_loss(self, *batch):
    self.calls = getattr(self, "calls", 0) + 1
    if self.calls == 3 and pathlib.Path("hold").exists():
        pathlib.Path("holding").touch()
        while pathlib.Path("hold").exists():
            time.sleep(0.1)
    return _loss(self, *batch)

Toy.loss = _waiting_loss
"""


@pytest.fixture(scope="module")
def cluster():
    if not all(
        shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") for name in ("slurmctld", "slurmd", "munged")
    ):
        pytest.skip("needs Slurm: apt-get install slurmctld slurmd slurm-client munge")
    with ExitStack() as sockets:
        ports = [sockets.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(2)]
    script = Path(__file__).parents[1] / "slurm/start"
    with (
        tempfile.TemporaryDirectory() as folder,  # A socket's path must be short.
        subprocess.Popen([script, folder, *map(str, ports)], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as daemons,
    ):
        assert daemons.stdout.readline() == b"ready\n", Path(folder, "slurmctld.log").read_text()
        yield Path(folder, "slurm.conf")


@pytest.fixture
def slurm(cluster, cli, monkeypatch):
    """Runs one of its commands."""
    monkeypatch.setenv("SLURM_CONF", str(cluster))
    Path("slurm.yaml").write_text(SITE.format(jobs=2, threads=torch.get_num_threads()))

    def command(*words):
        return subprocess.run(words, capture_output=True, text=True, check=True).stdout

    yield command
    command("scancel", f"--user={os.getuid()}")


@pytest.fixture
def waiting(offered, tmp_path, monkeypatch):
    """The source of a toy that waits in its third step, for as long as a file `hold` exists."""
    source = tmp_path / "code/waiting_toy.py"
    source.parent.mkdir()
    source.write_text(Path(__file__).with_name("toy.py").read_text() + WAITING_TOY)
    monkeypatch.syspath_prepend(source.parent)
    offered["toy"] = replace(TOY, build="waiting_toy:Toy")
    return source


def until(condition, what):
    end = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < end, f"{what} never came\n" + "\n".join(
            map(Path.read_text, Path().rglob("*_log.out"))
        )
        time.sleep(0.3)


def drain(slurm):
    """Slurm keeps a requeued job back for a while, which a test need not wait for."""

    def empty():
        queue = [line.split() for line in slurm("squeue", "--noheader", "--format=%i %r").splitlines()]
        for id in (id for id, reason in queue if reason == "BeginTime"):
            slurm("scontrol", "update", f"jobid={id}", "StartTime=now+7")
            time.sleep(8)
        return not queue

    until(empty, "an empty queue")


def jobs(cli):
    return {each["title"].split()[0]: each for each in cli("jobs", "--json").json["jobs"]}


@pytest.mark.parametrize(
    "interrupt",
    [("scontrol", "requeue"), pytest.param(("scancel", "--signal=USR2"), marks=pytest.mark.long)],
    ids=["pre-empted", "near the time limit"],
)
def test_a_requeued_job_gives_the_scores_of_a_local_run(slurm, toy, cli, waiting, interrupt):
    rows, flags = "[{method: toy}, {method: segformer}]", ("--preset", "smoke", "--set", "steps=8")
    local = toy(*flags, "--out", "local", rows=rows).rows
    Path("hold").touch()
    first = toy(*flags, "--on", "slurm", rows=rows)
    assert [row["status"] for row in first.rows] == ["planned", "planned"]
    id = jobs(cli)["toy"]["id"]
    assert first.rows[0]["message"].startswith(f"submitted as Slurm job {id}")
    assert "NumCPUs=2" in slurm("scontrol", "show", "job", id)

    until(Path("holding").exists, "the third step")
    assert toy(*flags, "--on", "slurm", rows=rows).rows[0]["message"] == f"Slurm job {id} is running"
    as_submitted = waiting.read_text()
    waiting.write_text("raise SystemExit('edited')")
    assert "code of its submission" in toy(*flags, "--on", "slurm", rows=rows).rows[0]["message"]
    slurm(*interrupt, id)
    time.sleep(2)
    Path("hold").unlink()
    drain(slurm)

    waiting.write_text(as_submitted)
    collected = toy(*flags, "--on", "slurm", rows=rows)
    assert "Restarts=1" in slurm("scontrol", "show", "job", id)
    log = cli("jobs", "logs", "toy", "--lines", 200).out
    assert "saved at step 3" in log and "resuming from step 3" in log and "the set-up ran" in log
    for there, here in zip(collected.rows, local, strict=True):
        assert (there["status"], there["per_class"]) == ("cached", here["per_class"])
        assert there["measured"]["mIoU"] == here["measured"]["mIoU"]
        assert there["measured"]["gflops"] == here["measured"]["gflops"]
        torch.testing.assert_close(weights(there), weights(here), rtol=0, atol=0)
    assert [each["state"] for each in jobs(cli).values()] == ["done"] * 3
    assert len(list(Path("runs/slurm/jobs").iterdir())) == 3
    assert len({json.loads(Path(row["run"], "profile.json").read_text())["device"] for row in collected.rows}) == 1


def test_the_cap_holds_and_only_what_is_missing_is_submitted_again(slurm, toy, cli):
    Path("slurm.yaml").write_text("max_jobs: 1\nsetup: [sleep 600]\nresources: {gpus: 0, cpus: 1}")
    rows = "[{label: a, method: toy}, {label: b, method: toy, set: {lr: 1e-3}}, "
    rows += "{label: c, method: toy, set: {starts_from: 'https://example.org/stem.pth'}}]"
    done = toy("--on", "slurm", rows=rows)
    assert [row["status"] for row in done.json["rows"]] == ["planned", "planned", "blocked"]
    until(lambda: jobs(cli)["a"]["state"] == "running" and "max_jobs" in jobs(cli)["b"]["message"], "the first job")
    before = jobs(cli)
    assert [each["state"] for each in before.values()] == ["running", "pending", "pending"]

    assert cli("jobs", "cancel").code == cli("jobs", "cancel", "nothing").code == 2
    assert cli("jobs", "cancel", before["b"]["id"]).code == 0
    assert jobs(cli)["b"]["state"] == "cancelled"
    toy("--on", "slurm", rows=rows)
    assert [jobs(cli)[name]["id"] == before[name]["id"] for name in ("a", "b", "profiles")] == [True, False, True]
    cli("jobs", "cancel", "--all")
    drain(slurm)


def test_a_job_that_dies_is_reported_and_submitted_again(slurm, toy, cli):
    Path("slurm.yaml").write_text("setup: [exit 3]\nresources: {gpus: 0, cpus: 1}")
    toy("--on", "slurm")
    drain(slurm)
    assert jobs(cli)["toy"]["state"] == "lost"
    again = toy("--on", "slurm")
    assert (again.code, again.json["rows"][0]["status"]) == (1, "failed")
    assert "ended without a result (FAILED)" in again.err and "submitted again" in again.err


def test_what_slurm_refuses_is_blocked_with_its_reason(slurm, toy):
    Path("slurm.yaml").write_text("resources: {gpus: 0, partition: nowhere}")
    done = toy("--on", "slurm")
    assert (done.code, done.json["rows"][0]["status"]) == (1, "blocked")
    assert "nowhere" in done.json["rows"][0]["message"]
    assert "Traceback" not in done.err


def test_a_refused_profile_costs_no_finished_row_its_score(slurm, toy):
    [local] = toy().rows
    Path("slurm.yaml").write_text("resources: {gpus: 0}\nprofile: {partition: nowhere}")
    [row] = toy("--on", "slurm").json["rows"]
    assert (row["status"], row["measured"]["mIoU"]) == ("blocked", local["measured"]["mIoU"])
    assert "nowhere" in row["message"]


def test_the_copy_has_what_a_methods_file_imports_from_a_package_under_work(tmp_path, monkeypatch):
    (tmp_path / "their_library.py").write_text("WIDTH = 4")
    monkeypatch.syspath_prepend(tmp_path)
    (file := tmp_path / "project/net.py").parent.mkdir()
    file.write_text(
        "import their_library\nfrom torch import nn\nclass Net(nn.Module):\n def __init__(self, classes): ..."
    )
    copy = snapshot(tmp_path / "code", [named_method(str(file))])
    assert {path.name for path in copy.iterdir()} == {"harness", "methods", "reports", "suites", "their_library.py"}


def test_without_slurm_it_says_so_and_a_dry_run_still_works(toy, monkeypatch):
    monkeypatch.setenv("PATH", "")
    done = toy("--on", "slurm")
    assert (done.code, "login node" in done.err) == (1, True)
    assert toy("--on", "slurm", "--dry-run").rows[0]["status"] == "planned"


def test_a_methods_resources_lie_over_the_sites(tmp_path):
    (path := tmp_path / "site.yaml").write_text(
        "resources: {gpus: 2, gpu_type: a100, memory_gb: 1.5, partition: 7, sbatch: {exclusive: true, nice: 5}}\n"
        "methods: {toy: {gpus: 4, hours: 0.5, sbatch: {exclusive: false}}}"
    )
    site = read_site(path, {"toy"})
    asked = site.for_method("toy").parameters()
    assert [asked[key] for key in ("gres", "mem", "time", "partition")] == ["gpu:a100:4", "1536M", 30, "7"]
    assert asked["additional_parameters"] == {"requeue": True, "nice": "5"}
    assert site.for_profiles().gpus == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gpus: 2", r"site.yaml:1: unknown key 'gpus'.*go under `resources:`"),
        ("resources:\n  gpu: 2", r"site.yaml:2: unknown key 'gpu'. Did you mean 'gpus'"),
        ("methods:\n  toi: {}", r"site.yaml:2: unknown method 'toi'. Did you mean 'toy'"),
        ("resources: {hours: '2:00:00'}", r"resources.hours cannot be '2:00:00'"),
        ('resources: {qos: "a\\nrm b"}', r"resources.qos cannot be"),
        ("resources: {sbatch: {gres: 'gpu:a100:1'}}", r"harness sets --gres itself; use `gpus` and `gpu_type`"),
        ("- 1", "is not a site file"),
    ],
)
def test_a_faulty_site_file_is_named(tmp_path, text, message):
    (path := tmp_path / "site.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_site(path, {"toy"})
