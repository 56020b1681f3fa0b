"""The step that puts enhanced images in place of a dataset's own. Each image is enhanced once for all rows."""

from dataclasses import dataclass, replace
from pathlib import Path

from harness.data.layouts import paired
from harness.data.listing import IMAGE_SUFFIXES
from harness.data.model import Dataset, Split
from harness.engine.datasets import Datasets
from harness.engine.pretrained import existing
from harness.engine.store import KEY_LENGTH
from harness.errors import BlockedError
from harness.files import digest, file_digest
from harness.locks import locked
from harness.method import Enhancer
from harness.progress import Monitor
from harness.recipe import Recipe
from harness.registry import enhancers
from harness.settings import RunOptions
from harness.source import source_digests


@dataclass(frozen=True)
class Enhancement:
    enhancer: Enhancer
    recipe: Recipe
    source: Path | Split
    """Its weights, or the pairs to train it on."""
    folder: Path
    """Named by all that decides the images."""

    @property
    def weights(self) -> Path:
        return self.source if isinstance(self.source, Path) else self.folder / "weights.safetensors"

    def apply(self, dataset: Dataset, splits: list[str], device: str, monitor: Monitor) -> Dataset:
        from harness.compute.enhance import enhance_images, train_enhancer

        originals = (sample.image for split in splits for sample in dataset.splits[split].samples)
        enhanced = {image: self.folder / f"{file_digest(image)}.png" for image in originals}
        weights = self.weights
        with locked(self.folder):
            if isinstance(self.source, Split) and not weights.exists():
                monitor.say(f"training the enhancer {self.enhancer.name} on {len(self.source)} pairs")
                train_enhancer(self.enhancer, self.recipe, self.source.samples, weights, device, monitor)
            if missing := {path: image for image, path in enhanced.items() if not path.exists()}:
                enhance_images(self.enhancer, weights, missing, device, monitor)
        swapped = {
            name: replace(split, samples=tuple(replace(each, image=enhanced[each.image]) for each in split.samples))
            for name, split in dataset.splits.items()
            if name in splits
        }
        return replace(dataset, splits=swapped)


def find_enhancement(run: RunOptions, datasets: Datasets) -> Enhancement | None:
    if not run.enhancer:
        return None
    enhancer, request, pairs = enhancers()[run.enhancer], datasets.request, run.enhancer_pairs
    smoke = request.preset == "smoke"
    recipe = (
        enhancer.recipe.but(**{"steps": 4, "batch": 2, "micro_batch": None, **enhancer.smoke})
        if smoke
        else enhancer.recipe
    )
    if smoke and not pairs and (scenes := datasets.generated("pairs", smoke)):
        pairs = scenes / "train"
    source: Path | Split
    if run.enhancer_weights:
        source = existing(run.enhancer_weights, "enhancer_weights")
        content = file_digest(source)
    elif pairs:
        source = paired(pairs / "images", pairs / "reference", suffixes=IMAGE_SUFFIXES)
        content = digest([source.fingerprint, recipe.model_dump(mode="json")])
    else:
        raise BlockedError(
            f"the enhancer {enhancer.name} has no weights. Fetch them from {enhancer.url} and add "
            "--set enhancer_weights=FILE, or train it with --set enhancer_pairs=FOLDER."
        )
    key = digest([content, source_digests(enhancer.build.partition(":")[0], "harness.compute.enhance")])
    return Enhancement(enhancer, recipe, source, request.out / "enhanced" / f"{enhancer.name}-{key[:KEY_LENGTH]}")
