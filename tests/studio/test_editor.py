"""The Write page, in Chromium."""

import random
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import toys

STORY = "😀 <b>The</b> grey boat went slowly.\n\nA cat went under the river. Nine went."
SPAN = "went under the"

SELECT = """([start, end]) => {
    const point = (offset) => {
        for (const line of editor.querySelectorAll("div")) {
            const walker = document.createTreeWalker(line, NodeFilter.SHOW_TEXT);
            if (!line.textContent && !offset) return [line, 0];
            for (let node; (node = walker.nextNode()); offset -= node.length) {
                if (offset <= node.length) return [node, offset];
            }
            offset -= 1;
        }
    };
    editor.focus();
    getSelection().setBaseAndExtent(...point(start), ...point(end));
}"""


def units(text):
    return len(text.encode("utf-16-le")) // 2


def shown(page):
    return page.evaluate("[...editor.querySelectorAll('div')].map((line) => line.textContent).join('\\n')")


def select(page, words):
    start = units(shown(page).partition(words)[0])
    page.evaluate(SELECT, [start, start + units(words)])


def opened(tabs, address):
    page = tabs.new_page()
    page.goto(address)
    expect(page.locator("#stories li").first).to_be_attached()
    return page


def saved(page):
    expect(page.locator("#saving")).to_have_text("Saved")


def suggested(page):
    expect(page.locator("#progress")).to_contain_text("Enter to accept")
    return page.locator(".target.last").get_attribute("data-fill")


@pytest.fixture
def page(studio, tabs):
    return opened(tabs, f"{studio.address}/?story={studio.add(STORY.replace(chr(10), chr(13) + chr(10)))}")


def test_rewrite_a_span_edit_its_words_accept_undo_and_reload(studio, page):
    page.keyboard.press("Control+End")
    page.keyboard.type(" Typed.")
    select(page, SPAN)
    page.keyboard.press("Control+Enter")
    first = suggested(page)
    page.keyboard.press("ArrowDown")
    assert suggested(page) != first
    assert shown(page) == STORY + " Typed."

    page.get_by_label("Words to use").fill("café, nine")
    page.keyboard.press("Enter")
    page.locator("#words").get_by_role("button", name="nine").click()
    fill = suggested(page)
    assert "café" in fill.lower()
    expect(page.locator("#words [aria-pressed=true]")).to_have_text(["café"])
    page.get_by_role("button", name="Accept").click()
    rewritten = STORY.replace(SPAN, fill) + " Typed."
    for key, expected in [("z", STORY + " Typed."), ("z", STORY), ("y", STORY + " Typed."), ("Shift+z", rewritten)]:
        page.keyboard.press(f"Control+{key}")
        assert shown(page) == expected
    saved(page)
    page.reload()
    saved(page)
    assert shown(page) == studio.text() == rewritten
    assert page.locator("#editor b").count() == 0


def test_more_like_this_and_continuing_work_by_keys_alone(page):
    select(page, "A cat")
    page.keyboard.press("Control+Shift+Enter")
    first = suggested(page)
    with page.expect_request("**/suggestions") as asked:
        page.keyboard.press("m")
    order, fill = asked.value.post_data_json, suggested(page)
    assert (order["like"], order["right"], order["left"][-5:]) == (first, "", "A cat")
    page.keyboard.press("Enter")
    assert shown(page) == STORY.replace("A cat", "A cat" + fill)
    expect(page.locator("#editor")).to_be_focused()


def test_a_suggestion_follows_edits_far_off_and_is_put_away_by_near_ones(studio, tabs):
    text = f"{toys.sentences(30, 1)}\n\nZ {toys.sentences(3, 2)} THE SPAN {toys.sentences(3, 3)}"
    page = opened(tabs, f"{studio.address}/?story={studio.add(text)}")
    select(page, "THE SPAN")
    page.keyboard.press("Control+Enter")
    fill = suggested(page)
    page.evaluate(SELECT, [0, 0])
    page.keyboard.type("😀\nmore ")
    page.get_by_role("button", name="Accept").click()
    assert shown(page) == "😀\nmore " + text.replace("THE SPAN", fill)

    page.keyboard.press("Control+Enter")
    suggested(page)
    select(page, "Z")
    page.keyboard.press("Delete")
    expect(page.locator("#progress")).to_contain_text("has changed")
    assert page.locator("#fills li, .target").count() == 0


@pytest.mark.parametrize("seed", range(3))
def test_any_editing_gives_what_a_text_area_gives_and_is_undone(studio, page, tabs, seed):
    draws, reference = random.Random(seed), tabs.new_page()
    reference.set_content("<textarea cols=900></textarea>")
    reference.locator("textarea").fill(STORY)
    keys = ["Enter", "Backspace", "Delete", "Space", "a", "Shift+Enter", "ArrowLeft", "ArrowRight", "Shift+ArrowLeft"]
    steps = [
        draws.choice([*keys, *keys, "Shift+ArrowRight", "Control+Home", "+👩‍🚀", "+x\ny", "+\t"]) for _ in range(70)
    ]
    for own in (reference, page):
        own.bring_to_front()
        for step in ["Control+End", *steps]:
            own.keyboard.insert_text(step[1:]) if step.startswith("+") else own.keyboard.press(step)
    saved(page)
    assert shown(page) == studio.text() == reference.locator("textarea").input_value()
    for _ in steps:
        page.keyboard.press("Control+z")
    assert shown(page) == STORY


def test_a_long_story_is_edited_across_the_parts_that_are_not_drawn(studio, page):
    lines = [f"Line {number}." for number in range(2000)]
    page.keyboard.press("Control+a")
    page.evaluate("(text) => navigator.clipboard.writeText(text)", "\n".join(lines))
    page.keyboard.press("Control+v")
    for key in ["Control+Home", "A", *["ArrowDown"] * 180, "Home", "Backspace", "Control+End", "Z"]:
        page.keyboard.press(key)
    expect(page.get_by_text("Line 1999.Z")).to_be_in_viewport()
    select(page, "\n".join(lines[300:1500]))
    page.keyboard.type("cut")
    saved(page)
    expected = ["ALine 0.", *lines[1:179], "Line 179.Line 180.", *lines[181:300], "cut", *lines[1500:]]
    assert shown(page) == studio.text() == "\n".join(expected) + "Z"
    page.reload()
    expect(page.get_by_text("cut", exact=True)).to_be_in_viewport()
    page.keyboard.press("Control+a")
    page.keyboard.press("Delete")
    assert shown(page) == ""


def test_text_that_an_extension_puts_in_is_kept(studio, page):
    select(page, "slowly")
    page.evaluate("document.execCommand('insertText', false, 'fast\\nand far')")
    saved(page)
    assert shown(page) == studio.text() == STORY.replace("slowly", "fast\nand far")


def test_an_input_method_and_the_clipboard(studio, page, tabs):
    select(page, "slowly.\n\nA cat")
    page.keyboard.press("Control+x")
    keyboard = tabs.new_cdp_session(page)
    for text in ("n", "に", "にほ"):
        keyboard.send("Input.imeSetComposition", {"text": text, "selectionStart": len(text), "selectionEnd": len(text)})
    keyboard.send("Input.insertText", {"text": "日本"})
    page.keyboard.press("Control+v")
    saved(page)
    assert shown(page) == studio.text() == STORY.replace("slowly", "日本slowly")
    for _ in range(2):
        page.keyboard.press("Control+z")
    assert shown(page) == STORY.replace("slowly.\n\nA cat", "")


@pytest.mark.parametrize(("choice", "winner", "loser"), [("Keep this one", "B", "A"), ("Use the other", "A", "B")])
def test_two_tabs_never_overwrite_each_other(studio, page, tabs, choice, winner, loser):
    other = opened(tabs, page.url)
    page.keyboard.type("A")
    saved(page)
    other.keyboard.type("B")
    expect(other.locator("#saving")).to_have_text("Not saved")
    assert studio.text() == "A" + STORY
    other.get_by_role("button", name=choice).click()
    saved(other)
    assert shown(other) == studio.text() == winner + STORY
    assert loser + STORY in [text for _, text in studio.versions()]


def test_a_save_whose_answer_was_lost_is_no_conflict(studio, page):
    page.route("**/text", lambda route: (route.fetch(), route.abort()), times=1)
    page.keyboard.type("A")
    expect(page.locator("#saving")).to_have_text("Not saved")
    page.keyboard.press("Backspace")
    saved(page)
    assert studio.text() == STORY


def test_words_survive_a_killed_server_and_a_closed_tab_and_the_file_is_untouched(tabs, tmp_path, request):
    def start(port):
        command = [sys.executable, "-m", "typica", "studio", file, "--port", port, "--no-browser", "-m", tmp_path]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        request.addfinalizer(lambda: (server.kill(), server.communicate()))
        return server, server.stdout.readline().strip()

    (file := tmp_path / "tale.txt").write_text("end")
    server, address = start("0")
    page = opened(tabs, address)
    page.keyboard.type("Saved, ")
    saved(page)
    server.kill()
    server.wait()
    page.keyboard.type("unsaved, ")
    expect(page.locator("#banners")).to_contain_text("kept in this browser")
    page.keyboard.type("last, ")
    page.goto("about:blank")
    page.close()
    page = opened(tabs, start(address.split(":")[2].partition("/")[0])[1])
    expect(page.locator("#editor")).to_have_text("Saved, unsaved, last, end")
    saved(page)
    assert page.request.get(address.replace("?story=", "api/stories/")).json()["text"] == "Saved, unsaved, last, end"
    assert file.read_text() == "end"


def test_a_closed_tabs_words_that_clash_become_a_version(studio, page, tabs):
    page.route("**/text", lambda route: route.abort())
    page.keyboard.type("Mine ")
    expect(page.locator("#saving")).to_have_text("Not saved")
    studio.patch(
        f"/api/stories/{studio.latest}/text",
        json={"revision": 0, "writer": "other", "start": 0, "end": 0, "text": "Theirs "},
    )
    page.close()
    page = opened(tabs, studio.address)
    expect(page.locator("#banners")).to_contain_text("under Versions")
    assert (shown(page), studio.versions()[0][1]) == ("Theirs " + STORY, "Mine " + STORY)


def test_stories_are_opened_renamed_restored_and_exported(studio, page, tmp_path):
    (file := tmp_path / "second.md").write_bytes(b"# One\r\n\r\n*two*")
    page.locator("#file").set_input_files(file)
    expect(page.locator("#banners")).to_contain_text("Markdown")
    page.get_by_label("Title").fill("<i>Named</i>")
    page.keyboard.press("Enter")
    expect(page.locator("#stories b")).to_have_text(["<i>Named</i>", "story"])
    page.keyboard.press("Control+a")
    page.keyboard.type("Gone")
    page.get_by_role("button", name="Versions").click()
    page.get_by_role("button", name="Restore").click()
    expect(page.locator("#editor")).to_contain_text("*two*")
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Markdown").click()
    assert Path(download.value.path()).read_bytes() == file.read_bytes()
    page.get_by_role("button", name="Undo").click()
    assert shown(page) == "Gone"


def test_the_tint_falls_on_the_unexpected_word(studio, tabs):
    page = opened(
        tabs, f"{studio.address}/?story={studio.add('😀😀 The boat went.' + chr(10) * 2 + 'A cat zebra went.')}"
    )
    page.get_by_role("button", name="Tint").click()
    tinted = "[...CSS.highlights.get('surprising') ?? []].map(String)"
    while "zebra" not in page.evaluate(tinted):
        expect(page.locator("#tint")).to_have_attribute("aria-pressed", "true")
    assert "boat" not in page.evaluate(tinted)
    page.get_by_role("button", name="Tint").click()
    assert page.evaluate(tinted) == []


def test_undo_in_another_field_leaves_the_story_alone(page):
    page.keyboard.type("Typed ")
    page.get_by_label("Words to use").press("Control+z")
    assert shown(page) == "Typed " + STORY


def test_a_paragraph_keeps_its_break_and_writing_on_puts_suggestions_away(page):
    select(page, "slowly.\n\n")
    with page.expect_request("**/suggestions") as asked:
        page.keyboard.press("Control+Enter")
    assert asked.value.post_data_json["span"] == "slowly."
    page.keyboard.type(" And on.")
    assert shown(page) == STORY.replace("slowly.", "slowly. And on.")


def test_the_caret_stays_after_a_dictated_line_break(page, tabs):
    page.keyboard.press("Control+End")
    keyboard = tabs.new_cdp_session(page)
    keyboard.send("Input.imeSetComposition", {"text": "a", "selectionStart": 1, "selectionEnd": 1})
    keyboard.send("Input.insertText", {"text": "a\nb"})
    page.keyboard.type("Z")
    assert shown(page) == STORY + "a\nbZ"


def test_a_story_that_was_deleted_meanwhile_can_be_saved_as_a_new_one(studio, page):
    studio.patch(f"/api/stories/{studio.latest}", json={"archived": True})
    studio.delete(f"/api/stories/{studio.latest}")
    page.keyboard.type("Still ")
    with page.expect_navigation():
        page.get_by_role("button", name="Save as a new story").click()
    assert studio.text(page.url.rpartition("=")[2]) == "Still " + STORY
