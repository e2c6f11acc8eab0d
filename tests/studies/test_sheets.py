"""Tasks out as CSV, and ratings back in."""

import csv
import io
from pathlib import Path

import pytest

from typica.database import Database
from typica.studies import store
from typica.studies.forms import form_for
from typica.studies.tasks import Task


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def saved(rows, **dialect):
    with Path("filled.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return "filled.csv"


@pytest.fixture
def sheet(study, toy_run):
    study("create", toy_run, "--name", "s", "--criteria", "fluency,interest", "--limit", 3)
    return rows_of(study("export", "s"))


@pytest.mark.parametrize("written", ["4", " 4.0", "4,0", "good", "4 - Good", "4 GOOD"])
def test_a_level_is_its_number_or_its_label_and_a_blank_stays_blank(study, stored, sheet, written):
    sheet[0] |= {"rater": "Ann", "fluency": written, "task": sheet[0]["task"].upper()}
    assert study("import", saved(sheet, delimiter=";")) == f"Added 1 answers to s; {len(sheet) - 1} left blank.\n"
    made = stored("s")
    assert made.ratings == [("Ann", made.codes.index(sheet[0]["task"].lower()), [4, None])]
    assert "Added 0 answers to s; 1 there already" in study("import", "filled.csv")


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"fluency": "6"}, "has '6' for fluency"),
        ({"fluency": "3.5"}, "has '3.5' for fluency"),
        ({"fluency": "2 Good"}, "has '2 Good' for fluency"),
        ({"rater": ""}, "names no rater"),
        ({"task": "t0"}, "which s lacks"),
    ],
)
def test_one_bad_row_is_named_and_nothing_is_added(study, stored, sheet, cells, cause):
    rows = [row | {"rater": "Ann", "fluency": "3", "context": "", "text": ""} for row in sheet]
    rows[5] |= cells
    message = study("import", saved(rows), fails=True)
    assert message.startswith("Line 7 of filled.csv")
    assert cause in message
    assert stored("s").ratings == []


def test_an_answer_changes_only_when_asked(study, stored, sheet):
    row = next(row for row in sheet if "reading" not in row["text"])
    study("import", saved([row | {"fluency": "3"}]), "--rater", "Ann")
    assert "--replace" in study("import", saved([row | {"fluency": "5"}]), "--rater", "Ann", fails=True)
    study("import", "filled.csv", "--rater", "Ann", "--replace")
    assert stored("s").ratings[0].answer == [5, None]
    assert "holds no answers" in study("import", saved(sheet), fails=True)
    assert "may have answers in it" in study("export", "s", "-o", "filled.csv", "--ratings", fails=True)


def test_a_crowd_platforms_batch_has_several_tasks_and_a_check_in_each_row(study, stored, sheet):
    hits, made = rows_of(study("export", "s", "--per-row", 5)), stored("s")
    checks = {code for code, task in zip(made.codes, made.tasks, strict=True) if task.expected}
    codes = [[hit[f"task_{slot}"] for slot in range(1, 6)] for hit in hits]
    assert [len(checks.intersection(own)) for own in codes] == [1] * 3
    assert {code for own in codes for code in own} == set(made.codes)
    answers = {f"Answer.{key}_{slot}": slot for slot in range(1, 6) for key in ("interest", "fluency")}
    batch = [
        {"WorkerId": worker, "AssignmentStatus": status, **{f"Input.{key}": own for key, own in hits[0].items()}}
        | answers
        for worker, status in [("A1", "Approved"), ("A2", "Rejected")]
    ]
    assert "Added 5 answers" in study("import", saved(batch))
    given = {made.codes[task]: (rater, answer) for rater, task, answer in stored("s").ratings}
    assert given == {code: ("A1", [slot, slot]) for slot, code in enumerate(codes[0], 1)}
    assert "5 withdrawn" in study("import", saved([batch[0] | {"AssignmentStatus": "Rejected"}]))
    assert stored("s").ratings == []

    slot = next(slot for slot, code in enumerate(codes[0], 1) if code in checks)
    study("import", saved([batch[0] | {f"Answer.fluency_{slot}": "", f"Answer.interest_{slot}": "None"}]))
    assert study("report", "s", "--json")[0]["dropped"] == {"A1": 1}
    right = made.tasks[made.codes.index(codes[0][slot - 1])].expected
    study(
        "import", saved([batch[0] | {f"Answer.fluency_{slot}": right, f"Answer.interest_{slot}": right}]), "--replace"
    )
    assert study("report", "s", "--json")[0]["dropped"] == {}


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        (["fluency_1", "intrest_1"], "lacks a column for interest"),
        (["fluency_0", "interest_0"], "no task of that number"),
    ],
)
def test_answers_under_other_names_are_not_passed_over(study, sheet, answers, cause):
    row = {"WorkerId": "A", "Input.task_1": sheet[0]["task"]} | {f"Answer.{name}": 3 for name in answers}
    assert cause in study("import", saved([row]), fails=True)


def test_texts_and_names_are_no_formulas_and_ratings_come_back_the_same(study, stored, data_folder):
    task = Task(0, "", "=1+1", [" @SUM(A1)", '-2, "quoted"\n'], "", ["=x", "y"])
    with Database(data_folder).writing() as connection:
        store.add(connection, store.Study("s", "ab", "", ["y", "=x"], form_for("ab", (), reads_on=True), [task]), [])
    (row,) = rows_of(study("export", "s"))
    assert (row["context"], row["text_a"], row["text_b"]) == ("'=1+1", "'@SUM(A1)", '\'-2, "quoted"')
    study("import", saved([row | {"rater": "=evil()", "choice": "b"}]))
    (row,) = rows_of(study("export", "s", "--ratings"))
    assert (row["rater"], row["system_a"], row["choice"]) == ("'=evil()", "'=x", "B")
    assert "1 there already" in study("import", saved([row]))
    assert stored("s").ratings == [("=evil()", 0, [2])]
