"""Claims in suites, and their verdicts."""

from pathlib import Path

import numpy as np
import pytest

from harness.engine.outcome import Outcome
from harness.engine.verdicts import table_verdicts
from harness.errors import InputError
from harness.scoring.scores import HEADLINE
from harness.stats.estimate import RESAMPLES, Estimate
from harness.stats.verdict import LOWER_IS_BETTER
from harness.suite.load import PACKAGED, load_suite
from harness.suite.plan import Request, make_plan, parse_changes

NOT_TESTED = "not tested under this protocol"
ROWS = "rows: [{label: A, method: fcn}, {label: B, method: unet}, {label: C, method: pspnet}]"
TABLES = [file for file in sorted(PACKAGED.glob("u*/*.yaml")) if "\nrows:" in file.read_text()]


def suite(more):
    Path("suite.yaml").write_text(f"dataset: suim\n{ROWS}\n{more}\n")
    return load_suite(Path("suite.yaml"))


def scored(row, *values, departures=(), truth="labels"):
    """One outcome a seed. The difference of any two rows has a margin of 1 from the test images."""
    shifts = np.resize(np.repeat([1, -1], 2**row), RESAMPLES) / 8**0.5
    results = [{"mIoU": Estimate((value,), shifts, 2, "native", truth).plain()} for value in values]
    return [Outcome("done", result={"estimates": each, "data": {"departures": departures}}) for each in results]


@pytest.fixture
def judged(tmp_path, monkeypatch):
    """The verdict on one claim of row A. Each row is a score, a list of outcomes, or None."""
    monkeypatch.chdir(tmp_path)

    def run(claim, *rows, **request):
        cells, by_job = make_plan(suite(f"claims: [{{text: It is so, row: A, {claim}}}]"), Request(**request)), {}
        for cell in cells:
            given = rows[cell.row] if cell.row < len(rows) else None
            outcomes = scored(cell.row, given) if isinstance(given, int | float) else given or []
            by_job |= {job.id: (outcomes[i:] or [Outcome()])[0] for i, job in enumerate(cell.jobs)}
        [verdict] = table_verdicts(cells, by_job)
        return verdict

    return run


@pytest.mark.parametrize(
    ("claim", "rows", "verdict"),
    [
        ("beats: B", (51.1, 50), "holds"),
        ("beats: B", (50.9, 50), "too close to call"),
        ("beats: B", (49.1, 50), "too close to call"),
        ("beats: B", (48.9, 50), "contradicted"),
        ("beats: B", (60, None), NOT_TESTED),
        ("beats: B", (None, 50), NOT_TESTED),
        ("beats: B", (60, scored(1, 50, truth="other")), NOT_TESTED),
        ("beats: [B, C]", (60, 50, 55), "holds"),
        ("beats: [B, C]", (60, 50, 60), "too close to call"),
        ("beats: [B, C]", (60, 60, 65), "contradicted"),
        ("beats: [B, C]", (60, 50, None), NOT_TESTED),
        ("beats: [B, C]", (60, 65, None), "contradicted"),
        ("beats: B, within: 2", (49.1, 50), "holds"),
        ("beats: B, within: 2", (47.5, 50), "too close to call"),
        ("reaches: 50", (51,), "holds"),
        ("reaches: 50", (50.5,), "too close to call"),
        ("reaches: 50", (49,), "contradicted"),
    ],
)
def test_verdicts(judged, claim, rows, verdict):
    found = judged(claim, *rows)
    assert (found["verdict"], found["evidence"]) == (verdict, None)


def test_the_reason_gives_the_closest_rival_and_the_noise_that_is_covered(judged):
    reason = judged("beats: [B, C]", 60, 50, 58)["reason"]
    assert "A minus C is +2.00 mIoU (95% interval +1.00 to +3.00, over test images)" in reason
    assert "trained once" in reason


def test_seeds_can_undo_a_verdict_and_all_must_be_done(judged):
    steady, shaky = (
        judged("beats: B", scored(0, *each), scored(1, 50, 50, 50), seeds=3) for each in ([52] * 3, (50, 52, 54))
    )
    assert (steady["verdict"], shaky["verdict"]) == ("holds", "too close to call")
    assert "over test images and seeds" in shaky["reason"]
    assert judged("beats: B", scored(0, 60, 60), scored(1, 50, 50, 50), seeds=3)["verdict"] == NOT_TESTED


@pytest.mark.parametrize(
    ("departures", "flags", "named"),
    [
        ((), {"preset": "quick"}, "the quick preset"),
        ((), {"changes": parse_changes(["steps=10"])}, "--set steps=10"),
        (["448 train images, where SUIM has 1,525"], {}, "448 train images"),
    ],
)
def test_another_protocol_gives_evidence_and_no_verdict(judged, departures, flags, named):
    for value, evidence in ((60, "for"), (50, "too close to call"), (40, "against")):
        found = judged("beats: B", value, scored(1, 50, departures=departures), **flags)
        assert (found["verdict"], found["evidence"]) == (NOT_TESTED, evidence)
        assert named in found["reason"]


@pytest.mark.parametrize(("departures", "flags"), [(["generated data"], {}), ((), {"preset": "smoke"})])
def test_smoke_and_generated_results_give_not_even_evidence(judged, departures, flags):
    found = judged("beats: B", scored(0, 90, departures=departures), scored(1, 10, departures=departures), **flags)
    assert (found["verdict"], found["evidence"], found["comparisons"]) == (NOT_TESTED, None, [])


def test_rows_that_were_left_out_are_named(judged):
    assert "A is not part of this run" in judged("beats: B", 60, 50, only=["B"])["reason"]
    assert "no comparable mIoU for B" in judged("beats: B", 60, 50, only=["A"])["reason"]


def test_costs(judged):
    def profiled(params, fps, device="cpu"):
        timing = {"fps": fps, "fps_quartiles": [fps - 1, fps + 1], "device": device}
        return [Outcome("done", profile={"params": params, **timing})]

    def verdict(metric, *rows, **flags):
        return judged(f"beats: B, metric: {metric}", *rows, cost_only=True, **flags)["verdict"]

    small, large = profiled(10, 30), profiled(11, 20)
    assert [verdict("params", small, large), verdict("params", large, small)] == ["holds", "contradicted"]
    assert [verdict("fps", small, large), verdict("fps", large, small)] == ["holds", "contradicted"]
    assert verdict("params", small, small) == "contradicted"
    assert verdict("fps", small, [Outcome("done", profile=large[0].profile | {"compiled": True})]) == NOT_TESTED
    assert verdict("fps", small, profiled(11, 29)) == "too close to call"
    assert verdict("fps", small, profiled(11, 20, "gpu")) == NOT_TESTED
    assert verdict("params", small, large, changes=parse_changes(["steps=10"])) == "holds"
    assert verdict("params", small, large, changes=parse_changes(["size=64x64"])) == NOT_TESTED
    assert verdict("params", small, large, preset="quick") == NOT_TESTED


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("claims: [{text: t, row: D, beats: B}]", "unknown row 'D'"),
        ("claims: [{text: t, row: A, beats: [B, b]}]", "unknown row 'b'. Did you mean 'B'"),
        ("claims: [{text: t, row: A, beats: A}]", "cannot beat itself"),
        ("claims: [{text: t, row: A}]", "either rows under `beats:`"),
        ("claims: [{text: t, row: A, beats: B, reaches: 5}]", "either rows under `beats:`"),
        ("claims: [{text: t, row: A, beat: B}]", "Did you mean 'beats'"),
        ("claims: [{text: t, row: A, beats: B, metric: mAP}]", "unknown metric for a claim 'mAP'"),
        ("claims: [{text: t, row: A, beats: B, columns: DUT}]", "unknown column 'DUT'"),
        ("claims: [{text: t, row: A, beats: B, within: -1}]", "within"),
        ("published_notes: [{text: t}]", "'source' is missing"),
        ("published_notes: [{text: t, source: s, rows: D}]", "unknown row 'D'"),
    ],
)
def test_a_bad_statement_is_refused_with_its_line(judged, more, cause):
    with pytest.raises(InputError, match=rf"suite\.yaml:3: .*{cause}"):
        suite(more)


@pytest.mark.parametrize("file", TABLES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_each_papers_table_has_claims_that_its_own_numbers_bear_out(file):
    [table] = load_suite(file).tables
    published = dict(zip(table.labels, table.published, strict=True))
    assert table.spec.claims
    for claim in table.spec.claims:
        assert claim.where
        metric = claim.metric or HEADLINE[table.task]
        for column in claim.columns or [each.label for each in table.columns]:
            rivals = [published[rival][column].get(metric) for rival in claim.beats]
            for theirs in filter(None, rivals):
                lead = published[claim.row][column][metric] - theirs
                assert (-lead if metric in LOWER_IS_BETTER else lead) + claim.within > 0, claim.text
    cells = [
        (row, column, metric) for row in published for column in published[row] for metric in published[row][column]
    ]
    for note in table.spec.published_notes if cells else ():
        assert any(note.concerns(*cell) for cell in cells), note.text
