"""Routes for a study's owner, and for its raters."""

from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import StrictInt

from typica.studies import rating, sheets, store
from typica.studies.report import report
from typica.studio.routes.parts import Body, Number, Stored, download

router = APIRouter()


class Answer(Body):
    levels: list[StrictInt]


@router.get("/api/studies")
def listed(database: Stored) -> list[dict[str, Any]]:
    with database.reading() as connection:
        return store.listed(connection)


@router.get("/api/studies/{name}")
def read(name: str, request: Request, database: Stored) -> dict[str, Any]:
    with database.reading() as connection:
        study, raters = store.read(connection, name), store.raters(connection, name)
    raters_at = request.app.state.access.url
    return {"report": report(study)._asdict(), "raters": [own._asdict() for own in raters], "url": raters_at}


@router.get("/api/studies/{name}/{sheet}.csv")
def export(name: str, sheet: Literal["tasks", "ratings"], database: Stored) -> Response:
    with database.reading() as connection:
        study = store.read(connection, name)
    text = sheets.tasks_sheet(study) if sheet == "tasks" else sheets.ratings_sheet(study)
    return download(f"{study.name} {sheet}", "csv", text.encode("utf-8-sig"))


@router.get("/rate/{secret}/tasks")
def booklet(secret: str, database: Stored) -> dict[str, Any]:
    with database.reading() as connection:
        return rating.booklet(connection, secret)


@router.put("/rate/{secret}/tasks/{position}")
def answer(secret: str, position: Number, body: Answer, database: Stored) -> None:
    with database.writing() as connection:
        rating.record(connection, secret, position, body.levels)
