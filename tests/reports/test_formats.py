import csv
import io
import re
from html.parser import HTMLParser

import pytest

from typica.reports import formats, pages, terminal
from typica.reports.results import Chart, Column, Figure, Inspection, Line, Panel, Report, Table, Token

AWKWARD = '=1|<script>$a$ & \\input{x}_%[red]"\x1b[2J'
TABLE = Table(
    columns=[Column("epsilon", "Mean ε", 2, "A"), Column("looping", "Looping %", 1, "B", percent=True)],
    rows={
        "human": {"epsilon": Figure(-0.171, -0.2, -0.001), "looping": Figure(0.0028, 0, 0.01)},
        "pure": {"epsilon": Figure(0.01, -0.1, 0.1, "closest")},
        AWKWARD: {"epsilon": Figure(0.05, -0.1, 0.2, "tied", 0.3)},
    },
    floor={"epsilon": 0.04},
    headline=AWKWARD,
    notes=[AWKWARD],
    signature={"model": AWKWARD},
    plugins={"rule.py": AWKWARD},
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data)


def test_csv_has_whole_numbers_and_no_formula():
    rows = list(csv.DictReader(io.StringIO(formats.as_csv(TABLE))))
    assert [(row["row"], row["value"], row["mark"]) for row in rows[1:]] == [
        ("human", "0.0028", ""),
        ("pure", "0.01", "closest"),
        ("'" + AWKWARD, "0.05", "tied"),
    ]


def test_markdown_keeps_its_cells():
    lines = [re.split(r"(?<!\\)\|", line) for line in formats.as_markdown(TABLE).split("\n") if line.startswith("|")]
    assert {len(cells) for cells in lines} == {5}
    assert [cell.strip() for cell in lines[2][1:4]] == ["human", "-0.17 (-0.20, 0.00)", "0.3 (0.0, 1.0)"]
    assert lines[3][2].strip() == "**0.01** (-0.10, 0.10)"
    assert not re.search(r"(?<!\\)<", formats.as_markdown(TABLE))


def test_latex_runs_nothing_of_the_users():
    lines = [line for line in formats.as_latex(TABLE).split("\n") if not line.startswith("% ")]
    assert r"\input" not in "".join(lines)
    assert {len(re.findall(r"(?<!\\)&", line)) for line in lines if line.endswith(r"\\")} == {2}
    assert r"human & $-$0.17 & 0.3 \\" in lines


def test_the_terminal_shows_marks_and_obeys_no_text():
    text = terminal.as_plain_text(terminal.TableView(TABLE))
    assert all(part in text for part in ("● 0.01", "○ 0.05", "±0.04", "[red]"))
    assert "\x1b" not in text


@pytest.mark.parametrize("kind", ["comparison", "inspection"])
def test_a_page_stands_alone_and_text_stays_text(kind):
    if kind == "comparison":
        charts = [Chart("a", "A", "B", [Panel("C", "D", [Line(AWKWARD, [1, 2], [3, 4])])])]
        prompts = [AWKWARD, [{"role": "user", "content": AWKWARD}]]
        html, _ = pages.comparison_page(Report(TABLE, charts, prompts, {AWKWARD: [AWKWARD] * 2}, [AWKWARD]))
    else:
        html = pages.inspection_page(
            Inspection(AWKWARD, "float32", AWKWARD, [AWKWARD], [Token(AWKWARD, 1, 2, 3, [AWKWARD])]), "epsilon"
        )
    page = Page(html)
    assert "script" not in page.tags
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert sum(text.startswith(AWKWARD[:-4]) for text in page.texts) >= 4
