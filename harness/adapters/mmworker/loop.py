"""A loop for MMEngine's runner that counts steps, is scored by the harness, and resumes at any step."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from mmengine.runner import BaseLoop, Runner

from . import state
from .batches import Batches, reseed
from .config import Node
from .link import Link, RefusalError

CURVE_POINTS = 400


class Loop(BaseLoop):
    """The config's epochs are spread evenly over the steps, so its hooks and schedulers keep their places."""

    def __init__(
        self, runner: Runner, loader: Any, link: Link, plan: Node, start: Callable[[], None], score: Callable[[], Node]
    ) -> None:
        super().__init__(runner, loader)
        self.link, self.plan, self.start, self.score = link, plan, start, score
        self.max_iters, self.max_epochs, self.iter, self.epoch = plan["total"], plan["epochs"], 0, 0
        self.checkpoint = Path(plan["checkpoint"])
        self.history: Node = {"step": 0, "seconds": 0.0, "losses": {}, "scores": {}, "kept_step": None}
        self.unlogged: list[dict[str, torch.Tensor]] = []
        self.kept: state.State | None = None
        """The best on the validation split, or else those of the last step."""

    def run(self) -> None:
        runner, plan, passes = self.runner, self.plan, self.plan["passes"]
        self._resume() if self.checkpoint.exists() else self.start()
        runner.optim_wrapper.initialize_count_status(runner.model, self.iter * passes, self.max_iters * passes)
        batches = Batches(self.dataloader, runner.seed, self.iter * passes, plan["workers"])
        validations = {math.ceil(self.max_iters * (n + 1) / plan["validations"]) for n in range(plan["validations"])}
        log_every, remark = min(50, math.ceil(self.max_iters / CURVE_POINTS)), ""
        self.link.ask("started", total=self.max_iters, first=self.iter)
        saved, began = time.monotonic(), time.monotonic() - self.history["seconds"]
        runner.call_hook("before_train")
        if self.iter in validations:  # Its checkpoint comes before a validation.
            self._validate()
        while self.iter < self.max_iters:
            runner.call_hook("before_train_epoch")
            count = math.ceil(self.max_iters * (self.epoch + 1) / self.max_epochs) - self.iter
            loader = batches.take(count * passes)
            for index in range(count):
                self._step(index, [next(loader) for _ in range(passes)])
                self.history.update(step=self.iter, seconds=time.monotonic() - began)
                if self.iter % log_every == 0 or self.iter == self.max_iters:
                    remark = f"loss {self._log_losses():.4f}"
                stopping = self.link.ask("step", done=self.iter, remark=remark)
                if stopping or self.iter in validations or time.monotonic() - saved > plan["checkpoint_seconds"]:
                    self._save()
                    saved = time.monotonic()
                if self.iter in validations:
                    self._validate()
            runner.call_hook("after_train_epoch")
            self.epoch += 1
        if self.kept is None:
            with self._evaluating():
                self.kept = self._weights()
        runner.call_hook("after_train")

    def _step(self, index: int, micro_batches: list[Any]) -> None:
        runner = self.runner
        reseed(runner.seed, 1, self.iter)
        runner.model.train()
        runner.call_hook("before_train_iter", batch_idx=index, data_batch=micro_batches[0])
        for batch in micro_batches:
            terms = runner.model.train_step(batch, optim_wrapper=runner.optim_wrapper)
            self.unlogged.append({name: term.detach() for name, term in terms.items() if "loss" in name})
        runner.call_hook("after_train_iter", batch_idx=index, data_batch=batch, outputs=terms)
        self.iter += 1

    def _diverged(self, sign: str) -> RefusalError:
        return RefusalError(f"training diverged: by step {self.iter}, {sign}. Lower the rate with --set lr=RATE.")

    def _log_losses(self) -> float:
        terms = defaultdict(list)
        for each in self.unlogged:
            for name, term in each.items():
                terms[name].append(float(term))
        self.unlogged.clear()
        for name, values in terms.items():
            if not math.isfinite(mean := sum(values) / len(values)):
                raise self._diverged(f"the loss term '{name}' is {mean}")
            self.history["losses"].setdefault(name, []).append((self.iter, mean))
        loss, rate = self.history["losses"]["loss"][-1][1], self.runner.message_hub.get_scalar("train/lr").current()
        print(f"step {self.iter}: loss {loss:.4f}, lr {rate:.6g}")
        return loss

    def _weights(self) -> state.State:
        if not all(parameter.isfinite().all() for parameter in self.runner.model.parameters()):
            raise self._diverged("weights are no longer finite")
        return {key: tensor.detach().to("cpu", copy=True) for key, tensor in self.runner.model.state_dict().items()}

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """Here a hook may put averaged weights in the model."""
        self.runner.call_hook("before_val_epoch")
        yield
        self.runner.call_hook("after_val_epoch", metrics={})

    def _validate(self) -> None:
        with self._evaluating():
            weights = self._weights()
            for split, score in self.score().items():
                if score is None:
                    continue
                earlier = self.history["scores"].setdefault(split, [])
                if split == "validation" and all(score >= each for _, each in earlier):
                    self.kept, self.history["kept_step"] = weights, self.iter
                earlier.append((self.iter, score))
                self.link.ask("say", text=f"step {self.iter}: {split} score {score:.2f}")

    def _save(self) -> None:
        runner = self.runner
        saved = {
            "state_dict": self._weights(),
            "optimizer": runner.optim_wrapper.state_dict(),
            "param_schedulers": [each.state_dict() for each in runner.param_schedulers or ()],
            "meta": {"epoch": self.epoch, "iter": self.iter},
            "progress": [self.history, self.unlogged, self.kept],
        }
        runner.call_hook("before_save_checkpoint", checkpoint=saved)
        state.save(self.checkpoint, saved)
        self.link.ask("saved", step=self.iter, total=self.max_iters, seconds=self.history["seconds"])

    def _resume(self) -> None:
        runner, saved = self.runner, state.restore(self.checkpoint)
        runner._resume = True
        runner.call_hook("after_load_checkpoint", checkpoint=saved)
        state.load_fitting(runner.model, saved["state_dict"], str(self.checkpoint))
        runner.optim_wrapper.load_state_dict(saved["optimizer"])
        for scheduler, its in zip(runner.param_schedulers or (), saved["param_schedulers"], strict=True):
            scheduler.load_state_dict(its)
        self.epoch, self.iter = saved["meta"]["epoch"], saved["meta"]["iter"]
        self.history, self.unlogged, self.kept = saved["progress"]
        self.link.ask("say", text=f"resuming from step {self.iter}")
