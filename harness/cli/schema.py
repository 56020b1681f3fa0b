"""`harness schema`."""

import json

from typer import Typer


def schema() -> None:
    """Print the JSON schema of suite files, for an editor."""
    from harness.suite.json_schema import suite_schema

    print(json.dumps(suite_schema(), indent=1))


def register(app: Typer) -> None:
    app.command()(schema)
