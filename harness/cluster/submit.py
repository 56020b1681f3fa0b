"""`--on slurm`: collect what is finished, and submit what is neither finished nor queued."""

import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property

from harness.cluster.queue import Ledger, Submission, slurm
from harness.cluster.site import Resources, read_site
from harness.cluster.snapshot import snapshot
from harness.engine.execute import Executor, Work
from harness.engine.outcome import Outcome
from harness.engine.stages import Stages
from harness.errors import BlockedError, InputError
from harness.files import digest, read_record
from harness.hardware import Device
from harness.locks import locked
from harness.progress import console
from harness.registry import methods
from harness.settings import Settings
from harness.suite.plan import Job, Request
from reports.model import Status

MOST_REQUEUES = 1000
"""After a time limit. Those after pre-emption are not counted."""


class Submitter(Executor):
    def __init__(self, request: Request) -> None:
        if request.device or request.devices_per_job > 1:
            raise InputError("--on slurm takes devices from the site file. Set `gpus` there, and leave the flag out.")
        self.ledger = Ledger(request.out)
        profiled = read_record(self.ledger.profiled_on) or {"name": "the cluster"}
        super().__init__(request, [Device("cuda:0", profiled["name"])])
        self.unprofiled: list[Work] = []

    def execute(self, jobs: Sequence[tuple[Job, str]]) -> dict[str, Outcome]:
        self.methods = [job.settings.method for job, _ in jobs]
        self.site = read_site(self.request.site, {*methods(), *(method.name for method in self.methods)})
        if not self.request.dry_run:
            slurm("sbatch", "--version")
        with nullcontext() if self.request.dry_run else locked(self.ledger.folder / "submitting"):
            self.submissions = self.ledger.submissions()
            works = self.begin(jobs)
            for work in works:
                self.complete(work, patient=True)
            if self.unprofiled:
                try:
                    self._ask_for_profiles([work for work in works if work.outcome.status != "blocked"])
                except BlockedError as error:
                    self._tell_unprofiled(f"the job that profiles it is not submitted. {error}", "blocked")
        if queued := sum(each.queued for each in self.submissions):
            console.print(
                f"{queued} in Slurm's queue. You can log out: `harness jobs` shows them, "
                "and this command collects what has finished."
            )
        return {work.job.id: work.outcome for work in works}

    def hand_over(self, work: Work, stages: Stages) -> bool:
        from harness.cluster.tasks import Train

        outcome, run = work.outcome, stages.run
        task = digest([{**stages.identity, "code": None}, stages.dataset.name, stages.dataset.fingerprint("test")])
        last = self._last(task)
        if last and last.queued:
            edited = " with the code of its submission, which has changed since" * (last.run != run.folder.name)
            outcome.messages.append(f"Slurm job {last.id} is {last.state}{edited}")
            return True
        resources = self.site.for_method(work.job.settings.method.name)
        on_node = replace(self.request, on="local", devices_per_job=resources.gpus or 1)
        job = replace(work.job, settings=self._preserved(work.job.settings))
        train = Train(self.request.out, resources.gpus, job, work.title, on_node, run.folder)
        new = self._submit(train, resources, work.title, task, run.folder.name)
        if last and last.run == run.folder.name and last.state in ("failed", "lost"):
            outcome.status = "failed"
            outcome.messages.append(f"Slurm job {last.id}: {last.message}\nIt is submitted again as job {new.id}.")
        else:
            why = run.resumption() or run.why_new(stages.identity)
            outcome.messages.append(f"submitted as Slurm job {new.id}" + (f"; {why}" if why else ""))
        return True

    def profile(self, work: Work) -> None:
        """Only from what the cluster's device has measured."""
        if self.request.dry_run or self.profile_place(work)[0].exists():
            super().profile(work)
        else:
            self.unprofiled.append(work)

    def _ask_for_profiles(self, works: list[Work]) -> None:
        """For every row, since the job may get another kind of device than the last one did."""
        from harness.cluster.tasks import Profile

        places = [(work, *self.profile_place(work)) for work in works]
        networks = {
            path: (work.title, self._preserved(work.job.settings), classes, seconds)
            for work, path, classes, seconds in places
        }
        task = digest(sorted(work.job.id for work in works))
        if not ((last := self._last(task)) and last.queued):
            if last and last.state in ("failed", "lost"):
                self._tell_unprofiled(f"Slurm job {last.id}: {last.message}", "failed")
            resources = self.site.for_profiles()
            profile = Profile(self.request.out, resources.gpus, list(networks.values()))
            last = self._submit(profile, resources, "profiles of every row", task, None)
        self._tell_unprofiled(f"its costs will come from Slurm job {last.id}")

    def _tell_unprofiled(self, message: str, status: Status | None = None) -> None:
        """The rows that wait for nothing else."""
        for work in self.unprofiled:
            if work.job.cost_only or work.outcome.result:
                work.outcome.messages.append(message)
                work.outcome.status = status or work.outcome.status
        if status:
            console.print(message[:1].upper() + message[1:], style="yellow")

    def _preserved(self, settings: Settings) -> Settings:
        adapter = settings.method.adapter
        return adapter.preserve(settings, self.ledger.folder / "code") if adapter else settings

    def _last(self, task: str) -> Submission | None:
        return next((each for each in reversed(self.submissions) if each.task == task), None)

    @cached_property
    def _setup(self) -> list[str]:
        code = shlex.quote(str(snapshot(self.ledger.folder / "code", self.methods)))
        offline = "export HF_HUB_OFFLINE=1 HARNESS_OFFLINE=1"  # All that a job needs was fetched before it was sent.
        return [*self.site.setup, offline, f'export PYTHONSAFEPATH=1 PYTHONPATH={code}"${{PYTHONPATH:+:$PYTHONPATH}}"']

    def _submit(
        self, function: Callable[[], None], resources: Resources, title: str, task: str, run: str | None
    ) -> Submission:
        from submitit import SlurmExecutor
        from submitit.core.utils import FailedJobError

        # Slurm runs one job of a name at a time, so the number of names is the cap, even after we have logged out.
        prefix = f"harness-{digest(str(self.request.out.resolve()))[:6]}"
        loads = Counter(each.lane for each in self.submissions if each.queued)
        lane = min((f"{prefix}-{number}" for number in range(self.site.max_jobs)), key=loads.__getitem__)
        executor = SlurmExecutor(self.ledger.logs, max_num_timeout=MOST_REQUEUES)
        executor.update_parameters(
            **resources.parameters(),
            job_name=lane,
            dependency="singleton",
            comment=run or "profiles",
            ntasks_per_node=1,
            srun_args=[f"--cpus-per-task={resources.cpus}"],  # Slurm 22.05 does not pass it on from sbatch.
            setup=self._setup,
            stderr_to_stdout=True,
        )
        try:
            id = executor.submit(function).job_id
        except FailedJobError as error:
            cause = " ".join(str(error).split()).removeprefix("sbatch: error: ")
            raise BlockedError(f"Slurm refused it: {cause}. Check the site file.") from None
        submission = Submission(id, lane, title, task, run, datetime.now(UTC).isoformat(timespec="seconds"))
        self.ledger.add(submission)
        self.submissions.append(submission)
        console.print(f"{title}: submitted as job {id}")
        return submission
