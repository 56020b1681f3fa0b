"""Taking each distinct job as far as it can go. One that fails or is blocked does not stop the others."""

import gc
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from harness.data.catalog import OFFICIAL
from harness.data.model import Dataset
from harness.engine import costs
from harness.engine.datasets import Datasets
from harness.engine.enhancement import find_enhancement
from harness.engine.outcome import Outcome
from harness.engine.pretrained import pretrained_files
from harness.engine.scored import stored_result
from harness.engine.stages import Stages
from harness.engine.store import locked
from harness.errors import BlockedError, HarnessError
from harness.files import read_record
from harness.hardware import choose_device
from harness.progress import Monitor, console
from harness.suite.plan import Cell, Job, Request, distinct_jobs

T = TypeVar("T")
NO_GPU = "there is no GPU"
CPU_PIXELS = 2e9
"""Training on more pixels than this takes hours on a CPU with the smallest network, and weeks with the largest."""
CPU_SECONDS = 2 * 3600.0


class Executor:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.device = choose_device(request.device)
        self.datasets = Datasets(request)

    def execute(self, cells: Sequence[Cell]) -> dict[str, Outcome]:
        """By job id."""
        jobs = distinct_jobs(cells)
        for job, _ in jobs.values():  # Bad data stops the command before anything trains.
            with suppress(BlockedError):
                self.datasets.class_count(job) if job.cost_only else self.datasets.get(job)
        outcomes = {}
        for number, (job, title) in enumerate(jobs.values(), 1):
            outcomes[job.id] = self._attempt(job, f"[{number}/{len(jobs)}] {title}")
        return outcomes

    def _attempt(self, job: Job, heading: str) -> Outcome:
        outcome = Outcome()
        try:
            (self._profile_only if job.cost_only else self._train_and_score)(job, outcome, heading)
        except BlockedError as error:
            outcome.status = "planned" if self.request.dry_run else "blocked"
            outcome.messages.append(str(error))
        except Exception as error:  # A fault in one method's code must not cost the other rows.
            outcome.status = "failed"
            outcome.messages.append(self._explain(error, job, outcome.run))
            console.print(f"{heading}: failed: {outcome.messages[-1]}", style="red")
        if outcome.status in ("done", "failed"):
            gc.collect()  # Networks hold reference cycles, and the next job needs their memory.
        return outcome

    def _explain(self, error: Exception, job: Job, run: Path | None) -> str:
        log = (run or self.request.out) / "log.txt"
        if not self.request.dry_run:
            with suppress(OSError):
                Monitor(log).note("".join(traceback.format_exception(error)))
        if isinstance(error, HarnessError):
            return str(error)
        if isinstance(error, OSError) and error.strerror:
            return f"{error.filename or log.parent}: {error.strerror}. Mend that, and run the same command again."
        if "out of memory" in str(error) or "can't allocate memory" in str(error):
            images = job.settings.recipe.images_per_pass
            return f"{self.device.name} ran out of memory. Set a smaller size, or a micro_batch below {images}."
        first_line = str(error).strip().partition("\n")[0]
        where = "" if self.request.dry_run else f" (the traceback is in {log})"
        return f"{type(error).__name__}: {first_line}{where}"

    def _profile_only(self, job: Job, outcome: Outcome, heading: str) -> None:
        fresh = self._profile(job, self.datasets.class_count(job), outcome, heading)
        outcome.status = "cached" if not fresh else "planned" if self.request.dry_run else "done"

    def _profile(self, job: Job, classes: int, outcome: Outcome, heading: str) -> bool:
        """Tells whether no profile was stored."""
        seconds = costs.SMOKE_TIMING_SECONDS if self.request.preset == "smoke" else costs.TIMING_SECONDS
        path = costs.profile_path(self.request.out, job.settings, classes, self.device, seconds)
        fresh = not path.exists()
        if not self.request.dry_run:
            if fresh:
                console.print(f"{heading}: profiling" if heading else "  profiling", style="bold" if heading else None)
            outcome.profile = costs.stored_profile(path, job.settings, classes, self.device, seconds)
        return fresh

    def _train_and_score(self, job: Job, outcome: Outcome, heading: str) -> None:
        stages = self._prepare(job, outcome)
        if not stages:
            return
        outcome.run = stages.run.folder
        if self.request.dry_run and not stages.predicted:
            resumes = "it resumes from its checkpoint" if stages.run.checkpoint.exists() else ""
            why = "it is trained, and needs new predictions" if stages.run.trained else resumes
            outcome.messages += filter(None, [why or stages.run.why_new(stages.identity)])
            return
        outcome.status = "cached"
        if self.request.dry_run:
            return
        with locked(stages.run.folder):
            if not stages.predicted:
                console.print(heading, style="bold")
                self.datasets.check(stages.dataset)
                stages.predict()
                outcome.status, heading = "done", ""
            outcome.result, outcome.predictions = stored_result(stages.dataset, stages.predictions), stages.predictions
        outcome.history = read_record(stages.run.history) or {}
        self._profile(job, len(stages.dataset.classes), outcome, heading)

    def _prepare(self, job: Job, outcome: Outcome) -> Stages | None:
        """Names everything that the job lacks at once, and downloads nothing for a job that cannot start."""
        settings, lacking = job.settings, []

        def find(source: Callable[[], T]) -> T | None:
            try:
                return source()
            except BlockedError as error:
                lacking.append(str(error))
                return None

        dataset = outcome.dataset = find(lambda: self.datasets.get(job))
        enhancement = find(lambda: find_enhancement(settings.run, self.datasets))
        files = find(lambda: pretrained_files(settings, download=False))

        def stages_with(files: dict[str, Path]) -> Stages:
            assert dataset
            patience = CPU_SECONDS if self.device.fallback else None
            return Stages(settings, dataset, files, enhancement, self.request.out, self.device, patience)

        stages = stages_with(files) if files is not None and not lacking else None
        if not (stages and (stages.predicted or stages.run.trained)) and self._too_long(job, dataset):
            lacking.append(f"{NO_GPU}, and on a CPU this training takes from hours to months.")
        if self.request.dry_run:
            outcome.messages += lacking or ([] if stages else ["its pretrained weights will be downloaded"])
            return stages
        if lacking:
            outcome.messages += lacking[:-1]
            raise BlockedError(lacking[-1])
        return stages or stages_with(pretrained_files(settings, download=True) or {})

    def _too_long(self, job: Job, dataset: Dataset | None) -> bool:
        if not self.device.fallback or job.settings.run.weights:
            return False
        recipe, official = job.settings.recipe, OFFICIAL.get(job.dataset)
        images = len(dataset.splits["train"]) if dataset else max(official.sizes.values()) if official else 0
        return recipe.total_steps(images) * recipe.batch * recipe.size.width * recipe.size.height > CPU_PIXELS
