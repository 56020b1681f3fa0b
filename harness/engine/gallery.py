"""Choosing the test images that a report shows: each row's worst, each pair's most disputed, and some evenly spaced."""

import io
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from itertools import chain, combinations, zip_longest
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from PIL import Image

from harness.engine.outcome import Outcome
from harness.engine.previews import FEATURES, OVERLAYS, SCENES, opened
from reports.model import Gallery, Order, Scene

PAGE_BYTES, LEAST_BYTES = 4_000_000, 300_000
"""Of pictures. The galleries of a page share the first, and each gets at least the second."""
MOST_SCENES, MOST_PLACES = 150, 12_000
"""In one gallery. The second counts the entries of all its orders by dispute."""
SPACED = 4
_Ranking = tuple[np.ndarray, np.ndarray]
"""Test images from first to last, and the value of each image."""


class _Source:
    """The pictures beside one row's predictions."""

    def __init__(self, folder: Path, result: dict[str, Any], stack: ExitStack) -> None:
        self.folder, self.open = folder, cache(lambda name: opened(folder / name, stack))
        per_image = result.get("per_image", {})
        self.metric = per_image.get("metric", "")
        self.scores = dict(zip(per_image.get("names", ()), per_image.get("scores", ()), strict=True))
        self.whole = bool(self.scores and self.open(OVERLAYS)[0])
        self.places = {name: at for at, name in enumerate(self.scores if self.whole else result.get("examples", ()))}
        self.maps = self.open(FEATURES)[1].get("maps", []) if self.whole else []

    def read(self, archive: str, entry: str) -> bytes:
        with suppress(KeyError, BadZipFile, zlib.error):
            if entries := self.open(archive)[0]:
                return entries.read(entry)
        return b""

    def picture(self, name: str, kind: str) -> bytes:
        if (place := self.places.get(name)) is None:
            return b""
        if self.whole:
            archive = OVERLAYS if kind == "prediction" else SCENES
            return self.read(archive, f"{place}.{'jpg' if kind == 'image' else 'png'}")
        example = self.folder / "examples" / f"{place}-{kind}.jpg"  # Release 0.1.0 kept six, ready painted.
        return example.read_bytes() if example.is_file() else b""

    def features(self, name: str) -> dict[str, bytes]:
        place = self.places.get(name)
        return {title: self.read(FEATURES, f"{place}-{number}.png") for number, title in enumerate(self.maps)}


def make_gallery(outcomes: Mapping[str, Outcome], galleries: int = 1, pinned: Sequence[str] = ()) -> Gallery | None:
    """`outcomes` are by row label. The page has so many `galleries`. The `pinned` images come whatever their size."""
    budget = max(PAGE_BYTES // galleries, LEAST_BYTES)
    with ExitStack() as stack:
        sources = {
            label: _Source(outcome.predictions.parent, outcome.result, stack)
            for label, outcome in outcomes.items()
            if outcome.predictions and outcome.result
        }
        sources = {label: source for label, source in sources.items() if source.places}
        pictured = (each for each in sources.values() if each.whole and each.open(SCENES)[0])
        if not (fullest := next(pictured, None) or next((each for each in sources.values() if not each.whole), None)):
            return None
        facts = fullest.open(SCENES)[1]
        names = list(fullest.places)
        worst = {label: _by_score(source, names) for label, source in sources.items() if source.whole and fullest.whole}
        disputed = _by_dispute(sources, len(names)) if fullest.whole else {}
        asked = [fullest.places[name] for name in pinned if name in fullest.places]
        few = [
            fullest.places[name]
            for each in sources.values()
            if not each.whole
            for name in each.places
            if name in fullest.places
        ]
        spaced = np.unique(((np.arange(SPACED) + 0.5) * len(names) / SPACED).astype(int)).tolist()
        chosen: dict[int, Scene] = {}
        for index in dict.fromkeys(
            [*asked, *spaced, *few, *_turns(worst.values(), disputed.values()), *range(len(names))]
        ):
            if index not in asked and chosen and (budget <= 0 or len(chosen) >= MOST_SCENES):
                break
            if scene := _scene(names[index], fullest, sources):
                chosen[index] = scene
                maps = (picture for each in scene.features.values() for picture in each.values())
                budget -= sum(map(len, (scene.image, scene.truth, *scene.predictions.values(), *maps)))
    if not chosen:
        return None
    kept = np.array(sorted(chosen))
    classes = zip(facts.get("classes", ()), facts.get("colours", ()), strict=True)
    return Gallery(
        rows=list(sources),
        scenes=[chosen[index] for index in kept.tolist()],
        total=outcomes[next(iter(sources))].result["data"]["images"]["test"],
        spaced=[names[index] for index in spaced],
        metric=fullest.metric,
        colours={name: f"#{bytes(colour).hex()}" for name, colour in classes},
        worst={label: _order(ranking, kept) for label, ranking in worst.items()},
        disputed={pair: _order(each, kept)[: max(3, MOST_PLACES // len(disputed))] for pair, each in disputed.items()},
    )


def _by_score(source: _Source, names: list[str]) -> _Ranking:
    """An image without a score has no place."""
    scores = np.array([source.scores.get(name) for name in names], float)
    return np.argsort(scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))], scores


def _by_dispute(sources: Mapping[str, _Source], count: int) -> dict[tuple[str, str], _Ranking]:
    stored = {label: source.read(OVERLAYS, "sketches") for label, source in sources.items() if source.whole}
    sketches = {label: np.frombuffer(each, np.uint8).reshape(count, -1) for label, each in stored.items() if each}
    rankings = {}
    for first, second in combinations(sketches, 2):
        differing = sketches[first] != sketches[second]
        shares = 100.0 * differing.view(np.uint8).sum(1, dtype=np.uint16) / differing.shape[1]
        rankings[first, second] = np.argsort(-shares, kind="stable"), shares
    return rankings


def _turns(*groups: Iterable[_Ranking]) -> Iterator[int]:
    """The groups take turns. Within one, every ranking's first comes before any second."""
    depths = (zip_longest(*(order[:MOST_SCENES].tolist() for order, _ in group)) for group in groups)
    queues = [dict.fromkeys(chain.from_iterable(each)) for each in depths]
    return (index for turn in zip_longest(*queues) for index in turn if index is not None)


def _scene(name: str, fullest: _Source, sources: Mapping[str, _Source]) -> Scene | None:
    try:
        size = Image.open(io.BytesIO(image := fullest.picture(name, "image"))).size
    except OSError:
        return None
    return Scene(
        name,
        size,
        image,
        fullest.picture(name, "truth"),
        {label: source.picture(name, "prediction") for label, source in sources.items()},
        {label: source.scores.get(name) for label, source in sources.items()},
        {label: source.features(name) for label, source in sources.items() if source.maps},
    )


def _order(ranking: _Ranking, kept: np.ndarray) -> Order:
    order, values = ranking
    places = np.flatnonzero(np.isin(order, kept))
    images = order[places]
    return list(zip(kept.searchsorted(images).tolist(), (places + 1).tolist(), values[images].tolist(), strict=True))
