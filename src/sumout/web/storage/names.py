"""The names of files, as people give them."""

import re

from sumout import model_formats
from sumout.web.problems import Refusal

_OF_MODELS = [extension[1:] for known in model_formats().values() for extension in known]
_OF_TABLES = "csv tsv tab txt dat data cas xls xlsx xlsm xlsb ods parquet pq arff jsonl ndjson".split()  # noqa: SIM905
_ENDING = re.compile(rf"(?i)(?:\.(?:{'|'.join([*_OF_MODELS, *_OF_TABLES])}))?(?:\.(?:gz|bz2|xz|zst|zip))?\Z")
_FORBIDDEN = '[/\\\\:*?"<>|\x00-\x1f\x7f\ud800-\udfff]'
_DEVICE = r"(?i)(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|\Z)"
_LONGEST_STEM = 200  # bytes, which leaves room for an extension and .bak


def stem_of(name: str) -> str:
    """A file's name without the extensions that tell its kind. Other dots, as in a date or a version, stay."""
    return _ENDING.sub("", name.strip(), count=1).strip() or "Untitled"


def file_name(name: str, format: str) -> str:
    """A name that any system allows, for the file of a model that is called `name`."""
    stem = re.sub(_FORBIDDEN, "-", stem_of(name)).encode()[:_LONGEST_STEM].decode(errors="ignore").strip(" .")
    return (stem or "Untitled") + model_formats()[format][0]


def format_named(name: str) -> str | None:
    """The format that a file's extension stands for."""
    plain = name.lower().removesuffix(".gz")
    return next((format for format, extensions in model_formats().items() if plain.endswith(extensions)), None)


def require_plain(name: str) -> None:
    """Refuse all but the name of an ordinary, visible file. Above all, it can lead to no other folder."""
    if found := re.search(_FORBIDDEN, name):
        why = f"cannot hold {found[0]}" if found[0].isprintable() else "cannot hold an invisible character"
    elif not name or name.startswith("."):
        why = "cannot be empty, or start with a dot"
    elif len(name.encode()) > _LONGEST_STEM + 20:
        why = "cannot be that long"
    elif re.match(_DEVICE, name):
        why = "cannot be that of a device in Windows"
    else:
        return
    raise Refusal(422, "BadName", f"A file's name {why}")
