"""What a compute node runs."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path

from submitit.helpers import Checkpointable

from harness.cluster.queue import Ledger, slurm
from harness.engine import costs
from harness.engine.execute import Executor
from harness.engine.failures import explain
from harness.engine.prepare import prepare
from harness.engine.processes import Crew
from harness.errors import HarnessError
from harness.files import write_record
from harness.hardware import Device, choose_devices
from harness.progress import console
from harness.settings import Settings
from harness.stopping import handling
from harness.suite.plan import Job, Request


@dataclass
class _Task(Checkpointable):
    out: Path
    gpus: int

    def work(self, devices: list[Device]) -> list[str]:
        """Gives what went wrong."""
        raise NotImplementedError

    def __call__(self) -> None:
        id = os.environ["SLURM_JOB_ID"]
        try:
            with handling(signal.default_int_handler, signal.SIGTERM, signal.SIGUSR2):
                faults = self.work(choose_devices("cuda" if self.gpus else "cpu")[: self.gpus or 1])
        except KeyboardInterrupt:
            # Still running, it was warned of its time limit or of pre-emption. Otherwise Slurm has dealt with it.
            if slurm("squeue", "--noheader", "--format=%T", f"--jobs={id}").strip() == "RUNNING":
                signal.raise_signal(signal.SIGUSR2)  # Now submitit's handler, which requeues.
            raise SystemExit(130) from None
        except HarnessError as error:
            faults = [str(error)]
        Ledger(self.out).end(id, "failed" if faults else "done", "\n".join(faults))
        if faults:
            raise SystemExit("\n".join(faults))


@dataclass
class Train(_Task):
    """Trains, predicts and scores one job."""

    job: Job
    title: str
    request: Request
    run: Path
    """As it was named at submission."""

    def work(self, devices: list[Device]) -> list[str]:
        executor = Executor(self.request, devices)
        [work] = executor.begin([(self.job, self.title)])
        stages = prepare(self.job, executor.datasets, devices[0], work.outcome)
        if stages and stages.run.folder != self.run:
            return ["its data, its weights or code that was not copied have changed since it was submitted."]
        executor.spread([work], Crew())
        return work.outcome.messages if work.halted else []


@dataclass
class Profile(_Task):
    """Profiles every row on one device."""

    networks: list[tuple[str, Settings, int, float]]
    """Each with its title, class count and seconds of timing."""

    def work(self, devices: list[Device]) -> list[str]:
        [device], faults = devices, []
        write_record(Ledger(self.out).profiled_on, {"name": device.name})
        for title, settings, classes, seconds in self.networks:
            console.print(f"{title}: profiling on {device.name}")
            try:
                path = costs.profile_path(self.out, settings, classes, device, seconds)
                costs.stored_profile(path, settings, classes, device, seconds)
            except Exception as error:  # One network must not cost the others their figures.
                faults.append(f"{title}: {explain(error, self.out / 'log.txt')}")
        return faults
