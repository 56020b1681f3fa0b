"""OpenMMLab's interpreter as a child process that answers calls, and that never outlives this one."""

import json
import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from harness.adapters.environment import find_python, variables
from harness.adapters.options import ConfigOptions
from harness.errors import BlockedError, HarnessError, InputError, some
from harness.files import digest, file_digest
from harness.settings import Settings

_SCRIPTS = Path(__file__).with_name("mmworker")
_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); import mmworker.main; del sys.path[0]; "
    "mmworker.main.serve(int(sys.argv[2]))"
)
_PACKAGES = {"mmseg": "mmsegmentation", "cv2": "opencv-python-headless"}
Handlers = Mapping[str, Callable[..., Any]]


def scripts_digest() -> str:
    return digest([file_digest(path) for path in sorted(_SCRIPTS.glob("*.py"))])


def options_of(settings: Settings) -> ConfigOptions:
    assert isinstance(settings.options, ConfigOptions)
    return settings.options


def _config(options: ConfigOptions) -> str:
    """A path, or a name that is left to the installed package."""
    if options.fork and not options.fork.is_dir():
        raise BlockedError(f"{options.fork}, given as fork, is not a folder. Check the path.")
    if options.config.endswith(".py"):
        if not Path(options.config).is_file():
            raise BlockedError(
                f"{options.config}, given as config, is not a file. Check the path, or leave out .py to give a name."
            )
        return options.config
    folders = [each for name in ("*config*", "project*") for each in options.fork.glob(name)] if options.fork else []
    found = sorted(
        path for each in folders for path in each.rglob("*.py") if str(path).endswith(f"/{options.config}.py")
    )
    if len(found) > 1:
        raise InputError(f"the fork has several configs named {options.config}: {some(found, 3)}. Give one's path.")
    return str(found[0]) if found else options.config


def config_job(settings: Settings) -> dict[str, Any]:
    """All that decides how the config reads."""
    options = options_of(settings)
    stated = options.model_dump(mode="json", include={"overrides", "fork", "imports"})
    return {"framework": settings.method.name, "config": _config(options), **stated}


def given_recipe(settings: Settings) -> dict[str, Any]:
    """The settings that replace the config's own."""
    values = {key: value for key, value in settings.recipe if key in settings.given}
    return {key: value for key, value in values.items() if value is not None or key == "clip"}


@dataclass
class Worker:
    name: str
    python: Path
    process: subprocess.Popen[bytes]
    line: socket.socket
    output: IO[bytes]
    log: Path | None

    def __post_init__(self) -> None:
        self._lines = self.line.makefile("rb")

    def send(self, message: Any) -> None:
        with suppress(ConnectionError):  # Reading then tells how it ended.
            self.line.sendall(json.dumps(message, default=str).encode() + b"\n")

    def call(self, function: str, on: Handlers | None = None, /, **arguments: Any) -> Any:
        """`on` answers, by their kind, the messages that come before the result."""
        self.send([function, arguments])
        while True:
            kind, facts = self._receive()
            if kind == "result":
                return facts["value"]
            if kind == "failure":
                raise self._error(**facts)
            self.send((on or {})[kind](**facts))

    def _receive(self) -> Any:
        with suppress(ConnectionError):
            if (line := self._lines.readline()).endswith(b"\n"):
                return json.loads(line)
        code = self.process.wait()
        if code == -signal.SIGKILL:
            raise self._error("fault", "its process was killed, which is what the system does when memory runs out")
        ending = f"on {signal.Signals(-code).name}" if code < 0 else f"with status {code}"
        raise self._error("fault", f"{self.python} ended {ending}")

    def _error(self, cause: str, message: str) -> HarnessError:
        if cause == "refused":
            return InputError(message)
        error: HarnessError
        if cause == "missing":
            package = _PACKAGES.get(message, message.partition(".")[0])
            error = BlockedError(
                f"{self.python} has no module {message}. Install {package} with that interpreter's pip, "
                "or name the folder that holds it with --set fork=FOLDER."
            )
        elif cause == "memory":
            error = HarnessError(f"{self.name} ran out of memory. Set a smaller size or micro_batch.")
        else:
            error = HarnessError(f"{self.name}: {message}" + (f". Its output is in {self.log}" if self.log else ""))
        if not self.log:
            self.output.seek(0)
            error.add_note(self.output.read().decode(errors="replace"))
        return error


@contextmanager
def start(settings: Settings, device: str = "cpu", log: Path | None = None) -> Iterator[Worker]:
    """What it prints goes to the log. It has a session of its own, so that Ctrl-C reaches this process alone."""
    options, run = options_of(settings), settings.run
    python = find_python(options.openmmlab)
    job = {**config_job(settings), "recipe": given_recipe(settings), "device": device, "seed": run.seed}
    job["random"] = run.pretrained is False and not (run.weights or run.init)
    ours, theirs = socket.socketpair()
    with ours, theirs, log.open("ab") if log else tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [python, "-I", "-B", "-u", "-c", _START, _SCRIPTS.parent, str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=options.fork,
            env=variables() | ({"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}),
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
        try:
            theirs.close()
            worker = Worker(settings.method.name, python, process, ours, output, log)
            worker.send(job)
            yield worker
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
