"""The models that are open, each with its history of edits. Findings are no part of them."""

import os
import secrets
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import sumout
from sumout import DynamicNetwork, Message, ModelError, Network
from sumout.web import limits
from sumout.web.editing.edits import Edit, edited
from sumout.web.files import OpenedFile
from sumout.web.problems import Refusal, Shelf
from sumout.web.revisions import Revision
from sumout.web.slices.edits import edited_slices
from sumout.web.slices.revision import Slices


class History(NamedTuple):
    """Replaced as a whole, so that a question reads it without a lock."""

    revisions: tuple[Revision, ...]
    at: int = 0
    number: int = 0
    """Rises with every edit, undo and redo."""

    @property
    def current(self) -> Revision:
        return self.revisions[self.at]


class Document:
    def __init__(
        self,
        name: str,
        net: Network | DynamicNetwork,
        file: OpenedFile | None = None,
        notices: Iterable[str] = (),
        kept: bool = True,
    ) -> None:
        """`kept` says that the network can be had again from elsewhere."""
        self.id = secrets.token_hex(6)
        self.name, self.file, self.notices = name, file, [Message(text).problem for text in notices]
        self.history = History((Slices.of(net) if isinstance(net, DynamicNetwork) else Revision.first(net),))
        self.saved = self.history.current if kept else None
        self.origin: object = None
        """The table and the task from which a job made it."""
        self._lock = threading.Lock()

    @property
    def unsaved(self) -> bool:
        return self.history.current is not self.saved

    def edit(self, edit: Edit, seen: int | None) -> None:
        with self._latest(seen) as history:
            old = history.current
            new = edited_slices(old, edit) if isinstance(old, Slices) else edited(old, edit)
            revisions = (*history.revisions[: history.at + 1][-limits.UNDO_STEPS :], new)
            self.history = History(revisions, len(revisions) - 1, history.number + 1)

    def step(self, by: int, seen: int | None) -> None:
        """Undo with -1, and redo with 1."""
        with self._latest(seen) as history:
            if not 0 <= history.at + by < len(history.revisions):
                raise Refusal(409, "Conflict", f"There is nothing to {'undo' if by < 0 else 'redo'}")
            self.history = History(history.revisions, history.at + by, history.number + 1)

    def save(self, seen: int | None, confirmed: bool) -> str | None:
        """Overwrite the opened file, and give the name of the copy of the old one if one was made."""
        if self.file is None:
            raise Refusal(409, "Conflict", "This model was not opened from a file on the server; download it instead")
        with self._latest(seen) as history:
            copy = self.file.overwrite(history.current.for_saving(), confirmed)
            self.saved = history.current
            return copy

    @contextmanager
    def _latest(self, seen: int | None) -> Iterator[History]:
        with self._lock:
            if seen not in (None, self.history.number):
                raise Refusal(409, "Stale", "The model was changed in another window. Check it, and try again")
            yield self.history


class Documents(Shelf[Document]):
    def __init__(self) -> None:
        super().__init__("model")
        self._lock = threading.Lock()

    def add(self, document: Document) -> Document:
        with self._lock:
            if len(self) >= limits.OPEN_MODELS:
                raise Refusal(429, "Busy", f"{limits.OPEN_MODELS} models are open, which is the limit; close one")
            self[document.id] = document
        return document

    def close(self, id: str) -> None:
        if id == "main":
            raise Refusal(409, "Conflict", "The model that the server was started with stays open")
        self.pop(self[id].id, None)

    def open_main(self, model: str | os.PathLike[str] | Network | DynamicNetwork) -> Document:
        """The model that the server starts with. Its path is the only one that is ever read or written for a user."""
        if isinstance(model, str | os.PathLike):
            path = Path(model).expanduser()
            file, loaded = OpenedFile(path) if path.is_file() else None, sumout.load(model)
            document = Document(path.name, net := as_network(loaded), file if net is loaded else None)
        else:
            document = Document("Untitled", as_network(model))
        document.id = "main"
        return self.add(document)


def as_network(model: object) -> Network | DynamicNetwork:
    if isinstance(model, sumout.Gaussian | sumout.Joint):
        return model.to_network()
    if not isinstance(model, Network | DynamicNetwork):
        raise ModelError(f"This holds a {type(model).__name__}, and the workbench opens Bayesian networks")
    return model
