import pytest

from reports.model import Column, Result
from reports.numbers import MINUS
from tests.reports.pages import cells, done, lines, page, row, select, table, text, texts


def scored(**fields):
    return done({"mIoU": 80.57}, {"mIoU": 81.0}, **fields)


def test_published_and_measured_stand_under_their_own_headings():
    fcn = row("FCN", done({"mIoU": 66.4}, {"mIoU": 67}), done({"mIoU": 62.75}, {"mIoU": 62}), about={"Encoder": "MV2"})
    document = page(table(fcn))
    assert cells(document) == {
        ("FCN", "SUIM", "mIoU", "Published"): "66.40",
        ("FCN", "SUIM", "mIoU", "Measured"): "67.00",
        ("FCN", "SUIM", "mIoU", "Δ"): "+0.60",
        ("FCN", "DUT", "mIoU", "Published"): "62.75",
        ("FCN", "DUT", "mIoU", "Measured"): "62.00",
        ("FCN", "DUT", "mIoU", "Δ"): f"{MINUS}0.75",
    }
    assert texts(document, ".about") == ["Encoder", "MV2"]
    assert texts(document, ".source") == ["Published numbers: A paper, Table 1"]
    assert not select(document, ".banner") + select(document, ".differences") + select(document, "nav.contents")


def test_a_cell_that_was_not_run_is_empty():
    shown = cells(page(table(row("A", scored(), scored()), row("B", Result("planned", {"mIoU": 56.12})))))
    assert [value for key, value in shown.items() if key[0] == "B"] == ["56.12", "", "", "", "", ""]


def test_a_table_with_nothing_published_makes_no_comparison():
    document = page(table(row("A", done(measured={"mIoU": 0}, differences=["short schedule"]))))
    assert cells(document) == {("A", "SUIM", "mIoU", "Measured"): "0.00"}
    assert "comparable" not in text(document.find("body"))


def test_a_difference_of_one_row_withholds_only_its_comparison():
    document = page(table(row("A", scored()), row("B", scored(differences=["random weights", "10 steps"]))))
    shown = cells(document)
    assert shown["A", "SUIM", "mIoU", "Δ"] == "+0.43"
    assert shown["B", "SUIM", "mIoU", "Δ"] == "n/c"
    assert shown["B", "SUIM", "mIoU", "Measured"] == "81.00a,b"
    assert texts(document, ".differences dt") == ["B"]
    assert texts(document, ".differences dd") == ["a random weights", "b 10 steps"]
    assert texts(document, ".dataset") == ["SUIM"]


def test_a_difference_of_a_whole_column_is_stated_once():
    rows = [row(label, scored(), scored(differences=["other data"])) for label in "AB"]
    blocked = Result("blocked", {"mIoU": 1})
    document = page(table(*rows, row("C", blocked, blocked)))
    assert texts(document, ".dataset") == ["SUIM", "DUT not comparable"]
    assert texts(document, ".differences dt") == ["DUT"]
    assert texts(document, ".differences dd") == ["other data"]
    assert {key[1] for key in cells(document) if key[3] == "Δ"} == {"SUIM"}


@pytest.mark.parametrize(
    ("preset", "differences", "compared"),
    [
        ("paper", [], {"Params (M)", "GFLOPs", "mIoU"}),
        ("paper", ["x"], {"Params (M)", "GFLOPs"}),
        ("quick", ["x"], set()),
    ],
)
def test_costs_are_compared_under_the_paper_preset_and_fps_never(preset, differences, compared):
    values = {"params": 3.72e6, "gflops": 7.94, "mIoU": 80.57, "fps": 95.97}
    document = page(table(row("A", done(values, values, differences=differences)), metrics=values), preset=preset)
    assert {key[2] for key in cells(document) if key[3] == "Δ"} == compared
    assert ("not comparable" in texts(document, ".dataset")[0]) == bool(differences)


@pytest.mark.parametrize(
    ("preset", "generated", "label"),
    [("smoke", False, "smoke preset"), ("quick", False, "quick preset"), ("paper", True, "generated data")],
)
def test_other_presets_and_generated_data_are_labelled_and_never_compared(preset, generated, label):
    columns = [Column("SUIM", generated=generated)]
    document = page(table(row("A", scored(per_class={"fish": 1})), columns=columns), preset=preset)
    for place in (".banner", ".dataset", ".differences", ".classes h4"):
        assert label in texts(document, place)[0].lower()
    assert not select(document, "td.difference")


def test_the_score_chosen_on_the_test_set_is_named_and_kept_apart():
    document = page(table(row("A", done({"mIoU": 82.12}, {"mIoU": 81.5, "mIoU_best_on_test": 82.2}))))
    assert list(cells(document).values()) == ["82.12", "81.50", f"{MINUS}0.62", "82.20"]
    assert cells(document)["A", "SUIM", "mIoU (chosen on test)", "Measured"] == "82.20"
    assert "chosen on the test set" in texts(document, ".key")[0]


def test_spread_comes_with_the_number_of_seeds():
    document = page(table(row("A", scored(spread={"mIoU": 0.314}, seeds=3))))
    assert cells(document)["A", "SUIM", "mIoU", "Measured"] == "81.00 ± 0.31"
    assert "standard deviation over 3 seeds" in texts(document, ".key")[0]


def test_an_ablation_changes_each_kind_against_its_own_base():
    rows = row("w/o CA", done({"mAP": 42.0}, {"mAP": 12.5})), row("Full", done({"mAP": 43.1}, {"mAP": 10.0}))
    shown = cells(page(table(*rows, metrics=["mAP"], base="Full"), preset="quick"))
    assert list(shown.values()) == [f"42.0 ({MINUS}1.1)", "12.5 (+2.5)", "43.1", "10.0"]


@pytest.mark.parametrize(("base", "published"), [("Full", "80.57 (+0.57)"), ("left out", "80.57")])
def test_a_base_that_was_not_measured_gives_no_measured_change(base, published):
    shown = cells(page(table(row("Full", Result("failed", {"mIoU": 80})), row("A", scored()), base=base)))
    assert shown["A", "SUIM", "mIoU", "Published"] == published
    assert shown["A", "SUIM", "mIoU", "Measured"] == "81.00"


def test_a_row_may_name_its_own_base():
    bases = {"Swin": None, "Swin+": "Swin", "LVT": None, "LVT+": "LVT", "Other+": "left out"}
    rows = [row(label, done(measured={"mIoU": 2**at}), base=base) for at, (label, base) in enumerate(bases.items())]
    document = page(table(*rows, base="Swin"))
    assert list(cells(document).values()) == ["1.00", "2.00 (+1.00)", "4.00 (+3.00)", "8.00 (+4.00)", "16.00"]
    assert texts(document, "tbody th") == ["Swin base", "Swin+ against Swin", "LVT base", "LVT+ against LVT", "Other+"]


def test_the_validation_score_is_named():
    values = {"mAP_validation": 30.04, "mAP": 28.0}
    document = page(table(row("A", done(measured=values)), metrics=values))
    assert cells(document)["A", "SUIM", "mAP (validation)", "Measured"] == "30.0"
    assert "validation split" in texts(document, ".key")[0]


def test_failed_and_blocked_rows_give_their_message_once():
    blocked, failed = Result("blocked", message="No weights.\nRun: fetch"), Result("failed", message="NaN loss")
    document = page(table(row("A", blocked, blocked), row("B", blocked, failed), row("C", scored())))
    assert texts(document, ".problem p") == ["blocked A, B on SUIM", "failed B on DUT"]
    assert [message.text for message in select(document, ".problem pre")] == ["No weights.\nRun: fetch", "NaN loss"]
    assert texts(document, "table.main tbody th") == ["A blocked", "B failed blocked", "C"]
    assert texts(document, ".masthead .state") == ["1 measured", "1 failed", "3 blocked"]


def test_a_cost_only_report_shows_costs_that_the_paper_does_not():
    costs = done({"mAP": 59.7}, {"params": 44e6, "gflops": 200, "gflops_full": 210, "fps": 3})
    document = page(table(row("A", costs), metrics=["mAP"]), table(row("B", scored())))
    first = select(document, "section")[0]
    assert list(cells(first).values()) == ["59.7", ""]
    assert cells(first, ".further table") == {
        ("A", "SUIM", "Params (M)"): "44.00",
        ("A", "SUIM", "GFLOPs"): "200",
        ("A", "SUIM", "GFLOPs (full)"): "210",
        ("A", "SUIM", "FPS"): "3.00",
    }
    assert [(text(part[0]), "open" in part.attrib) for part in select(first, ".part")] == [("Also measured", True)]


COMPONENTS = done(
    published_components={"SAM": 641_000_000, "UA-ViT": 30_500_000, "SFPG": 29_500_000, "neck": 2_900_000},
    components={"SAM": 641_084_900, "UA-ViT": 29_529_600, "SFPG": 25_051_490, "neck": 2_850_000, "other": 512},
)


def test_components_say_which_counts_agree_to_the_printed_digit():
    document = page(table(row("USIS-SAM", COMPONENTS), metrics=[]))
    assert lines(document, ".components tbody") == [
        ["SAM", "641.0", "641.08", "641,084,900", "agrees when truncated"],
        ["UA-ViT", "30.5", "29.53", "29,529,600", f"does not agree {MINUS}0.97 M"],
        ["SFPG", "29.5", "25.05", "25,051,490", f"does not agree {MINUS}4.45 M"],
        ["neck", "2.9", "2.85", "2,850,000", "agrees when rounded"],
        ["other", "", "0.00051", "512", ""],
    ]
    (verdict,) = texts(document, ".verdict")
    assert verdict.startswith("2 of 4 published counts agree")
    assert "30.5 M for UA-ViT does not match" in verdict
    assert not select(document, "table.main")


def test_components_of_a_shrunken_network_get_no_verdict():
    document = page(table(row("USIS-SAM", COMPONENTS), metrics=[]), preset="smoke")
    assert [line[-1] for line in lines(document, ".components tbody")] == ["not comparable"] * 4 + [""]


def test_classes_and_protocols_tell_namesake_rows_apart():
    first = scored(per_class={"fish": 70.123, "robot": None}, protocols={"native size": 79})
    second = scored(per_class={"robot": 0, "fish": 60})
    about = [{"Epochs": "50", "Backbone": name} for name in ("R50", "R101")]
    document = page(table(row("Net", first, about=about[0]), row("Net", second, about=about[1])))
    assert lines(document, ".classes") == [
        ["Measured IoU", "fish", "robot"],
        ["Net (R50)", "70.12", ""],
        ["Net (R101)", "60.00", "0.00"],
    ]
    assert lines(document, ".protocols") == [["Measured score", "native size"], ["Net (R50)", "79.00"]]
    assert "cannot be ranked together" in texts(document, ".protocols")[0]


def test_notes_are_shown_and_details_are_folded():
    result = scored(details={"Hardware": "one CPU"}, settings={"lr": "0.01"})
    noted = row("A", result, note="Another protocol.")
    document = page(table(noted, columns=[Column("SUIM", "110 test images")], notes=["One run."]))
    assert texts(document, ".notes dd") == ["SUIM: 110 test images", "One run.", "1 Another protocol."]
    assert texts(document, "table.main tbody th sup") == ["1"]
    (run,) = select(document, "details.run")
    assert "open" not in run.attrib
    assert texts(run, "dt") + texts(run, "dd") == ["Hardware", "lr", "one CPU", "0.01"]
