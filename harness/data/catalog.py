"""The papers' datasets: what they hold and where they are."""

from dataclasses import dataclass, field

from harness.data.model import Coding, Protocol
from harness.method import Task
from harness.recipe import Size

GENERATED = "generated"
UNOFFICIAL_MARK = "UNOFFICIAL.txt"
"""A file that keeps a download from a third party labelled as such."""


@dataclass(frozen=True)
class Labels:
    """One set of classes in which a dataset is used."""

    classes: tuple[str, ...] = ()
    coding: Coding = field(default_factory=Coding)
    protocols: tuple[Protocol, ...] = (Protocol("native size"),)


@dataclass(frozen=True)
class Source:
    """One place that holds a whole dataset: a dataset on the Hugging Face hub, or a file on Google Drive."""

    title: str
    hub: str = ""
    drive: str = ""
    drive_folder: str = ""
    """With files that belong beside the other."""
    unofficial: bool = False
    """Not the authors' own. A run never downloads it."""


@dataclass(frozen=True)
class Official:
    title: str
    task: Task
    url: str
    """Where a person finds it."""
    sizes: dict[str, int]
    """Images by split, or under `all` where only the total is published."""
    labels: Labels = Labels()
    all_labels: Labels | None = None
    """For `classes: all`, where the papers merge some."""
    sources: tuple[Source, ...] = ()
    """In the order in which they are tried."""


_VGA, _QVGA = Size(640, 480), Size(320, 240)
_SUIM_MERGE = (0, 1, 0, 2, 3, 4, 5, 0)
"""Plants and sea-floor become background."""
_HUB, _DRIVE = "the Hugging Face hub", "Google Drive"
_SIS10K = Source(_DRIVE, drive="15MKRMWNe8OPteC4u1N-Y7d4kA3bqS5DN", drive_folder="1mUf7r9GScw4L-9H9pSGkdC6x7WSf1bf9")
_UIIS_CLASSES = ("fish", "reefs", "aquatic plants", "wrecks/ruins", "human divers", "robots", "sea-floor")


def _suim_protocols(merge: tuple[int, ...] | None) -> tuple[Protocol, ...]:
    return (
        Protocol("6 classes at 640x480", _VGA, merge),
        Protocol("6 classes at native size", None, merge),
        Protocol("SUIM's per-image IoU, 5 classes at 320x240", _QVGA, merge, per_image=True),
    )


OFFICIAL = {
    "suim": Official(
        "SUIM",
        "semantic",
        "https://irvlab.cs.umn.edu/resources/suim-dataset",
        {"train": 1525, "test": 110},
        Labels(("BW", "HD", "WR", "RO", "RI", "FV"), Coding(_SUIM_MERGE, True, 55), _suim_protocols(None)),
        Labels(
            ("BW", "HD", "PF", "WR", "RO", "RI", "FV", "SR"),
            Coding(tuple(range(8)), True, 55),
            (
                Protocol("8 classes at 640x480", _VGA),
                Protocol("8 classes at native size"),
                *_suim_protocols(_SUIM_MERGE),
            ),
        ),
        sources=(
            Source(_DRIVE, drive="1uEnlqKrlt6lITc_i80NTtb7iHGcO47sU"),
            Source(f"an unofficial copy on {_HUB}", hub="SatwikKambham/suim", unofficial=True),
        ),
    ),
    "dut": Official(
        "DUT-USEG",
        "semantic",
        "https://pan.baidu.com/s/1reLIM-qEO6GNgBiDRQ5XDg (code i6sp), or the UWSegFormer authors' copy in "
        "https://drive.google.com/drive/folders/1-qtLVDZzWg62khOEaPZXmM3I_8noA4WW",
        {"train": 1380, "test": 107},
        Labels(
            ("BW", "SC", "SU", "SL", "SF"),
            Coding((0, 3, 2, None, 1, None, 4, None), True),
            (Protocol("5 classes at 640x480", _VGA), Protocol("5 classes at native size")),
        ),
    ),
    "usis10k": Official(
        "USIS10K",
        "instance",
        "https://huggingface.co/datasets/LiamLian0727/USIS10K",
        {"train": 7442, "val": 1594, "test": 1596},
        Labels(_UIIS_CLASSES),
        sources=(Source(_HUB, hub="LiamLian0727/USIS10K"), Source(_DRIVE, drive="1LdjLPaieWA4m8vLV6hEeMvt5wHnLg9gV")),
    ),
    "uiis": Official(
        "UIIS",
        "instance",
        "https://huggingface.co/datasets/LiamLian0727/UIIS",
        {"train": 3937, "test": 691},
        Labels(_UIIS_CLASSES),
        sources=(Source(_HUB, hub="LiamLian0727/UIIS"), Source(_DRIVE, drive="1MwGvsr2kJgKBGbU3zoZlXiqSSiP1ysGR")),
    ),
    "sis10k": Official(
        "SIS10K",
        "instance",
        f"https://drive.google.com/file/d/{_SIS10K.drive}, with its annotations in "
        f"https://drive.google.com/drive/folders/{_SIS10K.drive_folder}",
        {"all": 10300},
        sources=(_SIS10K,),
    ),
}


def by_hand(name: str) -> str:
    """What follows "Fetch" in the remedy for a missing dataset."""
    return f"it from {OFFICIAL[name].url}, and then run `harness data add {name} PATH` or add --data {name}=FOLDER."


def official_labels(name: str, classes: str) -> Labels:
    """`classes` is the setting of that name. A dataset that is not one of the papers' has no fixed labels."""
    if name not in OFFICIAL:
        return Labels()
    official = OFFICIAL[name]
    return official.all_labels if classes == "all" and official.all_labels else official.labels
