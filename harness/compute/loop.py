"""The one training loop."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn

from harness.compute import memory
from harness.compute.backend import autocast, place
from harness.compute.batches import Batch, Batches
from harness.compute.compiled import REPAID_FROM, compiled, steady_parts
from harness.compute.feed import feed, seed_micro_batch
from harness.compute.history import History
from harness.compute.models import Model
from harness.compute.optimiser import learning_rate, make_optimiser
from harness.compute.saves import Saves
from harness.compute.team import Team
from harness.errors import HarnessError, InputError
from harness.files import write_record
from harness.nn import State
from harness.progress import Monitor
from harness.stopping import Stop

CURVE_POINTS = 400
REHEARSE_FROM = 20
"""Fewer micro-batches than this run out of memory early enough by themselves."""


@dataclass(frozen=True)
class Session:
    """How training is run and watched."""

    checkpoints: Path
    monitor: Monitor = field(default_factory=Monitor)
    checkpoint_seconds: float = 120.0
    team: Team = field(default_factory=Team)
    validate: Callable[[], dict[str, float | None]] | None = None
    """Scores the network as it is now, by split. The score under VALIDATION chooses the weights."""
    watch: Callable[[History], None] = lambda _: None
    """Called whenever a curve has grown."""
    compile: bool | Literal["auto"] = False


class _Loss(nn.Module):
    """Gradients are exchanged only for what `forward` computes."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, *arguments: Any) -> dict[str, Tensor]:
        return self.network.loss(*arguments)


class Training:
    def __init__(self, model: Model, batches: Batches, device: torch.device, precision: str, session: Session) -> None:
        self.model, self.batches, self.device, self.precision = model, batches, device, precision
        self.session, self.team, self.saves = session, session.team, Saves(session.checkpoints)
        self.recipe = batches.recipe
        self.network: Any = place(model.network, device).train()
        self.loss: nn.Module = _Loss(self.network)
        self.optimiser = make_optimiser(self.network, self.recipe)
        self.total = self.recipe.total_steps(len(batches.samples))
        self.passes = self.recipe.batch // self.recipe.images_per_pass
        self.history = History()
        self.best: State | None = None
        self.validated = 0
        self.unread: list[tuple[int, list[str], Tensor]] = []
        """Loss terms by micro-batch. They wait on the device, since reading each at once would stall it."""
        self.unlogged: list[dict[str, float]] = []

    def run(self) -> History:
        """Train from the newest checkpoint, if there is one, and leave the chosen weights in the network."""
        self._resume()
        indices = [index for step in range(self.history.step, self.total) for index in self._own_indices(step)]
        if len(indices) >= REHEARSE_FROM and not self._fits():
            raise self._out_of_memory()
        with self._compiled() as is_compiled:
            self.history.compiled |= is_compiled
            self.loss = self.team.join_gradients(self.loss)
            self._train(indices)
        self.team.share_buffers(self.network)
        if self.best:
            self.model.restore(self.best)
        return self.history

    def _compiled(self) -> AbstractContextManager[bool]:
        """Decided by the whole run's size and never by a clock, so that a resumed run computes as it did."""
        asked, recipe = self.session.compile, self.recipe
        pixels = self.total * recipe.batch * math.prod(recipe.train_size or recipe.size)
        wanted = pixels >= REPAID_FROM[self.device.type] if asked == "auto" else asked
        # A graph's replay overwrites the gradients of the pass before.
        graphs = asked is True and self.device.type == "cuda" and self.passes == 1
        parts = steady_parts(self.network, recipe, training=True) if wanted and self.history.step < self.total else []
        return compiled(parts, self._fits, self.session.monitor, graphs=graphs)

    def _train(self, indices: list[int]) -> None:
        history, session, stop = self.history, self.session, Stop()
        count = self.recipe.validations if session.validate else 0
        validations = {math.ceil(self.total * index / count) for index in range(1, count + 1)}
        log_every = min(50, math.ceil(self.total / CURVE_POINTS))
        first, saved, start, remark = history.step, time.monotonic(), time.monotonic() - history.seconds, ""
        with (
            stop.deferred(),
            session.monitor.stage("training", self.total, self.recipe.batch, first) as update,
            closing(feed(self.batches, indices, self.device)) as loader,
        ):
            while True:
                if history.step in validations and history.step > self.validated:
                    with stop.at_once():
                        self._validate()
                if history.step == self.total:
                    break
                micro_batches = [next(loader) for _ in self._own_indices(history.step)]
                with memory.within_memory(self.device) if history.step == first else nullcontext():
                    if memory.runs_out(lambda: self.step(micro_batches), self.device):  # noqa: B023
                        raise self._out_of_memory()
                history.seconds = time.monotonic() - start
                if history.step % log_every == 0 or history.step == self.total:
                    remark = f"loss {self._log_losses():.4f}"
                wishes = self.team.gather((stop.asked, time.monotonic() - saved >= session.checkpoint_seconds))
                stopping, due = map(any, zip(*wishes, strict=True))
                if stopping or due or history.step in validations:
                    self._save()
                    saved = time.monotonic()
                if stopping:
                    session.monitor.say(f"saved at step {history.step}")
                    raise KeyboardInterrupt
                update(history.step, remark)
            self._check_weights()
            if stop.asked:  # After the last look at it.
                self._save()
                raise KeyboardInterrupt

    def step(self, micro_batches: list[Batch | InputError]) -> None:
        """One optimiser step on the mean loss of the whole team's micro-batches. These are this member's."""
        rate = learning_rate(self.recipe, self.history.step, self.total)
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["lr_factor"]
        indices = self._own_indices(self.history.step)
        for index, batch in zip(indices, micro_batches, strict=True):
            if isinstance(batch, InputError):
                raise batch
            seed_micro_batch(self.batches.seed, index, self.device)
            arguments = self.batches.arguments(batch, self.device)
            with nullcontext() if index == indices[-1] else self.team.alone(self.loss):
                with autocast(self.device, self.precision):
                    terms = self.loss(*arguments)
                values = torch.stack([term.float() for term in terms.values()])
                (values.sum() * (self.team.size / self.passes)).backward()
            self.unread.append((index, list(terms), values.detach()))
        if self.recipe.clip:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.recipe.clip)
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.history.step += 1

    def _own_indices(self, step: int) -> range:
        return range(step * self.passes + self.team.rank, (step + 1) * self.passes, self.team.size)

    def _spare_bytes(self) -> int:
        """The optimiser's state where it has none yet, the gradients that wait, and a team's copy of them."""
        states = 0 if self.optimiser.state else 1 if self.recipe.optimizer == "sgd" else 2
        return (states + 1 + (self.team.size > 1)) * sum(
            each.nbytes for each in self.network.parameters() if each.requires_grad
        )

    def _fits(self) -> bool:
        images = self.recipe.images_per_pass
        return memory.fits(self.network, self.batches, images, self.device, self.precision, self._spare_bytes())

    def _out_of_memory(self) -> HarnessError:
        self.team.part(self.loss)
        return memory.out_of_memory(self.network, self.batches, self.device, self.precision, self._spare_bytes())

    def _read_losses(self) -> None:
        values = iter(torch.cat([each for _, _, each in self.unread]).tolist() if self.unread else ())
        own = [(index, {name: next(values) for name in names}) for index, names, _ in self.unread]
        self.unread.clear()
        for index, terms in sorted(each for member in self.team.gather(own) for each in member):
            for name, value in terms.items():
                if not math.isfinite(value):
                    raise self._diverged(f"at step {index // self.passes + 1}, the loss term '{name}' is {value}")
            self.unlogged.append({**terms, "loss": math.fsum(terms.values())})

    def _log_losses(self) -> float:
        self._read_losses()
        loss = self.history.add_losses(self.unlogged)
        self.unlogged.clear()
        self.session.watch(self.history)
        return loss

    def _check_weights(self) -> None:
        trained = (parameter for parameter in self.network.parameters() if parameter.requires_grad)
        if not torch.stack([parameter.isfinite().all() for parameter in trained]).all():
            raise self._diverged(f"by step {self.history.step}, weights are no longer finite")

    def _diverged(self, sign: str) -> HarnessError:
        saves = self.saves.newest_first()
        kept = f"The last good checkpoint is {saves[0]}" if saves else "That is before the first checkpoint"
        return HarnessError(
            f"training diverged: {sign}. {kept}. Lower the rate, as with --set lr={self.recipe.lr / 10:g}."
        )

    def _validate(self) -> None:
        assert self.session.validate
        self.team.share_buffers(self.network)
        with torch.compiler.set_stance("force_eager") if self.history.compiled else nullcontext():
            scores = self.session.validate()
        for split, score in scores.items():
            if score is not None:
                if self.history.add_score(split, score):
                    self.best = self.model.own_state()
                self.session.monitor.say(f"step {self.history.step}: {split} score {score:.2f}")
        self.validated = self.history.step
        self.session.watch(self.history)
        self.network.train()

    def _save(self) -> None:
        """No random state is in it, since each micro-batch seeds its own."""
        self._read_losses()
        self._check_weights()
        if self.team.leads:
            history = self.history
            weights = {"network": self.model.own_state(), "optimiser": self.optimiser.state_dict(), "best": self.best}
            course = {"history": vars(history), "unlogged": self.unlogged, "validated": self.validated}
            self.saves.write(history.step, {**weights, **course})
            progress = {"step": history.step, "total": self.total, "seconds": history.seconds}
            write_record(self.saves.folder / "progress.json", progress)
        self.team.gather(None)  # A member that left now would end the team in mid-save.

    def _resume(self) -> None:
        if state := self.saves.read(self.session.monitor):
            self.model.restore(state["network"])
            self.optimiser.load_state_dict(state["optimiser"])
            self.history, self.best = History(**state["history"]), state["best"]
            self.unlogged, self.validated = state["unlogged"], state["validated"]
            self.session.monitor.say(f"resuming from step {self.history.step}")
