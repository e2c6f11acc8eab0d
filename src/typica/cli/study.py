"""`typica study`."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from typica.cli import options
from typica.cli.output import Output, notes
from typica.cli.progress import forecasting
from typica.corpus.files import read_bytes, suffix_of
from typica.corpus.tables import JSON, TABLES
from typica.database import Database
from typica.defaults import STUDIO_URL
from typica.errors import InputError
from typica.reports.cells import printable
from typica.reports.terminal import GridView
from typica.studies import sheets, store
from typica.studies.batches import read_batch
from typica.studies.importing import import_batch
from typica.studies.runs import read_run
from typica.studies.tasks import Task

app = Typer(help="Have people rate the texts of a run, blind, and report what they found.", no_args_is_help=True)

Name = Annotated[str, Argument(metavar="STUDY", help="Its name.")]
Url = Annotated[str, Option(metavar="ADDRESS", callback=options.address, help="Where raters reach the studio.")]


@app.command()
def create(
    run: Annotated[Path, Argument(metavar="RUN", help="A folder from 'typica compare -o'.")],
    design: Annotated[
        Literal["likert", "ab", "huse"],
        Option(
            metavar="NAME", case_sensitive=False, help="likert: five-point scales. ab: one of two. huse: typicality."
        ),
    ] = "likert",
    name: Annotated[str | None, Option(metavar="STUDY", show_default="the run's and the design's")] = None,
    systems: Annotated[
        list[str] | None,
        Option("-s", "--strategy", metavar="ROW", help="A row of the run; repeat it. In ab, all meet the first."),
    ] = None,
    criteria: Annotated[
        str, Option(metavar="A,B", help="Of fluency, coherence, interest and relevance.", show_default="by the run")
    ] = "",
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Passages.", show_default="all")] = None,
    ratings: Annotated[
        int | None, Option(min=1, metavar="N", help="Raters for each text or pair.", show_default="5, ab 3, huse 20")
    ] = None,
    raters: Annotated[int | None, Option(min=1, metavar="N", help="Links.", show_default="one for 50 tasks")] = None,
    seed: Annotated[int, Option(metavar="N", help="Of the order, the sides and the checks.")] = 0,
    model: Annotated[
        str | None, Option("-m", "--model", metavar="NAME", help="For huse: the run's model, if it has moved.")
    ] = None,
    device: options.Device = "auto",
    plugins: options.Plugins = None,
    url: Url = STUDIO_URL,
    data: options.Data = None,
    as_json: options.AsJson = False,
) -> None:
    """Make a blind, shuffled study of a run, with a private link for each rater."""
    from typica.studies.creation import Wishes, draft

    for plugin in plugins or ():
        options.run_plugin(plugin)
    material, database = read_run(run), Database(data)
    with database.reading() as connection:
        name = store.free_name(connection, name, f"{run.resolve().name}-{design}")

    def score(tasks: Sequence[Task], samplers: Sequence[str]) -> list[Task]:
        from typica.loading import load
        from typica.studies.likelihood import with_log_probs

        writer = material.settings["model"]
        loaded = load(model or writer["name"], device=device, precision=writer["precision"])
        with forecasting("Scoring") as progress:
            return with_log_probs(loaded, material, tasks, samplers, progress)

    wanted = criteria.lower().replace(",", " ").split()
    made = draft(name, material, Wishes(design, systems or (), wanted, limit, raters, ratings, seed), score)
    with database.writing() as connection:
        store.add(connection, made.study, made.hands)
    links(name, url, data, as_json)
    count = sum(not task.expected for task in made.study.tasks)
    notes.print(
        printable(f"{name}: {count:,} tasks on {', '.join(made.study.systems)}, each for {made.ratings} of the raters.")
    )
    for note in made.notes:
        notes.print(printable(note), style="yellow")
    command = shlex.join(["typica", "study", "report", name, *(["--data", str(data)] if data else [])])
    notes.print(printable(f"The links work while 'typica studio' runs on the same data. Then: {command}"), style="dim")


@app.command()
def links(name: Name, url: Url = STUDIO_URL, data: options.Data = None, as_json: options.AsJson = False) -> None:
    """Show each rater's link and progress."""
    with Database(data).reading() as connection:
        raters = store.raters(connection, name)
    output, width = Output(None, ()), max((len(rater.name) for rater in raters), default=0)
    for rater, secret, done, tasks in raters:
        link = secret and f"{url}/rate/{secret}"
        record = {"study": name, "rater": rater, "link": link, "done": done, "tasks": tasks}
        line = f"{rater:{width}}  {done:3} of {tasks:<3}  {link or 'from a file'}"
        output.write((json.dumps(record) if as_json else line) + "\n")


@app.command("list")
def list_studies(data: options.Data = None, as_json: options.AsJson = False) -> None:
    """Show the studies, newest first."""
    with Database(data).reading() as connection:
        studies, output = store.listed(connection), Output(None, ())
    if as_json:
        output.write("".join(json.dumps(study) + "\n" for study in studies))
    elif studies:
        rows = [
            [own["name"], own["design"], f"{own['raters']:,}", f"{own['done']:,} of {own['tasks']:,}"]
            for own in studies
        ]
        output.show(GridView("", [["Study", "Design", "Raters", "Answers"], *rows], [], []))
    else:
        notes.print("There is no study yet; make one with 'typica study create RUN'.")


@app.command()
def report(
    name: Annotated[str, Argument(metavar="STUDY", help="Its name, or a file of HUSE's features.")],
    misses: Annotated[int, Option(min=0, metavar="N", help="Checks that a rater may fail, and still count.")] = 0,
    data: options.Data = None,
    as_json: options.AsJson = False,
    out: options.Out = None,
) -> None:
    """Give means with intervals, agreement, chi-square tests or HUSE, without the raters who failed checks."""
    from typica.studies import report as reporting

    output = Output(out, [Path(name)])
    if suffix_of(Path(name)) in TABLES:  # no study has such a name
        found = reporting.features_report(Path(name))
    else:
        with Database(data).reading() as connection:
            found = reporting.report(store.read(connection, name), misses)
    with output.closing():
        if as_json or (out is not None and out.suffix.lower() in JSON):
            output.write(json.dumps(found.figures) + "\n")
        else:
            output.show(GridView(found.headline, found.grid, found.legend, found.notes))


@app.command()
def export(
    name: Name,
    out: Annotated[Path | None, Option("-o", "--out", metavar="FILE", help="Write to this file.")] = None,
    per_row: Annotated[int, Option(min=1, max=100, metavar="N", help="Tasks in each row, a check among them.")] = 1,
    ratings: Annotated[bool, Option("--ratings", help="Write the answers so far, with the systems named.")] = False,
    data: options.Data = None,
) -> None:
    """Write the tasks as CSV, for a crowd platform or a spreadsheet."""
    if out and out.suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"A study is exported as CSV, not as {out.suffix}; give -o a name that ends in .csv.")
    if out and out.is_file() and not (ratings and b",check_expects," in read_bytes(out)[:200]):
        raise InputError(f"{out} exists, and may have answers in it; name a new file.")
    with Database(data).reading() as connection:
        study, output = store.read(connection, name), Output(out, ())
    sheet = sheets.ratings_sheet(study) if ratings else sheets.tasks_sheet(study, per_row)
    with output.closing():
        output.write_bytes(sheet.encode("utf-8-sig" if out and (ratings or per_row == 1) else "utf-8"))  # for Excel
    if per_row > 1 and not ratings:
        keys = ", ".join(f"{question['key']}_1" for question in study.form["questions"])
        notes.print(f"Have the platform name the answers to task_1 {keys}, and so on.", style="dim")


@app.command("import")
def import_ratings(
    file: Annotated[Path, Argument(metavar="FILE", help="The filled-in sheet, or a platform's batch of results.")],
    name: Annotated[str | None, Option(metavar="STUDY", help="For a HUSE batch that brings its own texts.")] = None,
    rater: Annotated[str | None, Option(metavar="NAME", help="Who answered, where the file doesn't say.")] = None,
    replace: Annotated[bool, Option("--replace", help="Let a rater's later answer to a task count.")] = False,
    data: options.Data = None,
) -> None:
    """Add a file's ratings to the study that its tasks belong to."""
    batch = read_batch(file, rater)
    with Database(data).writing() as connection:
        done = import_batch(connection, batch, name, replace=replace)
    left = {"there already": done.known, "left blank": done.blank, "in rejected rows": len(batch.rejected)}
    left |= {"withdrawn for that": done.withdrawn}
    others = "".join(f"; {count:,} {why}" for why, count in left.items() if count)
    Output(None, ()).write(f"Added {done.added:,} answers to {done.study}{others}.\n")


@app.command()
def delete(
    name: Name,
    force: Annotated[bool, Option("--force", help="Even if it has answers.")] = False,
    data: options.Data = None,
) -> None:
    """Delete a study, with its links and answers."""
    with Database(data).writing() as connection:
        if not force and (count := sum(rater.done for rater in store.raters(connection, name))):
            raise InputError(f"{name} has {count:,} answers, which would be lost; add --force to delete it anyway.")
        store.delete(connection, name)
