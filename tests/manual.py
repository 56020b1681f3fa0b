"""Following a page of the docs as its reader would."""

import glob
import re
import shlex
import subprocess
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
_BLOCK = re.compile(r"^(<!-- not run: .+? -->\n+)?```(\w*)\n((?s:.*?))^```", re.MULTILINE)


def blocks(page, language):
    return [code for _, its, code in _BLOCK.findall((DOCS / page).read_text()) if its == language]


def follow(page, cli, replace=None, section=None):
    """Run the `sh` blocks in order, and give each `harness` command with its result.

    A block of another language that starts with `# PATH` is saved there. One under `<!-- not run: WHY -->` is passed
    over. `harness` runs in this process through the `cli` fixture, with `*` and `> FILE`; other lines run in bash.
    A line must exit with 0, or with the N of a closing `# exits with N`. `replace` swaps text first, for placeholders
    and for smaller work. `section` keeps to what is under one heading.
    """
    text = (DOCS / page).read_text()
    if section:
        text = re.split(r"^##+ ", re.split(rf"^##+ {re.escape(section)}\n", text, flags=re.M)[1], flags=re.M)[0]
    for old, new in (replace or {}).items():
        assert old in text, f"{page} no longer has {old!r}"
        text = text.replace(old, str(new))
    done = {}
    for skipped, language, code in _BLOCK.findall(text):
        if language == "sh" and not skipped:
            for line in code.replace("\\\n", " ").splitlines():
                if result := _run(line, cli):
                    done[line] = result
        elif not skipped and (named := re.match(r"# (\S+\.\w+)\n", code)):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(code)
    assert done, f"{page} has no command to run"
    return done


def _run(line, cli):
    words = shlex.split(line, comments=True)
    expected = int(found[1]) if (found := re.search(r"# exits with (\d)$", line)) else 0
    if words[:1] != ["harness"]:
        shell = subprocess.run(["bash", "-c", line], capture_output=True, text=True)
        assert shell.returncode == expected, f"{line}\n{shell.stderr}"
        return None
    words, target = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
    result = cli(*(each for word in words[1:] for each in sorted(glob.glob(word)) or [word]))  # noqa: PTH207
    assert result.code == expected, f"{line}\n{result.out}{result.err}"
    if target:
        Path(target).write_text(result.out)
    return result
