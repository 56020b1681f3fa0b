"""Taking a method through the engine at the smoke preset's size, on generated scenes."""

import pickle
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.conformance.agreement import difference, is_telling
from harness.conformance.findings import Breach, Finding, Inconclusive, attempt, require
from harness.conformance.probes import Probes
from harness.conformance.scenes import write_orders
from harness.data.load import load_dataset
from harness.engine.execute import execute
from harness.engine.outcome import Outcome
from harness.errors import some
from harness.hardware import choose_device
from harness.method import Method
from harness.progress import console
from harness.recipe import Recipe
from harness.settings import Layer, RunOptions, layer, preset_layers, resolve
from harness.suite.document import Document
from harness.suite.load import Suite, validate
from harness.suite.plan import Request, make_plan
from harness.suite.table import Origin, make_table

DATASET = "check"
BRIEFLY = {"steps": 40, "optimizer": "adamw", "lr": 0.002, "param_rules": [], "schedule": "constant", "scale": [1, 1]}
"""Just long enough that most networks' predictions depend on the image."""
LONGER = {"steps": 100, "size": "128x96"}


@dataclass
class _Trial:
    method: Method
    changes: Layer
    device: str
    folder: Path

    def __post_init__(self) -> None:
        self.forwards, self.backwards = write_orders(self.folder)
        self.schedule: dict[str, Any] = BRIEFLY
        self.trained = Outcome()

    def description(self) -> None:
        method = self.method
        taken = sorted(type(method.options).model_fields.keys() & {*Recipe.model_fields, *RunOptions.model_fields})
        require(not taken, f"its option {some(taken)} has the name of another setting. Rename it.")
        for preset in ("paper", "quick", "smoke"):
            for name, values in {"": {}, **method.datasets}.items():
                resolve(method, [layer(values, f"its recipe for {name}"), *preset_layers(method, preset)], preset)
        try:
            pickle.loads(pickle.dumps(method))
        except (pickle.PicklingError, AttributeError, TypeError):
            raise Breach("it cannot be sent to another process. Define its options at the top of a module.") from None

    @cached_property
    def probes(self) -> Probes:
        settings = resolve(self.method, [*preset_layers(self.method, "smoke"), self.changes], self.method.name)
        dataset = load_dataset(DATASET, self.method.task, self.forwards, settings.run.classes)
        return Probes(settings, dataset, self.device)

    def _run(self, data: Path, cost_only: bool = False, **changes: Any) -> Outcome:
        suite = {"dataset": DATASET, "presets": {"smoke": self.schedule}, "rows": [{"method": self.method.name}]}
        document = Document("the check", suite)
        table = make_table(DATASET, Origin(validate(document), document, Path()), self.method)
        asked = {**self.changes, **layer(changes, document.name)}
        out = self.folder / "runs"
        request = Request(
            "smoke", data={DATASET: data}, changes=asked, device=self.device, out=out, cost_only=cost_only
        )
        out.mkdir(exist_ok=True)
        [outcome] = execute(make_plan(Suite(DATASET, DATASET, [table]), request), request).values()
        if outcome.status in ("failed", "blocked"):
            if (log := (outcome.run or out) / "log.txt").exists():  # It goes with the folder.
                console.print(log.read_text(encoding="utf-8"))
            raise Breach(re.sub(r" \(the traceback is in .*\)", "", " ".join(outcome.messages)))
        return outcome

    def profiling(self) -> str:
        costs = self._run(self.forwards, cost_only=True).profile
        require(costs["params"], "no parameter is counted. List in `training_only` just what prediction does not use.")
        require(costs["gflops_full"], "no operation is counted. Declare the cost with harness.nn.declare_macs.")
        return (
            f"{costs['params']:,} parameters, {costs['gflops']:.3g} GFLOPs, {costs['fps']:.3g} FPS at {costs['size']}"
        )

    def training(self) -> str:
        self.trained = self._run(self.forwards)
        if not self._is_telling and not self.changes.keys() >= LONGER.keys():
            self.schedule = BRIEFLY | LONGER
            self.trained = self._run(self.forwards)
        curve = self.trained.history["losses"]["loss"]
        return f"the loss went from {curve[0][1]:.3g} to {curve[-1][1]:.3g} in {curve[-1][0]} steps"

    @property
    def _is_telling(self) -> bool:
        return bool(self.trained.predictions and is_telling(self.trained.predictions))

    def _difference(self, data: Path, **changes: Any) -> str:
        """From the trained network's predictions, of one built with another seed and given the stored weights."""
        assert self.trained.run and self.trained.predictions
        seed = self.probes.settings.run.seed ^ 1
        again = self._run(data, weights=self.trained.run / "weights.safetensors", seed=seed, **changes)
        assert again.predictions
        return difference(self.trained.predictions, again.predictions, data == self.backwards)

    @cached_property
    def _rebatched(self) -> str:
        return self._difference(self.backwards, test_batch=3)

    def reloading(self) -> None:
        found = self._rebatched and self._difference(self.forwards)  # Only a difference needs its cause found.
        require(
            not found,
            f"after saving and loading, {found}. Keep all that it draws or learns in parameters or buffers, "
            "and draw nothing while it predicts.",
        )
        self._require_telling()

    def batching(self) -> None:
        require(
            not self._rebatched,
            f"in other batches and another order, {self._rebatched}. "
            "Predict each image by itself, and keep nothing between calls.",
        )
        self._require_telling()

    def _require_telling(self) -> None:
        if not self._is_telling:
            raise Inconclusive("its predictions agree, but are nearly blank. Train longer, as with --set steps=400.")


def check_method(method: Method, changes: Layer, device: str | None) -> Iterator[Finding]:
    """A check is skipped when one that it builds on has failed."""
    if changes:  # A wrong flag is bad input, and no fault of the method's.
        resolve(method, [*preset_layers(method, "smoke"), changes], method.name)
    spec = choose_device(device).spec
    with tempfile.TemporaryDirectory(prefix="harness-check-") as folder:
        trial = _Trial(method, changes, spec, Path(folder))
        stages: list[dict[str, Callable[[], str | None]]] = [
            {"description": trial.description},
            {"building": lambda: trial.probes.building()},
            {"loss": lambda: trial.probes.loss(), "predicting": lambda: trial.probes.predicting()},
            {"profiling": trial.profiling},
            {"training": trial.training},
            {"reloading": trial.reloading},
            {"batching": trial.batching},
        ]
        failed = False
        for stage in stages:
            found = [Finding(name, "skipped") if failed else attempt(name, action) for name, action in stage.items()]
            failed = failed or any(each.status == "failed" for each in found)
            yield from found
