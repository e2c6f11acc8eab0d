"""`typica studio`."""

import threading
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from typica.cli import options
from typica.cli.output import Output, notes
from typica.corpus.files import read_bytes
from typica.database import Database
from typica.defaults import DEFAULT_MODEL, STUDIO_PORT
from typica.reports.cells import printable

if TYPE_CHECKING:
    from typica.models.model import Model

_OTHERS = "Other machines"


def studio(
    file: Annotated[Path | None, Argument(metavar="FILE", help="A story to open: .txt, .md or .docx.")] = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, metavar="N", help="0 takes any free one.", show_default=str(STUDIO_PORT))
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    data: options.Data = None,
    plugins: options.Plugins = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="0.0.0.0 serves your network, behind a token.", rich_help_panel=_OTHERS)
    ] = "127.0.0.1",
    url: Annotated[
        str | None, Option(metavar="ADDRESS", help="That of a proxy or tunnel to the studio.", rich_help_panel=_OTHERS)
    ] = None,
    token: Annotated[
        str | None,
        Option(metavar="TEXT", envvar="TYPICA_TOKEN", show_default="a new one, if needed", rich_help_panel=_OTHERS),
    ] = None,
    model: options.ModelName = DEFAULT_MODEL,
    precision: options.Precision = "auto",
    device: options.Device = "auto",
) -> None:
    """Open the editor, the decoding playground and the studies in a browser."""
    from typica.studio import files, stories
    from typica.studio.app import make_app
    from typica.studio.jobs import Jobs
    from typica.studio.server import Place

    for plugin in plugins or ():
        options.run_plugin(plugin)
    draft, story = file and files.from_file(file, read_bytes(file)), None
    place, database = Place.take(host, port, token, options.address(url)), Database(data)
    if draft:
        with database.writing() as connection:
            story = stories.add(connection, draft)

    def load() -> "Model":
        from typica import loading

        return loading.load(model, device=device, precision=precision)

    _, serve = place.server(make_app(database, Jobs(load), place.access))
    Output(None, ()).write(place.address(story) + "\n")
    if place.access.url:
        notes.print(printable(f"Others reach it at {place.access.url}. Give them raters' links, and never the token."))
    if port is None and (taken := place.listener.getsockname()[1]) != STUDIO_PORT:
        notes.print(f"Port {STUDIO_PORT} is in use, perhaps by another studio; this one has {taken}.", style="yellow")
    notes.print(printable(f"Your work is kept in {database.file}. Ctrl-C stops the studio."), style="dim")
    if not no_browser:  # a browser in the terminal would block
        threading.Thread(target=webbrowser.open, args=[place.address(story)], daemon=True).start()
    serve()
