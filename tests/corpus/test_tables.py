import csv
import gzip
import io
import json
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from typica import TypicaError
from typica.corpus import files, records
from typica.corpus.columns import Columns
from typica.corpus.examples import read_corpus

PAIRS = [("Café; or, tea?", 'She said "no".\nHe left.'), ("=1+1", "Two, naturally"), ("007", "NA")]
ROWS = [{"prompt": prompt, "reference": reference} for prompt, reference in PAIRS]


def delimited(separator=",", header=("prompt", "reference"), rows=PAIRS, **options):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, **options).writerows([header, *rows])
    return file.getvalue()


def lines(rows):
    return "\n".join(map(json.dumps, rows))


def parquet():
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(ROWS), file)
    return file.getvalue()


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(name, content, **columns):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_corpus(name, Columns(**columns))

    return read


def pairs(corpus):
    return [(example.prompt, example.text) for example in corpus.examples]


FORMS = {
    "plain.csv": delimited(),
    "semicolons.CSV": delimited(";").encode("cp1252"),
    "hint.csv": "sep=;\r\n" + delimited(";"),
    "pipes.csv": delimited("|"),
    "spaced.csv": "prompt, reference\n" + delimited(quoting=csv.QUOTE_ALL).partition("\n")[2].replace('","', '", "'),
    "title.csv": ("My stories, 2nd draft,\n,\nText,\n\n" + delimited()).encode("utf-8-sig"),
    "gaps.csv": delimited(rows=[PAIRS[0], (), ("", ""), ("prompt", "reference"), *PAIRS[1:], ()]),
    "index.csv": delimited(header=("", " Prompt ", "REFERENCE", ""), rows=[(1, *pair, "") for pair in PAIRS]),
    "padded.csv": delimited(rows=[[f" {cell} " for cell in pair] for pair in PAIRS]),
    "excel.tsv": delimited("\t").encode("utf-16"),
    "packed.csv.gz": gzip.compress(delimited().encode()),
    "lines.jsonl": lines(ROWS) + "\n\n",
    "lines.json": lines({"Question": prompt, "Answer": text, "id": 1} for prompt, text in PAIRS),
    "list.json": json.dumps(ROWS, indent=2),
    "wrapped.json": json.dumps({"source": "web", "tags": ["a"], "data": ROWS}),
    "pandas.json": json.dumps({key: {str(n): row[key] for n, row in enumerate(ROWS)} for key in ROWS[0]}),
    "news.jsonl": lines({"article": prompt, "highlights": text} for prompt, text in PAIRS),
    "table.parquet": parquet(),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_table_reads_alike(read, name):
    corpus = read(name, FORMS[name])
    assert (pairs(corpus), corpus.notes) == (PAIRS, [])
    assert corpus.digest == read_corpus(ROWS, Columns()).digest


def test_unquoted_tabs_keep_their_speech_marks(read):
    corpus = read("a.tsv", 'prompt\treference\nWho?\t"Me," he said.\nWhy?\t"Because')
    assert pairs(corpus) == [("Who?", '"Me," he said.'), ("Why?", '"Because')]


def test_speech_that_opens_in_one_row_and_closes_in_another(read):
    assert pairs(read("a.tsv", 'prompt\treference\na\t"One\nb\ttwo"')) == [("a", '"One'), ("b", 'two"')]


def test_a_row_of_data_is_never_the_header(read):
    assert pairs(read("a.csv", "id,text,type,field\n1,A,x,y\n2,B,question,body")) == [(None, "A"), (None, "B")]
    with pytest.raises(TypicaError, match="no header"):
        read("a.csv", "id,review,category\n1,Good,article\n2,Bad,story")


def test_half_a_character_costs_one_row(read):
    assert "half a character" in read("a.jsonl", '"One"\n"Two \\ud83d"').notes[0]


def test_a_system_prompt_beside_the_turns():
    turns = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yo"}]
    ((prompt, _),) = pairs(read_corpus([{"system": "Be brief", "conversations": turns}], Columns()))
    assert [turn["content"] for turn in prompt] == ["Be brief", "Hi"]


def test_a_single_column(read):
    assert pairs(read("a.csv", 'Text\n"One, two"\nThree; four')) == [(None, "One, two"), (None, "Three; four")]


@pytest.mark.parametrize(
    ("row", "columns", "expected"),
    [
        ({"text": "a", "source": "web"}, {}, (None, "a")),
        ({"source": "a", "target": "b", "document": "1.xml"}, {}, ("a", "b")),
        ({"source": "Reuters", "summary": "b"}, {}, (None, "b")),
        ({"instruction": "Do", "input": "this", "output": "Done"}, {}, ("Do\n\nthis", "Done")),
        ({"instruction": "Do", "input": "", "output": "Done"}, {}, ("Do", "Done")),
        ({"prompt": "a", "story": "b"}, {}, ("a", "b")),
        ({"My Q": "a", "my-a": "b"}, {"prompt": "my q", "reference": "My A"}, ("a", "b")),
        ({"prompt": "a", "reference": "b"}, {"text": "prompt"}, (None, "a")),
        ({"prompt": "a", "reference": 7}, {}, ("a", "7")),
    ],
)
def test_columns_are_found_or_named(row, columns, expected):
    assert pairs(read_corpus([row], Columns(**columns))) == [expected]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda turns: {"messages": [{"role": role, "content": text} for role, text in turns]},
        lambda turns: {"messages": json.dumps([{"role": role, "content": text} for role, text in turns])},
        lambda turns: [{"role": role, "content": [{"type": "text", "text": text}]} for role, text in turns],
        lambda turns: {
            "conversations": [
                {"from": {"user": "human", "assistant": "gpt"}[role], "value": text} for role, text in turns
            ]
        },
    ],
)
def test_the_last_assistant_turn_is_the_reference(read, wrap):
    turns = [("user", "Hi"), ("assistant", "Hello"), ("user", "Well?"), ("assistant", "Fine"), ("user", "Bye")]
    corpus = read("a.jsonl", lines([wrap(turns), wrap(turns[:1])]))
    assert pairs(corpus) == [([{"role": role, "content": text} for role, text in turns[:3]], "Fine")]
    assert corpus.notes == ["Skipped 1 with no human text (Line 2 of a.jsonl)."]


def test_groups_are_prompts_unless_a_column_is_named():
    rows = [{"prompt": prompt, "reference": text, "by": by} for prompt, text, by in ("axP", "ayQ", "bzQ")]
    assert [example.group for example in read_corpus(rows, Columns()).examples] == list("aab")
    assert [example.group for example in read_corpus(rows, Columns(group="By")).examples] == list("PQQ")


def test_skipped_rows_are_counted(read):
    assert read("a.csv", "prompt,reference\na,b\nc,\nd\n,e\na,b").notes == [
        "Skipped 2 with no human text (first: Line 3 of a.csv).",
        "Skipped 1 with no prompt (Line 5 of a.csv).",
        "Skipped 1 with the same text as an earlier one (Line 6 of a.csv).",
    ]


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.csv", 'prompt,reference\n"a\nb",c\nd,e, f', "Line 4 of a.csv has 3 cells under a header of 2"),
        ("a.csv", 'prompt,reference\na,b\nc,"d\ne,f', "line 3 of a.csv has a stray or unclosed quote"),
        ("a.csv", "text,Text\na,b", "two columns named text"),
        ("a.csv", "one,two\na,b", "no header .* 'one,two'"),
        ("a.csv", "", "no header"),
        ("a.csv", "prompt,reference", "no human text in a.csv"),
        ("a.csv", "prompt\na", "no column of human text.*it has 'prompt'"),
        ("a.csv", "prompt,answer,output\na,b,c", "could be answer or output; choose with --reference-column"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": "b}', "line 3 of a.jsonl is not JSON"),
        ("a.jsonl", '{"text": "a"}\n{"text": {"b": 1}}', "Line 2 of a.jsonl has {"),
        ("a.jsonl", '{"text": "a"}\n7', "Line 2 of a.jsonl is 7"),
        ("a.json", "[" * 100_000, "too deep"),
        ("a.jsonl.gz", gzip.compress(b"1" * 99)[:20], "can't be unpacked"),
        ("a.parquet", "text", "not Parquet"),
        ("a.docx", "text", "not a Word document"),
        ("a.xlsx", "text", "save it as CSV"),
        ("a.txt", bytes(range(256)), "not text"),
    ],
    ids=lambda value: f"{value!s:.20}",
)
def test_a_broken_file_names_its_place_and_cause(read, name, content, advice):
    with pytest.raises(TypicaError, match=advice):
        read(name, content)


@pytest.mark.parametrize("name", ["plain.csv", "packed.csv.gz", "table.parquet"])
def test_limits(read, monkeypatch, name):
    monkeypatch.setattr(records, "MOST_RECORDS", 2)
    with pytest.raises(TypicaError, match="more than 2 rows"):
        read(name, FORMS[name])
    monkeypatch.setattr(files, "MOST_BYTES", 50)
    with pytest.raises(TypicaError, match="holds more than"):
        read(name, FORMS[name])


def test_a_data_set(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_DATASETS_OFFLINE", "1")
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    Path("stories").mkdir()
    Path("stories/test.jsonl").write_text(lines(ROWS))
    assert pairs(read_corpus("hf:stories@test", Columns())) == PAIRS
    for address, advice in (("hf:stories", "names no split"), ("hf:stories@train", "can't be read")):
        with pytest.raises(TypicaError, match=advice):
            read_corpus(address, Columns())
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(TypicaError, match="pip install datasets"):
        read_corpus("hf:stories@test", Columns())
