"""The one training loop."""

import math
import pickle
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from harness.compute.backend import autocast, place
from harness.compute.batches import Batch, Batches
from harness.compute.models import Model
from harness.compute.optimiser import learning_rate, make_optimiser
from harness.errors import HarnessError, InputError
from harness.files import FORMAT, atomic
from harness.hardware import cores
from harness.nn import State
from harness.progress import Monitor

CHECKPOINT_SECONDS = 120.0
CURVE_POINTS = 400
MAX_LOADERS = 12
VALIDATION = "validation"

Validate = Callable[[], dict[str, float | None]]
"""Scores the network as it is now, by split. The score under VALIDATION chooses the weights."""


@dataclass
class History:
    step: int = 0
    seconds: float = 0.0
    losses: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    scores: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    kept_step: int | None = None
    """Of the best validation score so far."""


@contextmanager
def _deferred_stop() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM only sets the event, so that the step can end and be saved."""
    stop = threading.Event()

    def handle(*_: Any) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, handle) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Training:
    def __init__(self, model: Model, batches: Batches, device: torch.device, precision: str, checkpoint: Path) -> None:
        self.model, self.batches, self.device = model, batches, device
        self.precision, self.checkpoint = precision, checkpoint
        self.recipe = batches.recipe
        self.network: Any = place(model.network, device).train()
        self.optimiser = make_optimiser(self.network, self.recipe)
        self.total = self.recipe.total_steps(len(batches.samples))
        self.passes = self.recipe.batch // self.recipe.images_per_pass
        self.history = History()
        self.best: State | None = None
        self.unlogged: list[dict[str, Tensor]] = []
        """Loss terms wait on the device, since reading each at once would stall it."""

    def run(self, monitor: Monitor, validate: Validate | None = None) -> History:
        """Train from the checkpoint, if there is one, and leave the chosen weights in the network."""
        self._resume(monitor)
        history, count = self.history, self.recipe.validations if validate else 0
        validations = {math.ceil(self.total * index / count) for index in range(1, count + 1)}
        log_every = min(50, math.ceil(self.total / CURVE_POINTS))
        saved, start, remark = time.monotonic(), time.monotonic() - history.seconds, ""
        with _deferred_stop() as stop, monitor.stage("training", self.total, self.recipe.batch, history.step) as update:
            loader = self._loader()
            while history.step < self.total:
                self.step([next(loader) for _ in range(self.passes)])
                history.seconds = time.monotonic() - start
                if history.step % log_every == 0 or history.step == self.total:
                    remark = f"loss {self._log_losses():.4f}"
                if validate and history.step in validations:
                    self._validate(validate, monitor)
                stopping = stop.is_set()
                if stopping or time.monotonic() - saved > CHECKPOINT_SECONDS:
                    self._save()
                    saved = time.monotonic()
                if stopping:
                    monitor.say(f"saved at step {history.step}")
                    raise KeyboardInterrupt
                update(history.step, remark)
        self._check_weights()
        if self.best:
            self.model.restore(self.best)
        return history

    def step(self, micro_batches: list[Batch | InputError]) -> None:
        """One optimiser step on the mean loss of the micro-batches."""
        rate = learning_rate(self.recipe, self.history.step, self.total)
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["lr_factor"]
        for batch in micro_batches:
            if isinstance(batch, InputError):
                raise batch
            arguments = self.batches.arguments(batch, self.device)
            with autocast(self.device, self.precision):
                terms = self.network.loss(*arguments)
            loss = torch.stack([term.float() for term in terms.values()]).sum()
            (loss / len(micro_batches)).backward()
            self.unlogged.append({name: term.detach() for name, term in {**terms, "loss": loss}.items()})
        if self.recipe.clip:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.recipe.clip)
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.history.step += 1

    def _loader(self) -> Iterator[Any]:
        on_gpu = self.device.type == "cuda"  # On a CPU, the network needs every core itself.
        remaining = range(self.history.step * self.passes, self.total * self.passes)
        workers = min(MAX_LOADERS, cores() - 1, len(remaining) // 16) if on_gpu else 0
        batches: Any = self.batches
        if self.recipe.balance:
            _ = batches.chances  # Here, or each loader process would read every mask.
        # Its own generator keeps the loader from drawing on the random state that the checkpoint restored.
        return iter(
            DataLoader(
                batches, None, sampler=remaining, num_workers=workers, pin_memory=on_gpu, generator=torch.Generator()
            )
        )

    def _log_losses(self) -> float:
        terms = defaultdict(list)
        for each in self.unlogged:
            for name, term in each.items():
                terms[name].append(term.float())
        self.unlogged.clear()
        for name, values in terms.items():
            mean = torch.stack(values).mean().item()
            if not math.isfinite(mean):
                raise self._diverged(f"the loss term '{name}' is {mean}")
            self.history.losses.setdefault(name, []).append((self.history.step, mean))
        return self.history.losses["loss"][-1][1]

    def _check_weights(self) -> None:
        trained = (parameter for parameter in self.network.parameters() if parameter.requires_grad)
        if not torch.stack([parameter.isfinite().all() for parameter in trained]).all():
            raise self._diverged("weights are no longer finite")

    def _diverged(self, sign: str) -> HarnessError:
        remedy = f"Lower the rate, as with --set lr={self.recipe.lr / 10:g}."
        return HarnessError(f"training diverged: by step {self.history.step}, {sign}. {remedy}")

    def _validate(self, validate: Validate, monitor: Monitor) -> None:
        self._check_weights()
        history = self.history
        for split, score in validate().items():
            if score is None:
                continue
            earlier = history.scores.setdefault(split, [])
            if split == VALIDATION and all(score >= each for _, each in earlier):
                self.best, history.kept_step = self.model.own_state(), history.step
            earlier.append((history.step, score))
            monitor.say(f"step {history.step}: {split} score {score:.2f}")
        self.network.train()

    def _save(self) -> None:
        self._check_weights()
        state = {
            "format": FORMAT,
            "network": self.model.own_state(),
            "optimiser": self.optimiser.state_dict(),
            "history": vars(self.history),
            "unlogged": self.unlogged,
            "best": self.best,
            "random": torch.get_rng_state(),
            "cuda_random": torch.cuda.get_rng_state(self.device) if self.device.type == "cuda" else None,
        }
        with atomic(self.checkpoint) as draft, draft.open("wb") as file:
            torch.save(state, file)

    def _resume(self, monitor: Monitor) -> None:
        if not self.checkpoint.exists():
            return
        try:
            state = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        except (RuntimeError, pickle.UnpicklingError, EOFError, OSError):
            raise HarnessError(f"{self.checkpoint} is damaged. Delete it to train from the start.") from None
        self.model.restore(state["network"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.history, self.best = History(**state["history"]), state["best"]
        self.unlogged = [{name: term.to(self.device) for name, term in each.items()} for each in state["unlogged"]]
        torch.set_rng_state(state["random"])
        if self.device.type == "cuda" and state["cuda_random"] is not None:
            torch.cuda.set_rng_state(state["cuda_random"], self.device)
        monitor.say(f"resuming from step {self.history.step}")
