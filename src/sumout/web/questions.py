"""The API for questions about a target. Each has a module under `answers`."""

from fastapi import APIRouter

from sumout.web.answers import accuracy, effect, explanations, independence, information, intervals, sensitivity, why

router = APIRouter(prefix="/api/models/{model}", tags=["questions"])
for question in (why, information, explanations, sensitivity, independence, effect, intervals, accuracy):
    router.include_router(question.router)
