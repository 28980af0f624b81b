"""`load` and `save`, and the table of formats."""

import gzip
import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from sumout import formats
from sumout.distributions.categorical import excusing_rows
from sumout.errors import FormatError, TooLarge, listing
from sumout.file_kinds import model_format
from sumout.files import PathLike, replacing
from sumout.formats.source import (
    WRITERS,
    FormatModule,
    MissingFile,
    ModelFile,
    check_size,
    path_text,
    read_source,
    shortened,
    text_of,
)


class Format(NamedTuple):
    """A format's module, which is imported only when it is asked for. `file_kinds` has how its files start."""

    module: Callable[[], FormatModule]
    extensions: tuple[str, ...]


FORMATS = {
    "dsc": Format(lambda: formats.dsc, (".dsc",)),
    "bif": Format(lambda: formats.bif, (".bif",)),
    "xmlbif": Format(lambda: formats.xmlbif, (".xmlbif", ".xml", ".bifxml", ".xbif", ".xml03")),
    "net": Format(lambda: formats.hugin, (".net", ".oobn")),
    "xdsl": Format(lambda: formats.xdsl, (".xdsl",)),
    "dne": Format(lambda: formats.netica, (".dne", ".dnet")),
    "uai": Format(lambda: formats.uai, (".uai",)),
    "json": Format(lambda: formats.native, (".json",)),
    "dot": Format(lambda: formats.graph_text.DOT, (".dot", ".gv")),
    "dag": Format(lambda: formats.graph_text, (".dag", ".dagitty")),
}

_GRAPHS = ("dot", "dag")
_KEEP_Y = ("net", "json")
"""The formats in which y may grow upwards."""

_LOOSE_OPENINGS = {
    "bif": r"(?is)(?:\s|//[^\n]*|/\*.*?\*/)*+(?:network|variable|probability)\b(?!\s*(?:-+>|<-|,))",
    "json": r"\s*\{",
    "dag": r"""(?:\s|#.*)*+(?:["']?\[[^\W\d][^][{}",]*\]|[^\n{}<>/%]*(?:->|<-|→))""",
}
"""How a table might start too. They count only in a file that is meant as a model."""

_EDGE_LISTS = (".txt", ".csv", ".tsv", ".edges", ".edgelist")
"""Read as graphs. They are too common for `save` to take them as naming a format."""


def load(path: PathLike, format: str | None = None, *, writer: str | None = None) -> Any:
    """Read a model from a file in any of the `model_formats`, gzipped or not.

    Args:
        path: The file; or, where there is no such file, one of the `example_names`.
        format: A format's name or extension. By default it is the one that `detect_format` finds.
        writer: "agrum" or "pgmpy", which put the CPTs of XDSL and UAI files in orders of their own, or "standard" for
            any other tool. By default the file shows which.

    Returns:
        The model, of whichever kind the file holds: a `Network`, a `MarkovNetwork`, a `Graph`, or from sumout's JSON
        any other. The file decides the type, so it is declared as `Any`, like that of `json.load`.

    Raises:
        FormatError: If the file is missing or malformed, or its model is not valid. It has the `path` and the `line`.
        TooLarge: If the file passes a limit of size, or would not fit in memory.

    Example:
        >>> sumout.save(sumout.example("rain"), "rain.bif")
        >>> sumout.load("rain.bif").variables
        ('Rain', 'Traffic', 'Umbrella')
    """
    name = path_text(path)
    chosen = None if format is None else _named(format)
    if writer not in (None, *WRITERS):
        raise FormatError(f"writer must be one of {listing(WRITERS)}, not {writer!r}")
    if not os.path.isfile(name) and name.lower() in formats.examples.EXAMPLES:
        return formats.examples.example(name)
    if not os.path.exists(name) and not os.path.splitext(name)[1]:
        raise MissingFile(f"There is no such file, and the examples are {listing(formats.examples.EXAMPLES)}", name)
    try:
        return _read(read_source(name, writer), chosen)
    except MemoryError:
        raise TooLarge(f"{name}: the model needs more memory than this process may have") from None


def save(
    model: object, path: PathLike, format: str | None = None, *, compress: bool | None = None, afresh: bool = False
) -> None:
    """Write a model to a file. A failure leaves an existing file as it was.

    Only sumout's JSON holds every model whole. A model that was loaded from another tool's file and is saved in the
    same format keeps what else that file held, such as colours and text boxes. Whatever is dropped, of the model or
    of its file, is named in a `Notice`.

    Args:
        model: Any of sumout's models, a graph, or an instance of a class given to `register_codec`.
        path: The file.
        format: A format's name or extension. By default the extension of `path` names it.
        compress: Whether to gzip the file. By default it is gzipped if `path` ends in `.gz`.
        afresh: Write the file from the model alone, in sumout's own dialect, and keep nothing else of the original.

    Raises:
        FormatError: If no format is named, or the format cannot hold the model.
        TooLarge: If the file would be too large to read back.

    Example:
        >>> sumout.save(sumout.example("asia"), "asia.json.gz")
        >>> sumout.load("asia.json.gz") == sumout.example("asia")
        True
    """
    name = path_text(path)
    if not (chosen := _by_extension(name) if format is None else _named(format)):
        extensions = listing(known.extensions[0] for known in FORMATS.values())
        raise FormatError(f"The extension names no format. Use one of {extensions}, or name the format", name)
    try:
        data = _content(model, chosen, afresh)
    except FormatError as error:
        raise FormatError(shortened(error.parts), name) from None
    check_size(name, len(data))
    compress = name.lower().endswith(".gz") if compress is None else compress
    with replacing(name) as temporary:
        temporary.write_bytes(gzip.compress(data, 6, mtime=0) if compress else data)


def model_formats() -> dict[str, tuple[str, ...]]:
    """List the formats of model files.

    Returns:
        For the name of each format, as `load` and `save` take it, its extensions, the usual one first.

    Example:
        >>> sumout.model_formats()["dne"]
        ('.dne', '.dnet')
    """
    return {name: known.extensions for name, known in FORMATS.items()}


def detect_format(path: PathLike) -> str | None:
    """Find the format in which `load` would read a file: by how its content starts, or else by its extension.

    Args:
        path: The file, which may be gzipped.

    Returns:
        The name of one of the `model_formats`, or None if nothing suggests one.

    Raises:
        FormatError: If the file is missing, or is not text.

    Example:
        >>> sumout.save(sumout.example("rain"), "download", format="xdsl")
        >>> sumout.detect_format("download")
        'xdsl'
    """
    return _detected(read_source(path))


def _read(source: ModelFile, chosen: str | None) -> object:
    if not source.text or source.text.isspace():
        raise FormatError("The file is empty", source.path, 1)
    if not (chosen := chosen or _detected(source)):
        raise FormatError(f"This is not a model in a format that sumout reads: {listing(FORMATS)}", source.path, 1)
    with excusing_rows() as faults:
        model = FORMATS[chosen].module().read(source)
    if faults:
        others = f", as do rows of {len(faults) - 1:,} more table(s)" * (len(faults) > 1)
        source.notice(f"{faults[0]}. It misses 1 by more than rounding explains{others}. Such rows are rescaled")
    return model


def _content(model: Any, format: str, afresh: bool) -> bytes:
    module = FORMATS[format].module()
    if format in _GRAPHS or not (nodes := getattr(getattr(model, "template", model), "all_nodes", ())):
        return text_of(module, model).encode()
    if limits := getattr(module, "LIMITS", None):
        model = formats.identifiers.with_identifiers(model, limits)
    if format not in _KEEP_Y and any(node.y_is_up for node in nodes):
        model = formats.rebuilding.mirrored(model)
    origins = filter(None, (node.notes.get("origin") for node in nodes))
    if files := list(dict.fromkeys(origin.file for origin in origins if origin.file)):
        from sumout.formats.keeping.saving import saved

        return saved(model, files, format, module, afresh)
    return text_of(module, model).encode()


def _named(format: str) -> str:
    key = str(format).lower().lstrip(".")
    if not (name := next((name for name, known in FORMATS.items() if f".{key}" in known.extensions), None)):
        raise FormatError(f"{format!r} is not a format. The formats are {listing(FORMATS)}")
    return name


def _by_extension(path: str) -> str | None:
    plain = path.lower().removesuffix(".gz")
    return next((name for name, known in FORMATS.items() if plain.endswith(known.extensions)), None)


def _detected(source: ModelFile) -> str | None:
    loose = (name for name, opening in _LOOSE_OPENINGS.items() if re.match(opening, source.text))
    by_content = model_format(source.text) or next(loose, None)
    is_list = source.path.lower().removesuffix(".gz").endswith(_EDGE_LISTS)
    return by_content or _by_extension(source.path) or ("dag" if is_list else None)
