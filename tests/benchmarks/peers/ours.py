"""Our side of a row, through `harness.compute`, in each setting that a user can select on this machine."""

from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import product

from harness.compute.backend import autocast, open_device
from harness.compute.compiled import compiled, steady_parts
from harness.compute.loop import Session, Training
from harness.compute.models import Model
from harness.compute.predict import label_images
from harness.compute.serving import serving
from harness.nn import Images, SemanticNetwork
from harness.nn.cost import count_macs
from harness.progress import Monitor
from harness.recipe import Size
from harness.registry import methods
from harness.settings import layer, preset_layers, resolve
from tests.benchmarks.peers.bench import PEER

CPU = open_device("cpu")
BATCH = 2
"""In training, as in the peers' configs."""


def settings_of(name, size, preset="paper", **changes):
    """The rate is next to nothing, so that every step does the same work."""
    method = methods()[name]
    changes = {"size": str(size), "batch": BATCH, "micro_batch": BATCH, "lr": 1e-12, "steps": 10**6, **changes}
    return resolve(method, [*preset_layers(method, preset), layer(changes, "the benchmark")], name)


def whole_views(size):
    """Changes with which a training batch is its images at this size."""
    return {"scale": (1, 1), "augment": "crop", "resize": "stretch", "train_size": str(size)}


def first_image(batches, batch, original=None):
    inputs = batches.arguments(batch, CPU)[0]
    pixels, size = getattr(inputs, "pixels", inputs)[:1], batch["sizes"][0]
    return Images(pixels, [size], [original[::-1] if original else size])


def predict(network, images):
    if isinstance(network, SemanticNetwork):
        return label_images(network, images, Size(*images.originals[0][::-1]))[0]
    return network.predict(images)[0]


def macs_of(work):
    with count_macs() as macs:
        work()
    return macs.layers + macs.products


def _settings(bench, compiles):
    """Each one's name, its precision, and whether it is compiled."""
    for wanted, precision in product([False, True] if compiles else [False], bench.precisions):
        yield f"{precision}, compiled" if wanted else precision, precision, wanted


def _infer(work, network, precision):
    """All settings are served at once, so each names its own precision again."""
    with autocast(CPU, precision):
        return work(network)


def time_inference(bench, network, settings, work, peer=None, compiles=False):
    """`work` takes the network. Gives the times, and what the last call gave in each fp32 setting."""
    sides, results = {}, {}
    with ExitStack() as stack:
        for name, precision, wanted in _settings(bench, compiles or bench.flags.compile):
            if wanted and not steady_parts(network, settings.recipe, False):
                continue
            own = deepcopy(network) if sides else network
            chosen = replace(settings, run=settings.run.model_copy(update={"compile": wanted}))
            assert stack.enter_context(serving(own, chosen, CPU, precision, Monitor())) == wanted, "compiling failed"
            call = partial(_infer, work, own, precision)
            sides[name] = lambda name=name, call=call: results.update({name: call()})
        times = bench.turns(sides | ({PEER: peer} if peer else {}))
    return times, [result for name, result in results.items() if "fp32" in name]


def time_training(bench, network, batches, source, peer=None, calls=1):
    """`source` makes an iterator of micro-batches. Gives the times, the mean loss in fp32, and a step's MACs."""
    sides, trainings = {}, {}
    with ExitStack() as stack:
        for name, precision, wanted in _settings(bench, bench.flags.compile):
            model = Model(deepcopy(network) if trainings else network, None)
            trainings[name] = training = Training(model, batches, CPU, precision, Session(bench.folder / "saves"))
            step = partial(lambda training, loader: training.step([next(loader)]), training, source())
            if wanted:
                if not (parts := steady_parts(model.network, batches.recipe, True)):
                    continue
                assert stack.enter_context(compiled(parts, step, Monitor())), "compiling failed"
            sides[name] = step
        times = bench.turns(sides | ({PEER: peer} if peer else {}), calls=calls)
    macs = 3 * macs_of(lambda: network.loss(*batches.arguments(next(source()), CPU)))
    return times, trainings["fp32"]._log_losses(), macs
