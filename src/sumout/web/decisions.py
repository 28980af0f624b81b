"""The API for decisions."""

from fastapi import APIRouter

router = APIRouter(prefix="/api/models/{model}", tags=["decisions"])
