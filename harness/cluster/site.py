"""The site file: what jobs ask of one cluster."""

import math
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, StringConstraints, ValidationError, field_validator

from harness.errors import InputError, unknown
from harness.recipe import Strict
from harness.settings import explain
from harness.suite.document import read

USUAL = Path("slurm.yaml")
_OURS = {
    **dict.fromkeys(("gres", "gpus", "gpus-per-node", "gpus-per-task"), "`gpus` and `gpu_type`"),
    **{"time": "`hours`", "cpus-per-task": "`cpus`"},
    **dict.fromkeys(("job-name", "dependency", "array", "nodes", "ntasks", "output", "error", "signal"), ""),
}
"""Flags of sbatch, with the resource that stands for each."""
Line = Annotated[str, StringConstraints(pattern=r"^[^\n\r]+$")]
Flag = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z-]*$")]


class Resources(Strict):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    gpus: Annotated[int, Field(ge=0, le=64)] = 1
    gpu_type: Line | None = None
    cpus: Annotated[int, Field(ge=1)] = 8
    memory_gb: Annotated[float, Field(gt=0)] | None = None
    hours: Annotated[float, Field(gt=0)] = 24.0
    """A job that needs longer saves, and is requeued."""
    partition: Line | None = None
    account: Line | None = None
    qos: Line | None = None
    constraint: Line | None = None
    sbatch: dict[Flag, bool | Line] = {}
    """Any other flags, by their long names."""

    @field_validator("sbatch")
    @classmethod
    def _leave_ours_alone(cls, flags: dict[str, bool | str]) -> dict[str, bool | str]:
        for flag in flags.keys() & _OURS.keys():
            raise ValueError(f"harness sets --{flag} itself" + (f"; use {_OURS[flag]}" if _OURS[flag] else ""))
        return flags

    def under(self, other: "Resources | None") -> "Resources":
        changes = other.model_dump(exclude_unset=True) if other else {}
        return self.model_copy(update={**changes, "sbatch": {**self.sbatch, **changes.get("sbatch", {})}})

    def parameters(self) -> dict[str, Any]:
        """For submitit."""
        minutes = math.ceil(self.hours * 60)
        return {
            **self.model_dump(include={"partition", "account", "qos", "constraint"}),
            "time": minutes,
            "signal_delay_s": min(120, minutes * 20),
            "cpus_per_task": self.cpus,
            "gres": ":".join(filter(None, ["gpu", self.gpu_type, str(self.gpus)])) if self.gpus else None,
            "mem": f"{math.ceil(self.memory_gb * 1024)}M" if self.memory_gb else None,
            "additional_parameters": {"requeue": True, **{k: v for k, v in self.sbatch.items() if v is not False}},
        }


class Site(Strict):
    max_jobs: Annotated[int, Field(ge=1, le=1000)] = 16
    """That run at once, over all commands with one output folder."""
    setup: list[str] = []
    """Shell lines that run before each job."""
    resources: Resources = Resources()
    methods: dict[str, Resources] = {}
    profile: Resources | None = None

    def for_method(self, name: str) -> Resources:
        return self.resources.under(self.methods.get(name))

    def for_profiles(self) -> Resources:
        resources = self.resources.under(self.profile)
        return resources.model_copy(update={"gpus": min(resources.gpus, 1)})


def read_site(path: Path | None, methods: set[str]) -> Site:
    """`methods` are the names that it may use."""
    if not path and not USUAL.exists():
        return Site()
    document = read(path or USUAL)
    if not isinstance(document.data, dict):
        raise InputError(f"{document.name} is not a site file. Start it with keys such as `resources:`.")
    try:
        site = Site.model_validate(document.data)
    except ValidationError as error:
        first = error.errors()[0]
        location = first["loc"]
        if first["type"] == "extra_forbidden":
            inside = Site if len(location) == 1 else Resources
            hint = " Resources go under `resources:`." * (inside is Site and location[0] in Resources.model_fields)
            message = unknown("key", location[-1], inside.model_fields) + hint
        else:
            message = f"{'.'.join(map(str, location[:3]))} cannot be {first['input']!r}: {explain(first)}"
        raise InputError(f"{document.place(*location)}: {message}") from None
    for name in site.methods.keys() - methods:
        raise InputError(f"{document.place('methods', name)}: {unknown('method', name, methods)}")
    return site
