"""Making one of the papers' datasets present."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from harness.data.catalog import OFFICIAL, UNOFFICIAL_MARK, Source, by_hand
from harness.data.home import data_folder, data_home
from harness.errors import BlockedError, InputError
from harness.progress import console

_OFFLINE = ("HARNESS_OFFLINE", "HF_HUB_OFFLINE")


def _take(name: str, source: Source, folder: Path) -> Path:
    from harness.data.add import add_dataset
    from harness.data.archive import UnreadableArchiveError
    from harness.data.download import download

    console.print(f"downloading {OFFICIAL[name].title} from {source.title}")
    paths = download(source, folder)
    if source.unofficial:
        paths.append(folder / UNOFFICIAL_MARK)
        paths[-1].write_text(f"This is {source.title}, {source.hub}. Every result on it says so.\n")
    try:
        return add_dataset(name, paths)
    except UnreadableArchiveError:
        shutil.rmtree(folder)
        raise BlockedError("what came was no whole archive") from None
    except InputError as error:
        raise BlockedError(f"the download is in {folder}, but {str(error).rstrip('.')}") from None


def fetch_dataset(name: str, data: Mapping[str, Path] | None = None, unofficial: bool = False) -> Path:
    """Its folder, after a download if need be. BlockedError says what a person must fetch.

    With `unofficial`, a third party's copy may follow the authors' own.
    """
    with suppress(BlockedError):
        return data_folder(name, data or {})
    if name not in OFFICIAL or not OFFICIAL[name].sources:
        return data_folder(name, {})
    missing = f"the dataset {OFFICIAL[name].title} is missing"
    if switch := next(
        (each for each in _OFFLINE if os.environ.get(each, "").lower() in ("1", "true", "yes", "on")), None
    ):
        raise BlockedError(f"{missing}, and {switch} forbids a download. Fetch {by_hand(name)}")
    from harness.locks import locked

    downloads, causes = data_home() / ".downloads" / name, []
    sources = [each for each in OFFICIAL[name].sources if unofficial or not each.unofficial]
    try:
        with locked(downloads):
            for number, source in enumerate(sources):
                try:
                    folder = data_home() / name  # Another command may have got it meanwhile.
                    folder = folder if folder.is_dir() else _take(name, source, downloads / str(number))
                except BlockedError as error:
                    causes.append(f"from {source.title} ({error})")
                    continue
                for done in filter(Path.is_dir, list(downloads.iterdir())):
                    shutil.rmtree(done)
                return folder
    except OSError as error:
        causes.append(f"into {data_home()} ({error.strerror})")
    further = ", and then tries an unofficial copy" * (len(sources) < len(OFFICIAL[name].sources))
    raise BlockedError(
        f"{missing}, and could not be downloaded {' or '.join(causes)}. "
        f"`harness data get {name}` goes on from where this stopped{further}. Or fetch {by_hand(name)}"
    )
