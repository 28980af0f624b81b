"""The API for questions to a network or an influence diagram."""

from fastapi import APIRouter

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

router = APIRouter(prefix="/api/models/{model}")
for question in (beliefs, why, information, explanations, sensitivity, independence, effect, intervals, accuracy):
    router.include_router(question.router, tags=["questions"])
for question in (decide, policy, worth, risk):
    router.include_router(question.router, tags=["decisions"])
