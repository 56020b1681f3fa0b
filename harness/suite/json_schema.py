"""The JSON schema of suite files, with the options of the installed methods."""

import ast
import inspect
import textwrap
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from harness.method import Options
from harness.recipe import Recipe
from harness.registry import methods
from harness.settings import RunOptions
from harness.suite.schema import COSTS, SCORES, SuiteFile

Schema = dict[str, Any]
_AS_WRITTEN: dict[str, Schema] = {
    "_parse_size": {"type": ["string", "integer"], "pattern": "^\\s*\\d+(\\s*[xX\u00d7]\\s*\\d+)?\\s*$"},
    "_millions": {"type": ["number", "string"], "pattern": r"^\s*\d+(\.\d+)? ?M?\s*$"},
}
"""By the function that reads them: values that are written otherwise than they are held."""


def _meanings(model: type[BaseModel]) -> dict[str, str]:
    """The docstring under each field."""
    meanings: dict[str, Any] = {}
    for kind in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        try:
            [definition] = ast.parse(textwrap.dedent(inspect.getsource(kind))).body
        except (OSError, TypeError):  # A package may come without its source.
            continue
        for field, below in pairwise(getattr(definition, "body", ())):
            text = below.value if isinstance(below, ast.Expr) else None
            if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Constant):
                meanings[ast.unparse(field.target)] = text.value
    return {name: " ".join(str(text).split()) for name, text in meanings.items()}


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> Schema:
        """A setting's default depends on the method."""
        return self.generate_inner(schema["schema"])

    def function_before_schema(self, schema: Any) -> Schema:
        name = getattr(schema["function"]["function"], "__name__", "")
        return dict(_AS_WRITTEN[name]) if name in _AS_WRITTEN else super().function_before_schema(schema)

    def str_schema(self, schema: Any) -> Schema:
        numbers = {"type": ["string", "number"]} if self._config.coerce_numbers_to_str else {}
        return super().str_schema(schema) | numbers

    def model_schema(self, schema: Any) -> Schema:
        made = super().model_schema(schema)
        for name, meaning in _meanings(schema["cls"]).items():
            made.get("properties", {}).get(name, {})["description"] = meaning
        return made


def suite_schema() -> Schema:
    by_options: dict[type[Options], list[str]] = {}
    for name, method in sorted(methods().items()):
        by_options.setdefault(type(method.options), []).append(name)
    models: list[type[BaseModel]] = [SuiteFile, Recipe, RunOptions, *by_options]
    references, whole = models_json_schema([(each, "validation") for each in models], schema_generator=_Generator)
    parts = whole["$defs"]
    names = {model: references[model, "validation"]["$ref"].rpartition("/")[2] for model in models}
    suite, recipe, run = (parts.pop(names[model]) for model in models[:3])
    common = recipe["properties"] | run["properties"]
    parts["Settings"] = {"type": "object", "properties": common}
    parts["SettingName"] = {"enum": list(common)}
    settings = {"$ref": "#/$defs/Settings"}
    for part in (suite, parts["Row"], parts["Column"]):
        part["properties"]["set"] |= settings
    suite["properties"]["presets"]["additionalProperties"] = settings
    metrics = [*COSTS, *(name for scores in SCORES.values() for name in scores)]
    suite["properties"]["metrics"]["anyOf"][0]["items"] = {"enum": metrics}
    row = parts["Row"]
    row["properties"]["method"] |= {"anyOf": [{"enum": sorted(methods())}, {"type": "string"}]}
    row["allOf"] = []
    for kind, users in by_options.items():
        own = parts[names[kind]]
        own.pop("required", None)
        del own["additionalProperties"]
        own["propertyNames"] = {"anyOf": [{"$ref": "#/$defs/SettingName"}, {"enum": list(own["properties"])}]}
        is_used = {"properties": {"method": {"enum": users}}, "required": ["method"]}
        row["allOf"].append({"if": is_used, "then": {"properties": {"set": references[kind, "validation"]}}})
    return {"$schema": _Generator.schema_dialect, **suite, "title": "A suite of harness", "$defs": parts}
