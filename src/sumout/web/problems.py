"""Errors as the API reports them, with a status and a body that says what to do, and the notices of a request."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.responses import Response

from sumout import ImpossibleEvidence, Message, NotIdentifiable, Remedy, SumoutError, TooLarge, collect_notices

_Item = TypeVar("_Item")


class RemedyView(BaseModel):
    """A setting that would mend an error, or change what a notice tells of."""

    purpose: str = Field(description='What it would do, as the words after "To".')
    option: str
    value: Any = Field(description="What to give it, or null if the user must choose.")
    choices: list[Any]
    unset: bool = Field(description="The remedy is to leave the option out.")


class Problem(BaseModel):
    error: str = Field(description="The kind, such as ImpossibleEvidence, TooLarge or Stale.")
    message: str
    details: list[str] = Field([], description="The variables whose findings conflict, or what a save would lose.")
    remedies: list[RemedyView] = []


class Refusal(SumoutError):
    """A request that the server itself turns down."""

    def __init__(self, status: int, kind: str, message: str, details: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.status = status
        self.view = Problem(error=kind, message=self.problem, details=list(details), remedies=offered(self.remedies))

    def response(self) -> Response:
        return Response(self.view.model_dump_json(), self.status, media_type="application/json")


def offered(remedies: Iterable[Remedy]) -> list[RemedyView]:
    return [RemedyView(**remedy._asdict()) for remedy in remedies]


class Shelf(dict[str, _Item]):
    """Things of one kind by their identifiers. A request for any other gets the status 404."""

    def __init__(self, noun: str) -> None:
        self._noun = noun

    def __missing__(self, id: str) -> NoReturn:
        why = "It was closed, or the server has been restarted"
        raise Refusal(404, "NotFound", f"There is no such {self._noun}. {why}")


def problems_of(notices: Iterable[str]) -> list[str]:
    """Each once, and without its remedies, which are worded for Python."""
    return list(dict.fromkeys(Message(text).problem for text in notices))


def renamed(text: str, path: Path, name: str) -> Message:
    """An error's or a notice's text, in which the file at `path` is called `name`."""
    message = Message(text)
    return Message(message.problem.replace(str(path), name), *message.remedies)


@contextmanager
def noticed(path: Path, name: str) -> Iterator[list[Message]]:
    """Yield a list that ends up with this thread's notices. In them and in errors, the file at `path` is `name`."""
    notices: list[Message] = []
    try:
        with collect_notices() as found:
            yield notices
    except Refusal:
        raise
    except SumoutError as error:
        status, kind = (413, "TooLarge") if isinstance(error, TooLarge) else (422, "BadFile")
        raise Refusal(status, kind, renamed(Message(error), path, name)) from None
    notices += dict.fromkeys(renamed(text, path, name) for text in found)


HANDLED = (SumoutError, RequestValidationError, HTTPException, OSError)


async def report(_: Request, error: Exception) -> Response:
    return as_refusal(error).response()


def as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case RequestValidationError():
            return Refusal(422, "BadRequest", ". ".join(dict.fromkeys(map(_in_words, error.errors()[:5]))))
        case HTTPException():
            return Refusal(error.status_code, HTTPStatus(error.status_code).phrase.replace(" ", ""), error.detail)
        case OSError():
            return Refusal(507, "FileError", f"The server could not use the file: {error.strerror}")
        case NotIdentifiable():
            return Refusal(422, "NotIdentifiable", Message(error), map(str, error.variables))
        case ImpossibleEvidence():
            return Refusal(422, "ImpossibleEvidence", Message(error), map(str, error.findings))
    kind = next(kind for kind in type(error).__mro__ if kind.__module__ == SumoutError.__module__)
    return Refusal(413 if isinstance(error, TooLarge) else 422, kind.__name__, Message(error))


_FAULTS = {
    "missing": "The request lacks {field!r}",
    "extra_forbidden": "The request has {field!r}, which is not one of its fields",
    "string_too_short": "The {noun} cannot be empty",
    "string_too_long": "The {noun} may have at most {max_length:,} characters",
    "too_short": "The list of {noun} needs at least {min_length:,}",
    "too_long": "The list of {noun} may hold at most {max_length:,}",
    "finite_number": "The {noun} must be finite",
}


def _in_words(fault: Mapping[str, Any]) -> str:
    """A fault in a request's body, as a sentence about its innermost field."""
    field = next(step for step in reversed(fault["loc"]) if isinstance(step, str) and "[" not in step)
    noun = field.replace("_", " ")
    if isinstance(fault["loc"][-1], int) and fault["type"].startswith("string"):
        noun = f"name of one of the {noun}"
    if fault["type"] in _FAULTS:
        return _FAULTS[fault["type"]].format(field=field, noun=noun, **fault.get("ctx", {}))
    return f"{'.'.join(map(str, fault['loc'][1:])) or 'The request'}: {fault['msg']}"
