"""The API for opening, editing and saving models."""

from typing import Annotated, Literal, cast

from anyio import to_thread
from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field

import sumout
from sumout import Discrete, Network
from sumout.web import limits
from sumout.web.bodies import Body
from sumout.web.editing.edits import Edit
from sumout.web.files import RAW_BODY, Upload, attachment, received
from sumout.web.models.documents import Document, Documents, as_network
from sumout.web.models.views import ModelSummary, ModelView, summary_of, view_of
from sumout.web.problems import noticed, problems_of
from sumout.web.slices.revision import Slices
from sumout.web.storage.names import file_name
from sumout.web.storage.saving import GRAPH_FORMATS, ModelBytes, OpenedFile, model_for, written

router = APIRouter(prefix="/api/models", tags=["models"])

_FORMATS = sumout.model_formats()
_A_FORMAT = f"^({'|'.join(_FORMATS)})$"
_DYNAMIC_FORMATS = ["json", "xdsl"]
_TOOLS = {
    "json": "sumout",
    "xdsl": "GeNIe",
    "net": "Hugin",
    "dne": "Netica",
    "bif": "BIF",
    "xmlbif": "XMLBIF",
    "dsc": "MSBN",
    "uai": "UAI",
    "dot": "Graphviz",
    "dag": "dagitty",
}
"""What people call each format, in the order in which they are offered."""


async def _documents(request: Request) -> Documents:
    return cast(Documents, request.app.state.documents)


async def _document(request: Request, model: str) -> Document:
    return (await _documents(request))[model]


Open = Annotated[Documents, Depends(_documents)]
Model = Annotated[Document, Depends(_document)]
Seen = Annotated[int | None, Query(description="Refuse if the model is no longer at this revision.")]
NewFile = Annotated[str | None, Query(description="Save under this plain file name, now and from now on.")]
Format = Annotated[str, Query(pattern=_A_FORMAT)]


class NewModel(Body):
    example: Literal["flu", "rain", "asia", "wildcatter", "machine"] | None = Field(
        None, description="Without it, a network of one node."
    )


class EditedView(ModelView):
    remarks: list[str] = Field(description="What else the edit has changed.")


class Saved(BaseModel):
    copy_of_old: str | None = Field(description="The name under which the old file was kept, if it was.")


class FormatView(BaseModel):
    name: str
    title: str
    file: str = Field(description="The name that the model's file would have.")
    graph_only: bool


class SaveChoices(BaseModel):
    folder: str = Field(description="Where a model that is given a name is saved.")
    format: str = Field(description="The model's own.")
    formats: list[FormatView]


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
            net, source = as_network(sumout.load(upload.path)), ModelBytes.read(upload.path)
        return view_of(documents.add(Document(upload.name, net, notices=notices, source=source)))

    return await to_thread.run_sync(opened, await received(request, name))


@router.post("/detect", openapi_extra=RAW_BODY)
async def detect(request: Request, name: str = "") -> Literal["model", "table"]:
    """The body is the first 64 KiB of a file. The answer says whether to upload it as a model or as a table."""
    return await to_thread.run_sync(sumout.file_holds, await request.body(), name)


@router.get("/{model}")
def get_model(document: Model) -> ModelView:
    return view_of(document)


@router.delete("/{model}", status_code=204)
def close_model(documents: Open, model: str) -> None:
    """Unsaved edits are discarded."""
    documents.close(model)


@router.post("/{model}/edit")
def edit(document: Model, edit: Edit, revision: Seen = None) -> EditedView:
    with sumout.collect_notices() as notices:
        document.edit(edit, revision)
    return EditedView.model_construct(**dict(view_of(document)), remarks=problems_of(notices))


@router.post("/{model}/undo")
def undo(document: Model, revision: Seen = None) -> ModelView:
    document.step(-1, revision)
    return view_of(document)


@router.post("/{model}/redo")
def redo(document: Model, revision: Seen = None) -> ModelView:
    document.step(1, revision)
    return view_of(document)


@router.get("/{model}/formats")
def formats(documents: Open, document: Model) -> SaveChoices:
    """How the model can be saved or downloaded."""
    offered = _DYNAMIC_FORMATS if isinstance(document.history.current, Slices) else list(_TOOLS | _FORMATS)
    views = [
        FormatView(
            name=name,
            title=f"{_TOOLS.get(name, name.upper())} ({_FORMATS[name][0]})",
            file=file_name(document.name, name),
            graph_only=name in GRAPH_FORMATS,
        )
        for name in offered
    ]
    own = document.format if document.format in offered else "json"
    return SaveChoices(folder=str(documents.folder), format=own, formats=views)


@router.post("/{model}/save")
def save(
    documents: Open,
    document: Model,
    revision: Seen = None,
    confirm: bool = False,
    name: NewFile = None,
    format: Annotated[str | None, Query(pattern=_A_FORMAT, description="For a name without an extension.")] = None,
) -> Saved:
    """Write the model's file. If that would lose anything, it is refused with a list, until `confirm` is given."""
    other = None if name is None else OpenedFile.named(documents.folder, name, format or document.format)
    return Saved(copy_of_old=document.save(revision, confirm, other))


@router.get("/{model}/losses")
def losses(document: Model, format: Format = "json") -> list[str]:
    """What a download in this format would not keep."""
    return written(model_for(document.history.current, format), file_name(document.name, format), format)[1]


@router.get("/{model}/download", response_class=Response)
def download(document: Model, format: Format = "json") -> Response:
    name = file_name(document.name, format)
    return Response(document.download(name, format), media_type="application/octet-stream", headers=attachment(name))
