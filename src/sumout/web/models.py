"""The API for opening, editing and saving models."""

from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field

import sumout
from sumout import Discrete, Network
from sumout.web import limits
from sumout.web.bodies import Body
from sumout.web.documents import Document, Documents, as_network
from sumout.web.editing.edits import Edit
from sumout.web.files import RAW_BODY, Upload, attachment, received, written
from sumout.web.names import stem_of
from sumout.web.problems import noticed
from sumout.web.views import ModelSummary, ModelView, summary_of, view_of

router = APIRouter(prefix="/api/models", tags=["models"])

_FORMATS = sumout.model_formats()


async def _documents(request: Request) -> Any:
    return request.app.state.documents


async def _document(request: Request, model: str) -> Any:
    return request.app.state.documents[model]


Open = Annotated[Documents, Depends(_documents)]
Model = Annotated[Document, Depends(_document)]
Seen = Annotated[int | None, Query(description="Refuse if the model is no longer at this revision.")]
Format = Annotated[str, Query(pattern=f"^({'|'.join(_FORMATS)})$")]


class NewModel(Body):
    example: Literal["flu", "rain", "asia", "wildcatter", "machine"] | None = Field(
        None, description="Without it, a network of one node."
    )


class Saved(BaseModel):
    copy_of_old: str | None = Field(description="The name under which the old file was kept, if it was.")


@router.get("")
def list_models(documents: Open) -> list[ModelSummary]:
    """The open models. The one named on the command line is `main`."""
    return list(map(summary_of, list(documents.values())))


@router.post("")
def new_model(documents: Open, body: NewModel) -> ModelView:
    net = sumout.example(body.example) if body.example else Network([Discrete("Node 1", {"no": 0.5, "yes": 0.5})])
    return view_of(documents.add(Document(body.example or "Untitled", net)))


@router.post("/upload", openapi_extra=RAW_BODY)
async def upload_model(documents: Open, request: Request, name: str = "model") -> ModelView:
    """The body is a model file in any format. `name` is only a label."""

    def opened(upload: Upload) -> ModelView:
        with upload.folder, noticed(upload.path, upload.name) as notices:
            upload.require_unpacked(limits.MODEL_BYTES)
            net = as_network(sumout.load(upload.path))
        return view_of(documents.add(Document(upload.name, net, notices=notices)))

    return await to_thread.run_sync(opened, await received(request, name))


@router.get("/{model}")
def get_model(document: Model) -> ModelView:
    return view_of(document)


@router.delete("/{model}", status_code=204)
def close_model(documents: Open, model: str) -> None:
    """Unsaved edits are discarded."""
    documents.close(model)


@router.post("/{model}/edit")
def edit(document: Model, edit: Edit, revision: Seen = None) -> ModelView:
    document.edit(edit, revision)
    return view_of(document)


@router.post("/{model}/undo")
def undo(document: Model, revision: Seen = None) -> ModelView:
    document.step(-1, revision)
    return view_of(document)


@router.post("/{model}/redo")
def redo(document: Model, revision: Seen = None) -> ModelView:
    document.step(1, revision)
    return view_of(document)


@router.post("/{model}/save")
def save(document: Model, revision: Seen = None, confirm: bool = False) -> Saved:
    """Overwrite the opened file. If that would lose anything, it is refused with a list, until `confirm` is given."""
    return Saved(copy_of_old=document.save(revision, confirm))


@router.get("/{model}/losses")
def losses(document: Model, format: Format = "json") -> list[str]:
    """What a download in this format would not keep."""
    _, lost = written(document.history.current.for_saving(), _file_name(document, format), format)
    return ["This format holds only the graph: no states and no parameters"] if format in ("dot", "dag") else lost


@router.get("/{model}/download", response_class=Response)
def download(document: Model, format: Format = "json") -> Response:
    revision, name = document.history.current, _file_name(document, format)
    data, _ = written(revision.for_saving(), name, format)
    if format == "json" and document.file is None:
        document.saved = revision
    return Response(data, media_type="application/octet-stream", headers=attachment(name))


def _file_name(document: Document, format: str) -> str:
    return stem_of(document.name) + _FORMATS[format][0]
