"""Names of files made from a user's text."""

import re


def file_stem(text: str) -> str:
    """Its words in any script, short enough for a file system."""
    return "-".join(re.findall(r"\w+", text.lower()))[:50] or "data"
