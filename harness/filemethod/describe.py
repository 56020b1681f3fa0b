"""Reading a method from the text of its file."""

import ast
import json
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from harness.errors import InputError, some, unknown
from harness.filemethod.model import BUILD, UNREADABLE, MethodFile, file_options
from harness.filemethod.sources import gather
from harness.method import Method, Options, Pretrained, Task
from harness.recipe import Recipe, Size
from harness.registry import methods
from harness.settings import RunOptions, layer, resolve

Definition = ast.ClassDef | ast.FunctionDef
RECIPES = {
    "semantic": Recipe(epochs=50, lr=1e-3, weight_decay=0.01, warmup=100),
    "instance": Recipe(epochs=50, lr=1e-3, weight_decay=0.01, warmup=100, resize="fit", pad=32),
}
QUICK_SIZE = Size(256, 192)
_CLASSES = {"classes", "num_classes", "n_classes", "num_labels"}


def _is_filled(name: str, default: ast.expr | None) -> bool:
    """By the engine. A `size` with a default may mean something else, such as "small"."""
    return name in _CLASSES or (name == "size" and default is None)


def _parameters(node: Definition) -> dict[str, ast.expr | None]:
    """Of a function or a class's own constructor, with their defaults."""
    own = (each for each in node.body if isinstance(each, ast.FunctionDef) and each.name == "__init__")
    function = node if isinstance(node, ast.FunctionDef) else next(own, None)
    if not function:
        return {}
    given = function.args
    defaults = [*[None] * (len(given.args) - len(given.defaults)), *given.defaults, *given.kw_defaults]
    pairs = zip((each.arg for each in (*given.args, *given.kwonlyargs)), defaults, strict=False)
    return dict(list(pairs)[function is not node :])


class _Text:
    def __init__(self, path: Path, code: bytes) -> None:
        self.path, body = path, ast.parse(code).body
        self.read: dict[str, Any] = {}
        self.definitions = {node.name: node for node in body if isinstance(node, Definition)}
        self.assigned = {
            target.id: node.value
            for node in body
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
            for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
            if isinstance(target, ast.Name)
        }

    def value(self, node: ast.expr) -> Any:
        """Raises ValueError for what only running the file would tell."""
        if isinstance(node, ast.Name):
            node = self.assigned.get(node.id, node)
        try:
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "dict" and not node.args:
                node = ast.Dict([ast.Constant(each.arg) for each in node.keywords], [e.value for e in node.keywords])
            value = ast.literal_eval(node)
            json.dumps(value, allow_nan=False)
        except TypeError as error:
            raise ValueError from error
        return value

    def place(self, name: str) -> str:
        return f"{self.path}:{self.assigned[name].lineno if name in self.assigned else 1}"

    def constant(self, name: str, kind: type, default: Any) -> Any:
        try:
            value = self.read[name] = self.value(ast.Name(name)) if name in self.assigned else None
        except ValueError:
            raise InputError(f"{self.place(name)}: {name} {UNREADABLE}") from None
        if value is None:
            return default
        if not isinstance(value, kind):
            raise InputError(f"{self.place(name)}: {name} must be a {kind.__name__}.")
        return value

    def network(self, name: str | None) -> Definition:
        """By default the one that takes the number of classes, and that no other such one uses."""
        fitting = {k: node for k, node in self.definitions.items() if _CLASSES & {*_parameters(node)}}
        if not fitting or (name in self.definitions and name not in fitting):
            raise InputError(
                f"{self.path}: {f'{name} has no' if name else 'no class or function has a'} parameter `classes`. "
                "Write the network as an nn.Module with `def __init__(self, classes)`."
            )
        if name and name not in fitting:
            raise InputError(f"{self.path}: {unknown('network', name, fitting)}")
        used = {e.id for k, node in fitting.items() for e in ast.walk(node) if isinstance(e, ast.Name) and e.id != k}
        outer = [name] if name else [each for each in fitting if each not in used] or list(fitting)
        if len(outer) > 1:
            raise InputError(f"{self.path} has the networks {some(outer)}. Name one, as {self.path}:{outer[0]}.")
        return fitting[outer[0]]

    def task(self, network: Definition) -> Task:
        seen, waiting = {network.name}, [network]
        while waiting:
            names = {getattr(each, "id", getattr(each, "attr", "")) for each in ast.walk(waiting.pop())} - seen
            waiting += [self.definitions[name] for name in names if name in self.definitions]
            seen |= names
        task = self.constant("TASK", str, "instance" if "InstanceNetwork" in seen else "semantic")
        if task not in get_args(Task):
            raise InputError(f"{self.place('TASK')}: {unknown('task', task, get_args(Task))}")
        return task

    def options(self, network: Definition) -> dict[str, Any]:
        """The parameters whose defaults are plain values."""
        options: dict[str, Any] = {}
        place = f"{self.path}:{network.lineno}: {network.name}'s parameter"
        for name, default in _parameters(network).items():
            if _is_filled(name, default):
                continue
            if default is None:
                raise InputError(f"{place} `{name}` has no default. Give it one; a suite can then change it.")
            if name in Recipe.model_fields or name in RunOptions.model_fields or hasattr(Options, name):
                hint = ", and list its weights in PRETRAINED" * (name == "pretrained")
                raise InputError(f"{place} `{name}` has a name that harness uses for a setting. Rename it{hint}.")
            try:
                options |= {} if name.startswith("_") else {name: self.value(default)}
            except ValueError:
                continue
        return options

    def pretrained(self) -> dict[str, Pretrained]:
        files = {}
        for role, source in self.constant("PRETRAINED", dict, {}).items():
            if not (match := re.fullmatch(r"(https?://\S+)|([\w.-]+/[\w.-]+)(?:/(\S+))?", str(source))):
                raise InputError(
                    f"{self.place('PRETRAINED')}: write the weights of '{role}' as OWNER/REPO or OWNER/REPO/FILE on "
                    "the Hugging Face hub, or as a URL. A local copy is given with --set pretrained=FILE."
                )
            files[str(role)] = Pretrained(match[2], match[3] or Pretrained.filename, match[1])
        return files


def read_method(path: Path, network: str | None = None, starts: Sequence[Path] = ()) -> Method:
    """`starts` are folders that its imports may start from, besides its own and the working folder."""
    sources = gather(path, [*starts, Path()])
    text = _Text(path, sources.files[sources.entry])
    node = text.network(network)
    task, pretrained = text.task(node), text.pretrained()
    changes = {key: text.constant(key, dict, {}) for key in ("RECIPE", "QUICK", "SMOKE")}
    citation = text.constant("CITATION", str, f"{node.name} in {path.name}")
    given = tuple(name for name, default in _parameters(node).items() if _is_filled(name, default))
    file = MethodFile(task, node.name, text.options(node), pretrained, sources, given, text.read)
    name = re.sub(r"[^\w.-]", "-", f"{path.stem}.{network}" if network else path.stem)
    method = Method(name + ".py" * (name in methods()), task, citation, BUILD, RECIPES[task], file_options(file))

    for key in changes["RECIPE"].keys() - Recipe.model_fields.keys():
        raise InputError(f"{text.place('RECIPE')}: {unknown('recipe setting', key, Recipe.model_fields)}")
    layers = {key: layer(values, text.place(key)) for key, values in changes.items()}
    recipe, *_ = (resolve(method, [layers["RECIPE"], layers[key]], text.place(key)).recipe for key in layers)
    smaller = {"size": str(QUICK_SIZE)} if math.prod(recipe.size) > math.prod(QUICK_SIZE) else {}
    return replace(method, recipe=recipe, quick=smaller | changes["QUICK"], smoke=changes["SMOKE"])
