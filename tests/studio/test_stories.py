import io
import sqlite3
from contextlib import closing

import docx
import pytest

from typica import TypicaError
from typica.database import FILE, FORMAT, Database
from typica.studio import stories


def save(studio, story, start, end, text, revision=0):
    body = {"revision": revision, "writer": "tab", "start": start, "end": end, "text": text}
    return studio.patch(f"/api/stories/{story}/text", json=body)


def test_offsets_are_right_after_emoji_and_crlf(studio):
    story = studio.add("😀 one\r\ntwo 👩‍🚀\r\nthree".encode("utf-16"))
    assert save(studio, story, 7, 10, "2").json() == {"revision": 1}
    assert studio.get(f"/api/stories/{story}/export/txt").content == "😀 one\r\n2 👩‍🚀\r\nthree".encode()
    for start, end in [(1, 1), (0, 1), (5, 4), (0, 99)]:
        assert save(studio, story, start, end, "", 1).status_code == 400


def test_a_stale_save_changes_nothing(studio):
    story = studio.add("one")
    assert [save(studio, story, 3, 3, text).status_code for text in (" two", " three")] == [200, 409]
    assert studio.text(story) == "one two"


def test_a_large_cut_leaves_a_version(studio):
    story = studio.add("start")
    save(studio, story, 5, 5, " word" * 100)
    save(studio, story, 0, 505, "", 1)
    assert studio.versions(story) == [("Autosave", "start" + " word" * 100), ("As opened", "start")]


def test_what_one_tab_wrote_is_a_version_before_another_changes_it(studio):
    story = studio.add("one")
    save(studio, story, 3, 3, " two")
    studio.patch(f"/api/stories/{story}/text", json={"revision": 1, "writer": "B", "start": 3, "end": 7, "text": ""})
    assert studio.versions()[0] == ("Autosave", "one two")
    kept = (
        studio.post(f"/api/stories/{story}/versions", json={"text": own, "reason": "r"}) for own in ("one two", "x")
    )
    assert [answer.json()["is_new"] for answer in kept] == [False, True]


def test_each_line_is_a_paragraph_in_word(studio):
    exported = studio.get(
        f"/api/stories/{studio.add(chr(10).join(['I', '', 'One.', 'Two.', '', '', 'End']))}/export/docx"
    )
    paragraphs = docx.Document(io.BytesIO(exported.content)).paragraphs
    assert [own.text for own in paragraphs] == ["I", "One.", "Two.", "", "End"]


def test_old_automatic_versions_thin_out_to_one_a_day(data_folder, monkeypatch):
    with Database(data_folder).writing() as connection:
        story = stories.add(connection, stories.Draft("A", "first"))
        for hour in range(4 * 24 + 100):
            monkeypatch.setattr("time.time", lambda hour=hour: 3600.0 * hour)
            stories.keep(connection, story, str(hour), stories.AUTOMATIC)
        texts = [stories.version(connection, story, own["id"]) for own in stories.versions(connection, story)]
    assert texts[99:] == ["96", "95", "71", "47", "23", "first"]


def test_the_same_file_leads_back_to_its_edits_and_a_changed_one_is_new(studio):
    story = studio.add("one")
    save(studio, story, 0, 3, "edited")
    assert (studio.add("one"), studio.text(story)) == (story, "edited")
    assert studio.add("other") != story


def test_a_word_file_says_what_it_left_behind_and_goes_back_out(studio):
    document, file = docx.Document(), io.BytesIO()
    document.add_heading("Title <b>")
    document.add_paragraph("Plain, ").add_run("slanted").italic = True
    document.save(file)
    story = studio.get(f"/api/stories/{studio.add(file.getvalue(), 'My Tale.DOCX')}").json()
    assert (story["title"], story["text"]) == ("My Tale", "Title <b>\n\nPlain, slanted")
    assert "Left behind: italics, heading styles, fonts and page layout." in story["notice"]
    exported = studio.get(f"/api/stories/{story['id']}/export/docx")
    assert [own.text for own in docx.Document(io.BytesIO(exported.content)).paragraphs] == story["text"].split("\n\n")
    assert exported.headers["content-disposition"].endswith("My%20Tale%20%28Typica%29.docx")


@pytest.mark.parametrize(
    ("name", "content", "status", "cause"),
    [
        ("a.pdf", b"%PDF", 400, "save it as .docx"),
        ("a.docx", b"no", 400, "not a Word document"),
        ("a.txt", b"a" * (stories.MOST_CHARACTERS + 1), 413, "at most 5,000,000 characters"),
    ],
    ids=["pdf", "damaged", "long"],
)
def test_a_file_that_will_not_do_is_refused_by_name(studio, name, content, status, cause):
    answer = studio.post("/api/stories", params={"file": name}, content=content)
    assert (answer.status_code, cause in answer.json()["error"]) == (status, True)
    assert studio.get("/api/stories").json() == []


def test_half_a_character_and_huge_numbers_are_refused(studio):
    path, headers = f"/api/stories/{studio.add('one')}", {"Content-Type": "application/json"}
    assert (
        studio.post(f"{path}/versions", content=rb'{"text": "\ud83d", "reason": ""}', headers=headers).status_code
        == 422
    )
    assert studio.get(f"/api/stories/{10**30}").status_code == 422


def test_only_an_archived_story_can_be_deleted(studio):
    path = f"/api/stories/{studio.add('one')}"
    assert studio.delete(path).status_code == 409
    studio.patch(path, json={"archived": True})
    assert [studio.delete(path).status_code, studio.get(path).status_code] == [200, 404]


def test_a_newer_or_damaged_database_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE)) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT + 1}")
    for content, cause in [((tmp_path / FILE).read_bytes(), "newer Typica"), (b"a story " * 99, "not a database")]:
        (tmp_path / FILE).write_bytes(content)
        with pytest.raises(TypicaError, match=cause):
            Database(tmp_path)
        assert (tmp_path / FILE).read_bytes() == content
