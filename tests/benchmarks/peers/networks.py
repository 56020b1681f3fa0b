"""Networks beside their peers. The peer draws and calibrates the weights, and we import them."""

from dataclasses import replace
from functools import partial
from itertools import repeat
from statistics import fmean

import torch

from harness.compute.feed import feed
from harness.compute.models import build_network
from harness.compute.serving import serving
from harness.compute.train import make_batches
from harness.data.load import load_dataset
from harness.nn import load_strictly
from harness.progress import Monitor
from harness.recipe import Size
from tests.benchmarks.peers import data, ours
from tests.benchmarks.peers.table import rows_of
from tests.methods import mmdet_parity, mmseg_parity, test_query_parity, test_rcnn_parity

BASELINES = ["segformer", "fcn", "pspnet", "deeplabv3plus", "unet", "pidnet", "ddrnet", "swin-upernet"]
DETECTORS = ["mask-rcnn", "pointrend", "queryinst", "mask2former"]
OPTIONS = {"segformer": {"segformer_variant": "mmseg"}, "pointrend": {"std": (1, 1, 1)}}
TRAINING_IMAGES = 64
"""Taken evenly from the training split. A run of the benchmark reads few of them twice."""


def exchange(bench, library, given, *request):
    """Has the peer load a model for these inputs, and gives what it wrote."""
    torch.save(given, file := bench.folder / "exchange.pt")
    bench.peer(library)("load", *request, file)
    return torch.load(file, weights_only=True)


def scene_batch(bench, settings):
    dataset = load_dataset("scenes", settings.method.task, data.scenes(bench, settings.recipe.size))
    batches = make_batches(settings, dataset)
    return batches, batches[0]


class Pair:
    """One method on both sides, with one batch of generated scenes."""

    def __init__(self, bench, name, size, **options):
        self.bench, self.name, self.size = bench, name, size
        self.settings = ours.settings_of(name, size, **ours.whole_views(size), **OPTIONS.get(name, {}), **options)
        self.batches, self.batch = scene_batch(bench, self.settings)
        self.theirs = self.load(*self.batches.arguments(self.batch, ours.CPU))
        self.peer = bench.peer(self.library)
        self.network = build_network(self.settings, self.classes, True)
        self.network.import_checkpoint(self.theirs.pop("state"))

    def inference(self, compiles=False, **facts):
        work = partial(ours.predict, images=ours.first_image(self.batches, self.batch))
        peer = partial(self.peer, "inference")
        times, results = ours.time_inference(self.bench, self.network, self.settings, work, peer, compiles)
        checked, macs = [self.compare(each) for each in results][-1], ours.macs_of(lambda: work(self.network))
        return rows_of(f"`{self.name}` inference, {self.size}", times, macs=macs, checked=checked, **facts)

    def training(self, **facts):
        """The sides draw their own dropout and samples, so their losses are only near each other."""
        rows, (loss, theirs) = self.steps("step", self.batches, partial(repeat, self.batch), "training", **facts)
        assert 0.75 < loss / theirs < 1.33, f"the sides do different work: mean loss {loss:.3g} and {theirs:.3g}"
        return [replace(row, checked=f"mean loss {loss:.3g} and {theirs:.3g}") for row in rows]

    def steps(self, title, batches, source, request, calls=1, **facts):
        """The rows, and each side's mean loss."""
        losses = []
        times, loss, macs = ours.time_training(
            self.bench, self.network, batches, source, lambda: losses.append(self.peer(request)), calls
        )
        work = f"`{self.name}` training {title}, {ours.BATCH} images of {self.size}"
        return rows_of(work, times, macs=macs, **facts), (loss, fmean(losses))


class SemanticPair(Pair):
    library, classes = "mmseg", mmseg_parity.CLASSES

    def load(self, images, labels):
        return exchange(self.bench, self.library, {"images": images.contiguous(), "labels": labels}, self.name)

    def compare(self, labels):
        equal, classes = (labels == self.theirs["labels"]).float().mean(), len(labels.unique())
        checked = f"{equal:.2%} of pixels equal, {classes} classes"
        assert equal > 0.999 and classes > 1, f"the sides do different or trivial work: {checked}"
        return checked


class InstancePair(Pair):
    """On ResNet-50, with the configs' own numbers of proposals, regions, queries and points."""

    library, classes = "mmdet", mmdet_parity.CLASSES

    def __init__(self, bench, name, size):
        if name in test_rcnn_parity.CASES:
            config, overrides, options = test_rcnn_parity.CASES[name]
            self.request = {"config": config, "overrides": overrides, "spreads": test_rcnn_parity.SPREADS}
        else:
            case, options = test_query_parity.CASES[name], {}
            overrides = {key: value for key, value in case["overrides"].items() if key.endswith("class_weight")}
            self.request = {"config": case["config"], "overrides": overrides, "spreads": case["spreads"]}
        super().__init__(bench, name, size, backbone="resnet50", **options)

    def load(self, images, targets):
        bgr = getattr(self.settings.options, "caffe", False)
        pixels = (images.pixels.flip(1) if bgr else images.pixels).contiguous()
        given = {**self.request, **vars(images), "pixels": pixels, "classes": self.classes}
        return exchange(self.bench, self.library, given | {"targets": [vars(each) for each in targets]})

    def compare(self, found):
        """Rounding may tip a near tie, in suppression or at the cut, so not every detection need have its equal."""
        theirs = self.theirs
        own, other = found.masks.flatten(1).float(), theirs["masks"].flatten(1).float()
        areas = other.sum(1)
        same = own.sum(1)[:, None] + areas - 2 * own @ other.T <= 1 + 0.01 * areas
        same &= (found.labels[:, None] == theirs["labels"]) & ((found.scores[:, None] - theirs["scores"]).abs() < 1e-3)
        equal, sizeable = int(same.any(0).sum()), int((areas > 20).sum())
        checked = f"{equal} of {len(other)} detections equal, {sizeable} over 20 pixels"
        assert len(own) == len(other) and equal >= 0.95 * len(other), f"the sides do different work: {checked}"
        assert sizeable >= 10, f"the work is trivial: {checked}"
        return checked


def segformer_training(bench):
    """With the whole recipe's augmentation, from files. Each side draws its own views, so losses cannot be compared."""
    pair, (_, dataset, title) = SemanticPair(bench, "segformer", bench.flags.size), data.suim(bench)
    with serving(pair.network, pair.settings, ours.CPU, "fp32", Monitor()):
        checked = pair.compare(ours.predict(pair.network, ours.first_image(pair.batches, pair.batch)))
    batches = make_batches(ours.settings_of("segformer", pair.size), dataset)
    batches = replace(batches, samples=batches.samples[:: max(1, len(batches.samples) // TRAINING_IMAGES)])
    folder = data.for_mmseg(bench.folder / "train", batches.samples, dataset)
    pair.peer("open_loader", folder, dataset.classes, pair.size, batches.recipe.scale, ours.BATCH)
    source = partial(feed, batches, range(10**6), ours.CPU)
    work = f"step with loading {title}"
    yield from pair.steps(work, batches, source, "training_from_files", 2, target="5", checked=checked)[0]


def segformer_inference(bench):
    yield from SemanticPair(bench, "segformer", bench.flags.size).inference(not bench.flags.eager, target="3 in fp32")


def baseline(name, bench):
    pair = SemanticPair(bench, name, bench.flags.baseline_size)
    yield from pair.inference(target="1 in fp32", mean_of="Baselines' inference")
    yield from pair.training(target="1 in fp32", mean_of="Baselines' training")


def detector(name, bench):
    pair = InstancePair(bench, name, bench.flags.instance_size)
    yield from pair.inference(target="2")
    yield from pair.training(target="2")


def sam_encoder(bench):
    side, peer = bench.flags.sam_side, bench.peer("sam")
    given = exchange(bench, "sam", {}, side)
    settings = ours.settings_of("sam-mask", Size(side, side), encoder="vit-b")
    network = build_network(settings, 1, True)
    load_strictly(network.sam.image_encoder, given["state"])
    pixels = given["pixels"].contiguous(memory_format=torch.channels_last)

    def encode(network):
        return network.sam.image_encoder(pixels)[0]

    times, results = ours.time_inference(bench, network, settings, encode, partial(peer, "inference"))
    peer("write_embedding", file := bench.folder / "embedding.pt")
    expected = torch.load(file, weights_only=True)
    gap = max((each - expected).abs().max() for each in results)
    checked = f"embeddings of deviation {expected.std():.1f} differ by {gap:.0e}"
    assert gap < 1e-3 and expected.std() > 0.1, f"the sides do different or trivial work: {checked}"
    macs = ours.macs_of(lambda: encode(network))
    yield from rows_of(f"SAM ViT-B encoder, {side}x{side}", times, target="2.5", macs=macs, checked=checked)
