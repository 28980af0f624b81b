"""The API for questions to a network or an influence diagram."""

from fastapi import APIRouter, Depends

from sumout.web.answers import (
    accuracy,
    beliefs,
    decide,
    effect,
    explanations,
    independence,
    information,
    intervals,
    policy,
    risk,
    sensitivity,
    why,
    worth,
)
from sumout.web.models.routes import Model
from sumout.web.problems import Refusal
from sumout.web.slices.revision import Slices


async def _require_static(document: Model) -> None:
    """The two slices that are drawn are not the whole model, so they answer no question."""
    if isinstance(document.history.current, Slices):
        problem = "This is a dynamic network, whose beliefs belong to the steps of a log. Ask for its timeline instead"
        raise Refusal(409, "Dynamic", problem)


router = APIRouter(prefix="/api/models/{model}", dependencies=[Depends(_require_static)])
for question in (beliefs, why, information, explanations, sensitivity, independence, effect, intervals, accuracy):
    router.include_router(question.router, tags=["questions"])
for question in (decide, policy, worth, risk):
    router.include_router(question.router, tags=["decisions"])
