"""What several routes share."""

import re
from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, Path, Request, Response
from pydantic import BaseModel, ConfigDict

from typica.database import Database


async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


Stored = Annotated[Database, Depends(_database)]
Number = Annotated[int, Path(ge=0, lt=2**63)]


class Body(BaseModel):
    # A bound also has pydantic refuse half a surrogate pair.
    model_config = ConfigDict(extra="forbid", str_max_length=2**25)


def download(name: str, suffix: str, data: bytes) -> Response:
    safe = re.sub(r'[\x00-\x1f<>:"/\\|?*]+', " ", name).strip(" .") or "Untitled"
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(safe)}.{suffix}"}
    return Response(data, media_type="application/octet-stream", headers=headers)
