"""What `harness site` puts on which board, and what it writes."""

import csv
import json
import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness.leaderboard.folder import open_entry
from harness.leaderboard.names import KNOWN
from tests.leaderboard.entries import as_run, copy, edit, names, scored_boards


@pytest.fixture(scope="module")
def published():
    from harness.leaderboard.boards import make_site

    return {board.id: {group.title: group.rows for group in board.groups} for board in make_site([]).boards}


def test_published_boards_hold_the_papers_tables_and_the_later_results(published):
    def scores(board, group, metric):
        return [(row.rank, row.entry.name, row.values[metric]) for row in published[board][group]]

    assert scores("suim-published", "Methods", "mIoU")[0] == (1, "UWSegFormer", 82.12)
    assert (None, "SegFormer, w/ UIQA", 81.31) in scores("suim-published", "Ablations", "mIoU")
    assert scores("usis10k-class-agnostic-published", "Methods", "mAP")[:2] == [
        (1, "USIS-SAM, released weights", 64.3),
        (2, "BiPA", 64.2),
    ]
    assert {(5, "USIS-SAM", 29.4), (5, "UIS-Mamba-T", 29.4)} < set(
        scores("uiis-multi-class-published", "Methods", "mAP")
    )
    assert scores("usis10k-multi-class-published", "Under other protocols", "mAP") == [(None, "DiveSeg", 48.4)]
    apart = scores("suim-published", "Under other protocols", "mIoU")
    assert {(None, "UISS-Net", 72.09), (None, "MAREA-Net", 73.85)} < set(apart)


def test_each_published_score_is_listed_once_with_its_source_and_no_interval(published):
    for groups in published.values():
        rows = [row for group in groups.values() for row in group]
        assert all(row.entry.source and row.entry.kind == "published" and not row.interval for row in rows)
        scores = [(row.entry.method, row.values.get("mIoU"), row.values.get("mAP")) for row in rows]
        assert len(set(scores)) == len(scores)


def test_rows_that_cannot_be_told_apart_share_a_rank(cli, submit):
    best = submit("Best", shift=1)
    value = open_entry(best).estimate.value
    for name, shift in (("Left", -6), ("Right", 6), ("Far", 30)):
        submit(name, shift=shift)
    [board] = scored_boards(cli)
    rows = {row["name"]: row for row in board["groups"][0]["rows"]}
    assert {name: row["rank"] for name, row in rows.items()} == {"Best": 1, "Left": 2, "Right": 2, "Far": 4}
    assert (
        rows["Best"]["interval"]["low"] < value == rows["Best"]["measured"]["mIoU"] < rows["Best"]["interval"]["high"]
    )
    assert rows["Far"]["behind_best"]["value"] == pytest.approx(rows["Far"]["measured"]["mIoU"] - value)
    assert rows["Best"]["published"] == {}


def test_an_entry_that_trained_above_its_budgets_size_is_not_ranked_on_that_board(cli, submit):
    plain, budget = submit("Plain"), {"training.budget": {"samples": 4000, "size": "96x64"}, "training.size": "96x64"}
    as_run(plain, "kept", name="Kept", **budget)
    as_run(plain, "large", name="Large", **budget, **{"training.settings": {"train_size": "640x480"}})
    boards = [sorted(names(board)[0]) for board in scored_boards(cli)]
    assert sorted(boards) == [["Kept"], ["Large", "Plain"]]


def test_other_data_protocols_budgets_and_training_never_share_a_ranking(cli, submit, reef, tmp_path):
    other = shutil.copytree(reef, tmp_path / "other")
    shutil.copy(other / "test/masks/test_00000.png", other / "test/masks/test_00001.png")
    plain = submit("Plain")
    as_run(plain, "run", name="Run")
    as_run(plain, "budget", name="Budget", **{"training.budget": {"samples": 4000}})
    submit("Other labels", data=other)
    submit("Scratch", "--no-pretrained")
    submit("More data", "--trained-on", "reef and COCO")
    submit("Objects", task="instance")
    submit("One class", "--class-agnostic", task="instance")
    assert sorted(map(names, scored_boards(cli))) == [
        [["Budget"]],
        [["Objects"]],
        [["One class"]],
        [["Other labels"]],
        [["Plain", "Run"], ["More data"], ["Scratch"]],
    ]


def test_seeds_of_one_run_make_one_row(cli, submit):
    folders = [submit(shift=shift) for shift in (2, 4)]
    values = [open_entry(folder).estimate.value for folder in folders]
    for seed, folder in enumerate(folders):
        as_run(folder, f"seed-{seed}", seed)
        shutil.rmtree(folder)
    [row] = scored_boards(cli)[0]["groups"][0]["rows"]
    assert (row["entries"], row["interval"]["covers"]) == (["seed-0", "seed-1"], "test images and seeds")
    assert row["measured"]["mIoU"] == pytest.approx(sum(values) / 2)
    assert row["spread"] == pytest.approx(abs(values[0] - values[1]) / 2**0.5)


def test_generated_data_is_a_trial_under_any_name(cli, submit, scenes):
    submit(data=scenes, dataset="suim")
    assert [(board["section"], board["dataset"]) for board in scored_boards(cli)] == [("trial", "Generated scenes")]


@pytest.mark.parametrize("name", ["usis10k", "uiis", "uiis-sample", "UIIS_sample"])
def test_other_data_never_takes_the_name_of_a_known_dataset(cli, submit, name):
    submit(dataset=name, task="instance")
    assert scored_boards(cli)[0]["dataset"].startswith("Unlisted data")


@pytest.mark.parametrize("rehash", [False, True])
@pytest.mark.parametrize(
    "changes",
    [
        {"data.generated": False},
        {"data.generated": False, "data.name": "dut", "data.official": True, "data.images": 107},
        {"data.generated": False, "data.truth": KNOWN[0].truths[0], "scores.estimate.truth": KNOWN[0].truths[0]},
    ],
)
def test_no_edit_moves_a_trial_to_a_real_board(cli, submit, scenes, changes, rehash):
    edit(submit(data=scenes), changes, rehash)
    done = cli("site")
    assert done.code == 2 and "made for other data than it names" in done.err


def test_a_smoke_run_on_real_data_is_a_trial_and_stays_one(cli, submit, reef):
    submit()
    Path("suite.yaml").write_text("dataset: reef\nrows: [{method: unet}]")
    run = cli("run", "suite.yaml", "--preset", "smoke", "--data", f"reef={reef}", "--device", "cpu", "--json").rows[0]
    [made] = cli("submit", run["run"], "--data", f"reef={reef}", "--json").json["entries"]
    boards = {board["section"]: board for board in scored_boards(cli)}
    assert {section: names(board) for section, board in boards.items()} == {"submitted": [["Net"]], "trial": [["UNet"]]}
    assert boards["trial"]["groups"][0]["rows"][0]["measured"]["params"] == run["measured"]["params"]
    edit(Path(made["entry"]), {"data.smoke": False}, rehash=True)
    assert cli("site").code == 2


def test_names_stay_text_in_csv_and_every_link_leads_to_a_file(cli, submit):
    hostile = ["<script>", "=1+1", "a_b & 5%", "../../index", "魚", "鯛"]
    first = submit(hostile[0])
    for index, name in enumerate(hostile[1:]):
        copy(first, f"copy {index}?#", {"name": name, "method": name})
    scored_boards(cli)
    with Path("site/data/leaderboard.csv").open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] == "rescored"]
    assert {row["name"] for row in rows} == {name.replace("=", "'=") for name in hostile}
    assert all(row["measured_mIoU"] and not row["published_mIoU"] for row in rows)
    pages = list(Path("site").rglob("*.html"))
    links = {
        page.parent / urlsplit(link).path
        for page in pages
        for link in re.findall(r'(?:href|src)="(?!https:|data:|#)([^"]+)"', page.read_text())
    }
    assert [link for link in links if not link.is_file()] == []
    assert {link.resolve() for link in links} >= {page.resolve() for page in pages}


def test_a_build_replaces_its_own_files_and_no_others(cli, submit):
    folder = submit()
    scored_boards(cli)
    Path("site/CNAME").write_text("mine")
    Path("outside").write_text("mine")
    with Path("site/.harness-site").open("a") as listing:
        listing.write("../outside\n")
    shutil.rmtree(folder)
    assert scored_boards(cli) == []
    assert not list(Path("site").rglob(f"{folder.name}*"))
    assert Path("site/CNAME").read_text() == Path("outside").read_text() == "mine"
    Path("docs").mkdir()
    Path("docs/index.html").write_text("mine")
    done = cli("site", "--out", "docs")
    assert done.code == 2 and "index.html" in done.err
    assert [(each.name, each.read_text()) for each in Path("docs").iterdir()] == [("index.html", "mine")]
    assert json.loads(Path("site/data/leaderboard.json").read_text())["format"] == 1
