"""The studio's pages and routes, put together."""

import mimetypes
from collections.abc import Callable
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from jinja2 import Environment, PackageLoader
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, Response
from starlette.staticfiles import StaticFiles

from typica.database import Database, MissingError, StorageError
from typica.errors import TypicaError
from typica.strategy import BUILT_IN, REGISTERED
from typica.studio.guard import Access, Guard, refusal
from typica.studio.jobs import BusyError, Jobs
from typica.studio.routes import model, stories, studies
from typica.studio.stories import ConflictError, TooLargeError

_PAGES = {"/": "write", "/explore": "explore", "/studies": "studies", "/rate/{secret}": "rate"}
_STATUSES: dict[type, int] = {
    MissingError: 404,
    ConflictError: 409,
    TooLargeError: 413,
    BusyError: 429,
    StorageError: 507,
}


def make_app(database: Database, jobs: Jobs, access: Access) -> FastAPI:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise, and modules then don't load
    app = FastAPI(openapi_url=None)
    app.state.database, app.state.jobs, app.state.access = database, jobs, access
    app.add_middleware(Guard, access=access)
    for kind in (TypicaError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explained)
    for routes in (stories, model, studies):
        app.include_router(routes.router)
    for path, name in _PAGES.items():
        app.add_api_route(path, _page(name))
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    return app


def _page(name: str) -> Callable[[], Response]:
    template = Environment(loader=PackageLoader("typica.studio"), autoescape=True).get_template(f"{name}.html")
    page = template.render(page=name, examples=[form.example for form in (BUILT_IN | REGISTERED).values()])
    return lambda: HTMLResponse(page)


async def _explained(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        where = next((part for part in reversed(first["loc"]) if isinstance(part, str)), "request")
        return refusal(request, 413 if first["type"].endswith("too_long") else 422, f"{where:.40}: {first['msg']}.")
    if isinstance(error, HTTPException):
        return refusal(request, error.status_code, f"{error.detail}.")
    return refusal(request, _STATUSES.get(type(error), 400), str(error))
