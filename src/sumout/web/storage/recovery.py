"""The API that offers back the unsaved work of servers that have ended."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter
from fastapi import Path as InPath
from pydantic import BaseModel, Field

from sumout import SumoutError, collect_notices
from sumout.web.models.documents import Document, Documents, as_network
from sumout.web.models.routes import Open
from sumout.web.models.views import ModelView, view_of
from sumout.web.problems import Refusal
from sumout.web.storage.journal import JournalHeader, LeftJournal, claimed, journal_folder
from sumout.web.storage.names import stem_of
from sumout.web.storage.saving import ModelBytes, OpenedFile

router = APIRouter(prefix="/api/unsaved", tags=["models"])

_PATIENCE = 1.0  # seconds, for another server that is only looking at a journal
WorkId = Annotated[str, InPath(pattern="^[0-9a-f]{16}$")]


class UnsavedWork(BaseModel):
    id: str
    name: str
    modified: datetime
    of_main: bool = Field(description="Whether it began from the file or example that this server was started with.")
    in_place: bool = Field(description="Whether it would be restored as `main`. If not, it opens beside the others.")


@router.get("")
def list_unsaved(documents: Open) -> list[UnsavedWork]:
    """Models whose changes were not saved when their server ended, the latest first."""
    found = []
    for path in journal_folder().glob("*.journal"):
        with claimed(path) as journal:
            if journal and _may_see(documents, journal.header):
                work = UnsavedWork(
                    id=path.stem,
                    name=journal.name,
                    modified=datetime.fromtimestamp(journal.modified, UTC),
                    of_main=_is_of_main(documents, journal.header),
                    in_place=_fits_main(documents, journal.header),
                )
                found.append(work)
    return sorted(found, key=lambda work: work.modified, reverse=True)


@router.post("/{work}/restore")
def restore(documents: Open, work: WorkId) -> ModelView:
    """Open the model as it was left, with its undo history. No file is written until it is saved."""
    with _taken(documents, work) as journal:
        header, source = journal.header, ModelBytes(journal.model, journal.header.format)
        file = _file_for(documents, header)
        name = header.name if file or not header.path else f"{stem_of(header.name)} (restored)"
        kept = bool(file or _fits_main(documents, header)) and header.digest == source.digest
        document = Document(name, as_network(source.load(header.name)), file, header.notices, kept, source)
        is_whole = _replayed(document, journal)
        if _fits_main(documents, header):
            document.id = "main"
        documents.add(document)
        if is_whole and not document.journal_fault:
            journal.path.unlink()
    return view_of(document)


@router.delete("/{work}", status_code=204)
def discard(documents: Open, work: WorkId) -> None:
    with _taken(documents, work) as journal:
        journal.path.unlink()


@contextmanager
def _taken(documents: Documents, work: str) -> Iterator[LeftJournal]:
    with claimed(journal_folder() / f"{work}.journal", _PATIENCE) as journal:
        if journal is None or not _may_see(documents, journal.header):
            raise Refusal(404, "NotFound", "These changes have already been restored or discarded")
        yield journal


def _may_see(documents: Documents, header: JournalHeader) -> bool:
    """A server that others can reach shows nothing of what its owner did in other folders."""
    return not documents.shared or header.folder == str(documents.folder)


def _is_of_main(documents: Documents, header: JournalHeader) -> bool:
    main = documents.get("main")
    return main is not None and (main.header.path, main.header.name) == (header.path, header.name)


def _fits_main(documents: Documents, header: JournalHeader) -> bool:
    """Whether `main` is still just what the work began from."""
    main = documents.get("main")
    is_same = main is not None and main.header.digest == header.digest and not main.history.number
    return is_same and _is_of_main(documents, header)


def _file_for(documents: Documents, header: JournalHeader) -> OpenedFile | None:
    """The work's own file, if this server may write there, it is as the work knew it, and no other model has it."""
    if _fits_main(documents, header):
        return copy.copy(documents["main"].file)
    if header.path is None or any(each.header.path == header.path for each in list(documents.values())):
        return None
    path = Path(header.path)
    if path.parent == documents.folder:
        with suppress(SumoutError, OSError):
            if (content := ModelBytes.read(path)).digest == header.digest:
                return OpenedFile.holding(path, content)
    return None


def _replayed(document: Document, journal: LeftJournal) -> bool:
    """Stop at a record that is damaged or cannot be repeated, since all that follow build on it."""
    done = 0
    try:
        with collect_notices():
            for record in journal.records():
                document.replay(record)
                done += 1
    except (SumoutError, ValueError, TypeError):
        counts = f"{done:,} of its {len(journal.lines):,} changes"
        document.notices.append(f"Only the first {counts} could be restored. All are kept until you discard them")
        return False
    return True
