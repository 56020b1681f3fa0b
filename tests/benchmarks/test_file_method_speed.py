"""Reading a method's file and naming its run, which every command on it pays."""

import pytest

from harness.filemethod.named import named_method
from harness.source import method_digests, read_code
from tests.harness.test_file_methods import NET, write

pytestmark = pytest.mark.benchmark


@pytest.mark.parametrize("modules", [3, 30, 300])
def test_reading_a_method_with_local_modules(benchmark, cli, modules):
    write({f"parts/part{index}.py": f"{NET * 10}INDEX = {index}" for index in range(modules)})
    write({"net.py": "".join(f"import parts.part{index}\n" for index in range(modules)) + NET})
    digests = benchmark.pedantic(lambda: method_digests(named_method("net.py")), setup=read_code.cache_clear, rounds=3)
    assert sum(name.startswith("parts/") for name in digests) == modules
