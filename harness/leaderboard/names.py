"""What a test set is called. Its labels decide that, not the name under which it was given."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

from harness.data.catalog import OFFICIAL
from harness.leaderboard.entry import Data


@dataclass(frozen=True)
class Known:
    name: str
    """For `--data`."""
    title: str
    about: str
    truths: tuple[str, ...]
    """One digest for each set of classes."""


KNOWN = (
    Known(
        "suim",
        "SUIM",
        "Labelled by Islam et al., Semantic Segmentation of Underwater Imagery: Dataset and Benchmark (IROS 2020).",
        ("8bc4de47eb4fdb0cc90846955f98ed56", "06fd89f49c18fcd9101eed8f00020f7e"),
    ),
    Known(
        "uiis-sample",
        "Underwater instance sample",
        "560 images, stretched to 640x640 with added blur and noise, in a split of our own. Scores on them are not "
        "comparable with any paper. From the Roboflow export deep-learning-uhyyo/underwater-instance-segmentation v3 "
        "(CC BY 4.0) of images labelled by Lian et al., WaterMask (ICCV 2023).",
        ("6a31f6231f18e4712d3dc5ed6dd9f3dd", "b6c9047b629b9346c5f3e3988c7d3e75"),
    ),
)


def known(truth: str) -> Known | None:
    return next((each for each in KNOWN if truth in each.truths), None)


def title_and_about(data: Data) -> tuple[str, str]:
    if data.generated:
        return "Generated scenes", "Drawn by harness. These are not photographs."
    if found := known(data.truth):
        return found.title, found.about
    official = OFFICIAL.get(data.name)
    if official and data.official and not any(each.name == data.name for each in KNOWN):
        return official.title, "The test split has the official size and classes."
    taken = [*OFFICIAL, *(each.title for each in OFFICIAL.values()), *(each.name for each in KNOWN)]
    if slug(data.name) in map(slug, taken):
        return f"Unlisted data {data.truth[:6]}", "It was given under a known dataset's name, and is not that test set."
    return data.name, "The submitter's own data."


def slug(text: str, most: int = 48) -> str:
    """For a file name or a link."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9]+", "-", plain)[:most].strip("-") or "unnamed"


class Ids:
    """Names of pages, each used once."""

    def __init__(self) -> None:
        self.given: dict[str, str] = {}
        self._taken: set[str] = set()
        self._numbers: Counter[str] = Counter()

    def new(self, text: str) -> str:
        id = stem = slug(text, 140)
        while id in self._taken:
            self._numbers[stem] += 1
            id = f"{stem}-{self._numbers[stem] + 1}"
        self._taken.add(id)
        return id

    def of(self, text: str) -> str:
        """The same for the same text."""
        if text not in self.given:
            self.given[text] = self.new(text)
        return self.given[text]
