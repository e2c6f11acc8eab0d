"""Routes for the model's work. Each answers with a JSON object a line, and is cancelled by hanging up."""

import json
from collections.abc import Iterator
from importlib import import_module
from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import Field
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from typica.strategy import parse
from typica.studio.jobs import Event, Jobs
from typica.studio.routes.parts import Body

MOST_STRATEGIES, MOST_TOKENS = 6, 400

router = APIRouter(prefix="/api/model")
Passage = Annotated[str, Field(max_length=20_000)]
Seed = Annotated[int, Field(ge=0, lt=2**53)]
Strategies = Annotated[list[str], Field(min_length=1, max_length=MOST_STRATEGIES)]


class Suggest(Body):
    left: Passage
    right: Passage
    span: Passage = ""
    like: Passage = ""
    words: list[Annotated[str, Field(min_length=1, max_length=100)]] = Field([], max_length=20)
    length: int | None = None
    seed: Seed


class Tint(Body):
    before: Passage
    text: Passage


class Explore(Body):
    prompt: Passage
    strategies: Strategies
    tokens: int = Field(ge=1, le=MOST_TOKENS)
    seed: Seed


class Weigh(Body):
    prompt: Passage
    strategies: Strategies
    token_ids: list[int] = Field(min_length=1, max_length=MOST_TOKENS)
    place: int = Field(ge=0)


class _Events(StreamingResponse):
    def __init__(self, request: Request, module: str, function: str, **arguments: Any) -> None:
        def work(model: Any) -> Iterator[Event | None]:
            # Imported by the model's thread, since PyTorch takes seconds.
            yield from getattr(import_module(f"typica.studio.{module}"), function)(model, **arguments)

        self.jobs: Jobs = request.app.state.jobs
        self.job = self.jobs.submit(work)
        lines = (json.dumps(event) + "\n" async for event in self.job.events())
        super().__init__(lines, media_type="application/x-ndjson")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self.jobs.cancel(self.job)


@router.post("")
async def load(request: Request) -> _Events:
    return _Events(request, "writing", "introduce")


@router.post("/suggestions")
async def suggest(request: Request, body: Suggest) -> _Events:
    return _Events(request, "writing", "suggest", **body.model_dump())


@router.post("/tints")
async def tint(request: Request, body: Tint) -> _Events:
    return _Events(request, "writing", "tint", **body.model_dump())


@router.post("/continuations")
async def explore(request: Request, body: Explore) -> _Events:
    strategies = [*map(parse, body.strategies)]
    return _Events(request, "exploring", "side_by_side", **body.model_dump() | {"strategies": strategies})


@router.post("/distribution")
async def weigh(request: Request, body: Weigh) -> _Events:
    strategies = [*map(parse, body.strategies)]
    return _Events(request, "exploring", "distribution", **body.model_dump() | {"strategies": strategies})
