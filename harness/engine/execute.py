"""Taking each distinct job as far as it can go. One that fails or is blocked does not stop the others."""

import gc
import shutil
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue

from harness.engine import costs
from harness.engine.datasets import Datasets
from harness.engine.estimates import Estimator
from harness.engine.failures import explain
from harness.engine.outcome import Outcome
from harness.engine.prepare import prepare, training_images
from harness.engine.processes import Crew, Slot, make_slots
from harness.engine.scored import stored_result
from harness.engine.stages import Stages
from harness.engine.store import running_code
from harness.errors import BlockedError, InputError
from harness.files import read_record, write_record
from harness.hardware import Device, choose_devices
from harness.locks import BusyError, locked
from harness.progress import console
from harness.scoring.scores import HEADLINE
from harness.stopping import handling
from harness.suite.plan import Cell, Job, Request, distinct_jobs


@dataclass
class Work:
    """A job on its way."""

    job: Job
    title: str
    heading: str
    code: dict[str, str]
    """As it was when the command started."""
    outcome: Outcome = field(default_factory=Outcome)

    @property
    def halted(self) -> bool:
        return self.outcome.status in ("failed", "blocked")


def execute(cells: Sequence[Cell], request: Request) -> dict[str, Outcome]:
    """By job id."""
    jobs = list(distinct_jobs(cells).values())
    if request.on == "slurm":
        from harness.cluster.submit import Submitter

        return Submitter(request).execute(jobs)
    if request.site:
        raise InputError("--site describes a cluster. Add --on slurm, or leave it out.")
    return Executor(request, choose_devices(request.device)).execute(jobs)


class Executor:
    def __init__(self, request: Request, devices: Sequence[Device]) -> None:
        if request.on == "local" and request.devices_per_job > len(devices):
            raise InputError(
                f"--devices-per-job {request.devices_per_job}: there are only {len(devices)}. "
                "Lower it, or name more with --device."
            )
        self.request, self.device = request, devices[0]
        self.slots = make_slots(devices, min(request.devices_per_job, len(devices)))
        self.crew = Crew() if len(devices) > 1 else None
        """Without one, jobs run in this process."""
        self.datasets, self.estimator = Datasets(request), Estimator(request.out)
        self._preparing = threading.Lock()

    def execute(self, jobs: Sequence[tuple[Job, str]]) -> dict[str, Outcome]:
        """Takes each job with its title."""
        works = self.begin(jobs)
        with handling(signal.default_int_handler, signal.SIGINT, signal.SIGTERM):
            if self.crew and not self.request.dry_run:
                self.spread([work for work in works if not work.job.cost_only], self.crew)
                for work in works:  # Only now, when no training disturbs the timing.
                    self.attempt(work, self.profile)
            else:
                taken = [work for work in works if not self.complete(work, patient=False)]
                for work in taken:
                    self.complete(work, patient=True)
        return {work.job.id: work.outcome for work in works}

    def begin(self, jobs: Sequence[tuple[Job, str]]) -> list[Work]:
        """Bad data stops the command here, before anything trains."""
        works, code = [], {}
        for number, (job, title) in enumerate(jobs, 1):
            method = job.settings.method
            if id(method) not in code:
                code[id(method)] = running_code(method)
            works.append(Work(job, title, f"[{number}/{len(jobs)}] {title}", code[id(method)]))
            with suppress(BlockedError):
                if job.cost_only:
                    self.datasets.class_count(job)
                elif (dataset := self.datasets.get(job)) and not self.request.dry_run:
                    self.datasets.check(dataset)
        return works

    def complete(self, work: Work, patient: bool) -> bool:
        """False if another command has the job, and this one did not wait."""
        with suppress(BusyError):
            if not work.job.cost_only:
                self.attempt(work, lambda _: self.advance(work, self.slots[0], patient))
            self.attempt(work, self.profile)
            return True
        return False

    def spread(self, works: list[Work], crew: Crew) -> None:
        """Each slot takes the next job. Those that another command has are left to the end."""
        self.crew = crew
        free: SimpleQueue[Slot] = SimpleQueue()
        for slot in self.slots:
            free.put(slot)

        def take(work: Work, patient: bool) -> bool:
            slot = free.get()
            try:
                with suppress(BusyError):
                    if not crew.stopping:
                        self.attempt(work, lambda _: self.advance(work, slot, patient))
                    return True
                return False
            finally:
                free.put(slot)

        pool = ThreadPoolExecutor(len(self.slots))
        try:
            for patient in (False, True):
                futures = [pool.submit(take, work, patient) for work in works]
                wait(futures, return_when="FIRST_EXCEPTION")
                works = [work for work, future in zip(works, futures, strict=True) if not future.result()]
        except KeyboardInterrupt:
            crew.stop()
            with handling(lambda number, _: crew.stop(number == signal.SIGINT), signal.SIGINT, signal.SIGTERM):
                crew.wait()
            raise
        finally:
            pool.shutdown()

    def attempt(self, work: Work, action: Callable[[Work], None]) -> None:
        outcome = work.outcome
        if work.halted:
            return
        try:
            action(work)
        except BusyError:
            raise
        except BlockedError as error:
            outcome.status = "planned" if self.request.dry_run else "blocked"
            outcome.messages.append(str(error))
        except Exception as error:  # A fault in one method's code must not cost the other rows.
            outcome.status = "failed"
            log = None if self.request.dry_run else (outcome.run or self.request.out) / "log.txt"
            outcome.messages.append(explain(error, log))
            console.print(f"{work.heading}: failed: {outcome.messages[-1]}", style="red")
        if outcome.status in ("done", "failed"):
            gc.collect()  # Networks hold reference cycles, and the next job needs their memory.

    def advance(self, work: Work, slot: Slot, patient: bool) -> None:
        """Train, predict and score."""
        outcome = work.outcome
        with self._preparing:
            stages = prepare(work.job, self.datasets, slot.devices[0], outcome)
            outcome.run = stages.run.folder if stages else None
        if self.request.dry_run:
            self._foresee(work, stages)
            return
        assert stages
        if not stages.predicted and self.hand_over(work, stages):
            return
        with locked(stages.run.folder, patient or stages.predicted, lambda: bool(self.crew and self.crew.stopping)):
            outcome.status = "cached"
            if not stages.predicted:
                self._check_code(work)
                console.print(work.heading + (f" [{slot.label}]" if slot.label else ""), style="bold")
                self.crew.predict(stages, slot) if self.crew else stages.predict()
                outcome.status = "done"
            shutil.rmtree(stages.run.checkpoints, ignore_errors=True)
            outcome.result, outcome.predictions = stored_result(stages.dataset, stages.predictions), stages.predictions
            outcome.history = read_record(stages.run.history) or {}
            if self.request.tensorboard and "losses" in outcome.history and not stages.run.tensorboard.exists():
                from harness.compute.tensorboard import write_curves

                write_curves(stages.run.tensorboard, HEADLINE[stages.dataset.task], outcome.history)

    def hand_over(self, work: Work, stages: Stages) -> bool:
        """Tells whether another machine does this job."""
        return False

    def _check_code(self, work: Work) -> None:
        """What this process has imported may be older than the files that name the run."""
        if running_code(work.job.settings.method) != work.code:
            raise BlockedError("its code was edited after this command started. Run the same command again.")

    def _foresee(self, work: Work, stages: Stages | None) -> None:
        outcome = work.outcome
        if stages and stages.predicted:
            outcome.status = "cached"
        elif stages and stages.run.trained:
            outcome.messages.append("it is trained, and needs new predictions")
        else:
            if stages:
                outcome.messages += filter(None, [stages.run.resumption() or stages.run.why_new(stages.identity)])
            images, run = training_images(work.job, outcome.dataset), stages.run if stages else None
            outcome.estimate = self.estimator.estimate(work.job.settings, images, run, self.device.name)

    def profile_place(self, work: Work) -> tuple[Path, int, float]:
        """Where the job's profile on this device is stored, with its class count and its seconds of timing."""
        dataset = work.outcome.dataset
        classes = len(dataset.classes) if dataset else self.datasets.class_count(work.job)
        seconds = costs.SMOKE_TIMING_SECONDS if self.request.preset == "smoke" else costs.TIMING_SECONDS
        return costs.profile_path(self.request.out, work.job.settings, classes, self.device, seconds), classes, seconds

    def profile(self, work: Work) -> None:
        job, outcome = work.job, work.outcome
        if not (job.cost_only or outcome.result):
            return
        path, classes, seconds = self.profile_place(work)
        fresh = not path.exists()
        if job.cost_only:
            outcome.status = "cached" if not fresh else "planned" if self.request.dry_run else "done"
        if self.request.dry_run:
            return
        if fresh:
            self._check_code(work)
            console.print(f"{work.heading}: profiling", style="bold" if job.cost_only else None)
        outcome.profile = costs.stored_profile(path, job.settings, classes, self.device, seconds)
        if outcome.run and read_record(copy := outcome.run / "profile.json") != outcome.profile:
            with locked(outcome.run):
                write_record(copy, outcome.profile)
