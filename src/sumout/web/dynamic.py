"""The API for a dynamic network and its log."""

from fastapi import APIRouter

router = APIRouter(prefix="/api/models/{model}", tags=["dynamic"])
