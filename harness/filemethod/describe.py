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
from harness.filemethod.model import BUILD, MethodFile, file_options
from harness.filemethod.sources import gather, parse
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
_FILLED = {**dict.fromkeys(("classes", "num_classes", "n_classes", "num_labels"), "classes"), "size": "size"}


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
        self.path, body = path, parse(path, code).body
        self.definitions = {node.name: node for node in body if isinstance(node, Definition)}
        self.assigned = {
            target.id: node.value
            for node in body
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
            for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
            if isinstance(target, ast.Name)
        }
        self.changed = {
            ast.unparse(part.value if isinstance(part, ast.Subscript | ast.Attribute) else part): node.lineno
            for node in body
            if not isinstance(node, Definition)
            for part in ast.walk(node)
            if _may_change(part, node)
        }

    def value(self, node: ast.expr) -> Any:
        """Raises ValueError for what only running the file would tell."""
        if isinstance(node, ast.Name) and node.id not in self.changed:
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
        line = self.changed.get(name) or (self.assigned[name].lineno if name in self.assigned else 1)
        return f"{self.path}:{line}"

    def constant(self, name: str, kind: type, default: Any) -> Any:
        try:
            value = self.value(ast.Name(name)) if name in self.assigned or name in self.changed else default
        except ValueError:
            raise InputError(
                f"{self.place(name)}: {name} is read without running the file. Assign it once, with plain values."
            ) from None
        if not isinstance(value, kind):
            raise InputError(f"{self.place(name)}: {name} must be a {kind.__name__}.")
        return value

    def network(self, name: str | None) -> Definition:
        """By default the one that takes the number of classes, and that no other such one uses."""
        fitting = {k: node for k, node in self.definitions.items() if "classes" in map(_FILLED.get, _parameters(node))}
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
        options, place = {}, f"{self.path}:{network.lineno}: {network.name}'s parameter"
        for name, default in _parameters(network).items():
            if name in _FILLED:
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


def _may_change(part: ast.AST, statement: ast.stmt) -> bool:
    """Whether a part of a top-level statement may change a name, other than as a plain assignment."""
    if isinstance(part, ast.Name):
        return isinstance(part.ctx, ast.Store) and not isinstance(statement, ast.Assign | ast.AnnAssign)
    if isinstance(part, ast.Attribute):
        return part.attr in ("update", "pop", "setdefault", "append", "extend")
    return isinstance(part, ast.Subscript) and not isinstance(part.ctx, ast.Load)


def read_method(path: Path, network: str | None = None, starts: Sequence[Path] = ()) -> Method:
    """`starts` are folders that its imports may start from, besides its own and the working folder."""
    sources = gather(path, [*starts, Path()])
    text = _Text(path, sources.files[sources.entry])
    node = text.network(network)
    task, given = text.task(node), {name: _FILLED[name] for name in _parameters(node) if name in _FILLED}
    file = MethodFile(task, node.name, given, text.options(node), text.pretrained(), sources)
    name = re.sub(r"[^\w.-]", "-", f"{path.stem}.{network}" if network else path.stem)
    citation = text.constant("CITATION", str, f"{node.name} in {path.name}")
    method = Method(name + ".py" * (name in methods()), task, citation, BUILD, RECIPES[task], file_options(file))

    changes = {key: text.constant(key, dict, {}) for key in ("RECIPE", "QUICK", "SMOKE")}
    for key in changes["RECIPE"].keys() - Recipe.model_fields.keys():
        raise InputError(f"{text.place('RECIPE')}: {unknown('recipe setting', key, Recipe.model_fields)}")
    layers = {key: layer(values, text.place(key)) for key, values in changes.items()}
    recipe, *_ = (resolve(method, [layers["RECIPE"], layers[key]], text.place(key)).recipe for key in layers)
    smaller = {"size": str(QUICK_SIZE)} if math.prod(recipe.size) > math.prod(QUICK_SIZE) else {}
    return replace(method, recipe=recipe, quick=smaller | changes["QUICK"], smoke=changes["SMOKE"])
