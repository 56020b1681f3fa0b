"""Finding the weight files that a job starts from."""

import shutil
from pathlib import Path

from harness.data.home import data_home
from harness.errors import BlockedError
from harness.files import atomic, digest
from harness.method import Pretrained
from harness.settings import Settings
from harness.weights import bundled_files, initial_weights, read_info


def existing(path: Path, key: str) -> Path:
    if not path.is_file():
        raise BlockedError(f"{path}, given as {key}, is not a file. Check the path.")
    return path


def kept_path(source: Pretrained) -> Path:
    """Its place beside the datasets, so that one folder serves a machine without a network."""
    folder = data_home() / "weights"
    return folder / source.repo / source.filename if source.repo else folder / f"{digest(source.url)[:12]}.weights"


def _source_file(source: Pretrained, download: bool) -> Path | None:
    if (kept := kept_path(source)).is_file():
        return kept
    if not source.repo:
        raise BlockedError("are not on the Hugging Face hub")
    from huggingface_hub import try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(source.repo, source.filename), str):
        return Path(cached)
    if not download:
        return None
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(source.repo, source.filename))
    except Exception as error:  # The hub client, its HTTP library and the disk each have errors of their own.
        raise BlockedError(f"could not be downloaded ({type(error).__name__})") from None


def pretrained_files(settings: Settings, download: bool) -> dict[str, Path] | None:
    """By role. None if one must be downloaded first and `download` is false."""
    if adapter := settings.method.adapter:
        return adapter.pretrained_files(settings, download)
    run, sources, files = settings.run, settings.options.pretrained_files(), {}
    trained = existing(run.weights, "weights") if run.weights else None
    if trained := trained or (initial_weights(run.init, settings.method.name) if run.init else None):
        info = read_info(trained)  # It holds all but its frozen parts, which it cannot do without.
        sources = {role: source for role, source in sources.items() if info and role in info.frozen}
        files = bundled_files(trained, info)
    elif run.pretrained is False:
        return {}
    given = {} if isinstance(run.pretrained, bool) else run.pretrained
    local = files | (given if isinstance(given, dict) else dict.fromkeys(list(sources)[:1], given))
    for index, (role, source) in enumerate(sources.items()):
        try:
            path = existing(local[role], "pretrained") if role in local else _source_file(source, download)
        except BlockedError as cause:
            if role in local:
                raise
            url = source.url or f"https://huggingface.co/{source.repo}/resolve/main/{source.filename}"
            flag = f"'pretrained={{{role}: FILE}}'" if index else "pretrained=FILE"
            random = "" if trained else " Or start from random weights with --set pretrained=false."
            raise BlockedError(
                f"the pretrained {role} weights {cause}. Fetch {url}, and save it as {kept_path(source)} "
                f"or add --set {flag}.{random}"
            ) from None
        if not path:
            return None
        files[role] = path
    return files


def keep_pretrained(settings: Settings) -> list[Path]:
    """The job's files, with each download copied from the hub's cache to the data folder."""
    files = pretrained_files(settings, download=True) or {}
    for role, source in settings.options.pretrained_files().items():
        if source.repo and role in files and files[role] == _source_file(source, download=False) != kept_path(source):
            with atomic(kept_path(source)) as draft:
                shutil.copyfile(files[role], draft)
            files[role] = kept_path(source)
    return list(files.values())
