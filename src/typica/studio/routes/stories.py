"""Routes for stories and their versions. None of them waits for the model."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from typica.studio import files, stories
from typica.studio.routes.parts import Body, Number, Stored, download

router = APIRouter(prefix="/api/stories")


class Save(Body):
    revision: int
    writer: str = Field(max_length=64)
    start: int = Field(ge=0)
    end: int = Field(ge=0)
    text: str


class Description(Body):
    title: str | None = Field(None, min_length=1, max_length=files.MOST_TITLE)
    archived: bool | None = None
    notice: str | None = Field(None, max_length=0)


class Version(Body):
    text: str
    reason: str = Field(max_length=80)


@router.get("")
def listed(database: Stored) -> list[dict[str, Any]]:
    with database.reading() as connection:
        return stories.listed(connection)


@router.post("")
async def add(request: Request, database: Stored, file: Annotated[str, Query(max_length=255)] = "") -> dict[str, int]:
    """An empty story, or the file whose bytes are the body."""
    data = await request.body()

    def store() -> int:
        draft = files.from_file(Path(file), data) if file else stories.Draft("Untitled")
        with database.writing() as connection:
            return stories.add(connection, draft)

    return {"id": await run_in_threadpool(store)}


@router.get("/{story}")
def read(story: Number, database: Stored) -> dict[str, Any]:
    with database.reading() as connection:
        return stories.read(connection, story)


@router.patch("/{story}/text")
def save(story: Number, body: Save, database: Stored) -> dict[str, int]:
    change = stories.Change(body.start, body.end, body.text)
    with database.writing() as connection:
        return {"revision": stories.save(connection, story, body.revision, body.writer, change)}


@router.patch("/{story}")
def describe(story: Number, body: Description, database: Stored) -> None:
    with database.writing() as connection:
        stories.describe(connection, story, **body.model_dump())


@router.delete("/{story}")
def delete(story: Number, database: Stored) -> None:
    with database.writing() as connection:
        stories.delete(connection, story)


@router.get("/{story}/export/{kind}")
def export(story: Number, kind: files.Kind, database: Stored) -> Response:
    found = read(story, database)
    # Another name than that of the file it came from.
    return download(f"{found['title']} (Typica)", kind, files.to_file(found["text"], found["line_end"], kind))


@router.get("/{story}/versions")
def versions(story: Number, database: Stored) -> list[dict[str, Any]]:
    with database.reading() as connection:
        return stories.versions(connection, story)


@router.post("/{story}/versions")
def keep(story: Number, body: Version, database: Stored) -> dict[str, bool]:
    with database.writing() as connection:
        stories.read(connection, story)
        return {"is_new": stories.keep(connection, story, body.text, body.reason)}


@router.get("/{story}/versions/{number}")
def version(story: Number, number: Number, database: Stored) -> dict[str, str]:
    with database.reading() as connection:
        return {"text": stories.version(connection, story, number)}
