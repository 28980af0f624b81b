"""Writing a model, to a download or over a file, with nothing lost in silence."""

import hashlib
import itertools
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import sumout
from sumout import DynamicNetwork, Network, SumoutError, collect_notices
from sumout.web.editing.revisions import Revision
from sumout.web.files import scratch_folder
from sumout.web.problems import Refusal, noticed, problems_of
from sumout.web.storage.names import format_named, require_plain

GRAPH_FORMATS = ("dot", "dag")
_OUR_JSON = re.compile(rb'\s*\{\s*"format"\s*:\s*"sumout"')


@dataclass(frozen=True)
class ModelBytes:
    """The content of a model file."""

    data: bytes
    format: str | None

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(path.read_bytes(), sumout.detect_format(path))

    @cached_property
    def digest(self) -> str:
        return _digest(self.data)

    def load(self, name: str) -> object:
        with _scratch() as path, noticed(path, name):
            path.write_bytes(self.data)
            return sumout.load(path, self.format)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def model_for(revision: Revision, format: str) -> Network | DynamicNetwork:
    return (revision if format == "json" else revision.on_canvas()).for_saving()


def written(model: object, name: str, format: str, compress: bool = False) -> tuple[bytes, list[str]]:
    """The file in a format, and what it does not keep. Messages call it `name`."""
    with _scratch() as path:
        with noticed(path, name) as losses:
            sumout.save(model, path, format, compress=compress)
        if format in GRAPH_FORMATS:
            return path.read_bytes(), ["This format holds only the graph: no states and no parameters"]
        return path.read_bytes(), problems_of(losses)


class OpenedFile:
    """The file that Save writes. `digest` is of the content that the open model stems from, if it stems from any."""

    def __init__(self, path: Path, format: str, compress: bool, digest: str | None = None) -> None:
        self.path = path.parent.resolve() / path.name
        self.format, self.digest, self._compress = format, digest, compress
        self._accepted: set[str] | None = None  # the losses of our own last write

    @classmethod
    def holding(cls, path: Path, content: ModelBytes) -> Self:
        """A file is read by its content, whatever its name says, and so must be written."""
        return cls(path, content.format or "json", content.data.startswith(b"\x1f\x8b"), content.digest)

    @classmethod
    def named(cls, folder: Path, name: str, usual_format: str) -> Self:
        """One that a user has named. It lies in `folder`, and always has the extension of a model."""
        require_plain(name := name.strip())
        if not (format := format_named(name)):
            format, name = usual_format, name.rstrip(".") + sumout.model_formats()[usual_format][0]
        if format in GRAPH_FORMATS:
            raise Refusal(422, "BadName", f"{name} would hold only the graph. Choose another format, or download it")
        path = folder / name
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise Refusal(422, "BadName", f"{name} is a folder or a link. Choose another name")
        return cls(path, format, name.lower().endswith(".gz"))

    def overwrite(self, revision: Revision, confirmed: bool) -> str | None:
        """Refuse, unless `confirmed`, if anything more would be lost. Give the name of any copy of the old file."""
        model, name = model_for(revision, self.format), self.path.name
        _, losses = written(model, name, self.format, self._compress)
        old = self.path.read_bytes() if self.path.exists() else None
        risks = [] if old is None else self._risks(old)
        # Among the losses may be something that only the old file holds, unless we wrote that ourselves.
        is_copied = old is not None and bool(risks or (losses and self._accepted is None))
        details = [*risks, *(loss for loss in losses if loss not in (self._accepted or ()))]
        if details and not confirmed:
            message = f"Saving to {name} would lose something. Confirm it, or download the model instead"
            details += ["A copy of the old file will be kept beside it"] * is_copied
            raise Refusal(409, "WouldLose", message, details)
        copy = self._copy() if is_copied else None
        with noticed(self.path, name):
            sumout.save(model, self.path, self.format, compress=self._compress)
        self.digest, self._accepted = _digest(self.path.read_bytes()), set(losses)
        return copy

    def _risks(self, old: bytes) -> list[str]:
        """Why the file on disk may hold something that is neither in the open model nor among its losses."""
        if self.digest is None:
            return [f"There is already a file named {self.path.name}"]
        if _digest(old) != self.digest:
            return ["The file has changed on disk since it was opened"]
        if self.format not in ("json", "uai") or _OUR_JSON.match(old):  # the other readers keep what they do not use
            return []
        with suppress(SumoutError), collect_notices():
            if written(sumout.load(self.path), "", self.format, self._compress)[0] == old:
                return []
        return ["Another tool wrote this file, and what sumout does not read, such as comments, goes"]

    def _copy(self) -> str:
        names = (f"{self.path.name}.bak{n or ''}" for n in itertools.count())
        copy = next(path for path in map(self.path.with_name, names) if not (path.exists() or path.is_symlink()))
        shutil.copy2(self.path, copy)
        return copy.name


@contextmanager
def _scratch() -> Iterator[Path]:
    with scratch_folder() as folder:
        yield Path(folder, "model")
