"""The copy of a fork that a submitted job runs."""

from pathlib import Path

from harness.adapters.description import describe
from harness.adapters.preserve import preserve
from harness.registry import find_method
from harness.settings import layer, resolve
from tests.harness.adapters.test_forks import REEF, fork  # noqa: F401


def test_the_copy_is_the_same_job_whatever_is_edited_later(environment, fork):  # noqa: F811
    settings = resolve(find_method("mmseg"), [layer(REEF, "test")], "test")
    before, copy = describe(settings).identity(), preserve(settings, Path("code"))
    for path in Path("fork").rglob("*.py"):
        path.write_text("raise SystemExit('edited')")
    assert describe(copy).identity() == before
    assert copy.method.adapter.pretrained_files(copy, download=False)
