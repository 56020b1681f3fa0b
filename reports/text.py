"""Keeps a user's text as text in CSV, Markdown and LaTeX. Templates see to HTML."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&$#!@]|(?<=\w):(?=//)|(?<=www)\.|^[-+=]")
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # After a line break these would be read as its options.
    **{"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "`": r"\`{}", '"': "''"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **dict(zip("\u2018\u2019\u201c\u201d\u2013\u2014", ("{`}", "'", "{``}", "''", "{--}", "{---}"), strict=True)),
    **dict(
        zip(
            "ßæÆœŒøØłŁ\u0131",
            (f"{{\\{name}}}" for name in ["ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L", "i"]),
            strict=True,
        )
    ),
    **{"\u2212": "$-$", "\xd7": r"$\times$", "±": r"$\pm$", "·": r"$\cdot$", "°": r"$^\circ$", "→": r"$\to$"},
    **{"≤": r"$\leq$", "≥": r"$\geq$", "≈": r"$\approx$", "†": r"$\dagger$", "‡": r"$\ddagger$", "✓": r"$\surd$"},
    **{"²": "$^2$", "³": "$^3$", "§": r"$\S$", "\u03bf": "o"},
    **{sign: f"$\\{unicodedata.name(sign).split()[-1].lower()}$" for sign in "αβγδεζηθικμνξπρστυφχψω"},
    **{sign: f"$\\{unicodedata.name(sign).split()[-1].title()}$" for sign in "ΓΔΘΞΠΣΦΨΩ"},
    **{"λ": r"$\lambda$", "Λ": r"$\Lambda$"},
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)


def csv_text(lines: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe. Pass numbers as numbers, and None for none."""
    written = io.StringIO()
    csv.writer(written).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in line] for line in lines
    )
    return written.getvalue()


def markdown(text: str) -> str:
    """For one line, or a table's cell."""
    return re.sub(r"^(\d+)([.)])(?!\S)", r"\1\\\2", _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split())))


def latex(text: str) -> str:
    """ASCII that pdflatex sets with no package. A character that its fonts lack is given by number: `[U+9B5A]`."""
    signs = unicodedata.normalize("NFC", " ".join(text.split()))
    return "".join(
        "-{}" if sign == following == "-" else _latex_sign(sign) for sign, following in pairwise([*signs, ""])
    )


def _latex_sign(sign: str) -> str:
    if sign in _LATEX:
        return _LATEX[sign]
    if " " <= sign <= "~":
        return sign
    letter, *accents = list(unicodedata.normalize("NFD", sign))
    if letter.isascii() and letter.isalpha() and all(accent in _ACCENTS for accent in accents):
        for accent in accents:
            letter = f"\\{_ACCENTS[accent]}{{{letter}}}"
        return letter
    plain = unicodedata.normalize("NFKC", sign)
    return "".join(map(_latex_sign, plain)) if plain != sign else f"{{[}}U+{ord(sign):04X}{{]}}"
