"""The names of files, as people give them."""

import re

from sumout import model_formats

_OF_MODELS = [extension[1:] for known in model_formats().values() for extension in known]
_OF_TABLES = "csv tsv tab txt dat data cas xls xlsx xlsm xlsb ods parquet pq arff jsonl ndjson".split()  # noqa: SIM905
_ENDING = re.compile(rf"(?i)(?:\.(?:{'|'.join([*_OF_MODELS, *_OF_TABLES])}))?(?:\.(?:gz|bz2|xz|zst|zip))?\Z")


def stem_of(name: str) -> str:
    """A file's name without the extensions that tell its kind. Other dots, as in a date or a version, stay."""
    return _ENDING.sub("", name.strip(), count=1).strip() or "Untitled"
