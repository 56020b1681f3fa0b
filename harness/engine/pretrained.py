"""Finding the weight files that a job starts from."""

from pathlib import Path

from harness.errors import BlockedError
from harness.method import Pretrained
from harness.settings import Settings
from harness.weights import read_info


def existing(path: Path, key: str) -> Path:
    if not path.is_file():
        raise BlockedError(f"{path}, given as {key}, is not a file. Check the path.")
    return path


def _hub_file(source: Pretrained, download: bool) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    assert source.repo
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
    given, sources = settings.run.pretrained, settings.options.pretrained_files()
    if settings.run.weights:
        info = read_info(existing(settings.run.weights, "weights"))
        sources = {role: source for role, source in sources.items() if info and role in info.frozen}
    if given is False:
        return {}
    local = given if isinstance(given, dict) else {} if given is True else dict.fromkeys(list(sources)[:1], given)
    files = {}
    for index, (role, source) in enumerate(sources.items()):
        if role in local:
            files[role] = existing(local[role], "pretrained")
            continue
        try:
            if not source.repo:
                raise BlockedError("are not on the Hugging Face hub")
            if not (path := _hub_file(source, download)):
                return None
        except BlockedError as cause:
            url = source.url or f"https://huggingface.co/{source.repo}/resolve/main/{source.filename}"
            flag = f"'pretrained={{{role}: FILE}}'" if index else "pretrained=FILE"
            raise BlockedError(
                f"the pretrained {role} weights {cause}. Fetch {url} and add --set {flag}, "
                "or start from random weights with --set pretrained=false."
            ) from None
        files[role] = path
    return files
