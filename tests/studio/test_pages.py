"""Explore, and a study from its creation to its report, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

import toys
import typica
from typica.studies.runs import read_run


def test_explore_streams_and_a_slider_changes_what_is_kept(studio, tabs):
    page = tabs.new_page()
    page.goto(f"{studio.address}/explore")
    page.get_by_label("Prompt").fill("The boat went. ")
    page.get_by_role("button", name="Generate").click()
    expect(page.get_by_role("listbox")).to_have_count(3)
    (expected,) = typica.generate(toys.speller(), "The boat went. ", "top-p:0.95", max_new_tokens=70, seed=1, heal=True)
    assert page.get_by_role("listbox").nth(1).text_content() == expected.text
    page.get_by_role("listbox").nth(1).locator(".token").nth(1).click()
    rule = page.locator(".rule").nth(1)
    expect(rule).to_contain_text(re.compile(r"Keeps \d+ tokens"))
    rule.get_by_role("slider").fill("0.01")
    expect(rule).to_contain_text("Keeps 1 token (rank 1)")
    expect(page.get_by_label("Strategy", exact=True).nth(1)).to_have_value("top-p:0.01")


def test_a_rater_goes_back_and_answers_anew(studio, tabs, study, stored, toy_run):
    page = tabs.new_page()
    page.goto(study("create", toy_run, "--json", "--url", studio.address)[0]["link"])
    page.get_by_role("button", name="Begin").click()
    for keys in ("123", "345"):
        page.keyboard.type(keys + "\n")
        page.get_by_role("button", name="Back").click()
    assert [rating.answer for rating in stored("toy-likert").ratings] == [[3, 4, 5]]


@pytest.mark.parametrize("design", ["likert", "ab", "huse"])
def test_a_whole_study(studio, tabs, study, stored, toy_run, design):
    """The first rater knows the author's texts and prefers them. The second fails every check."""
    options = ["--design", design, "-s", "human", "-s", "pure", "--limit", 9, "--raters", 2, "--name", "s"]
    links, page = study("create", toy_run, *options, "--json", "--url", studio.address), tabs.new_page()
    authors = [text.strip() for text in read_run(toy_run).texts["human"]]
    for is_careful, link in zip([True, False], links, strict=True):
        page.goto(link["link"])
        page.get_by_role("button", name="Begin").click()
        for done in range(link["tasks"]):
            expect(page.locator("#count")).to_have_text(f"{done} of {link['tasks']} done")
            if done == 2:
                page.reload()
                expect(page.locator("form")).to_be_visible()
            texts = page.locator("mark").all_text_contents()
            order = re.search(r"answer (\d)", texts[0])
            if design == "ab":
                key = "ab"[(texts[0] in authors) != is_careful]
            else:
                key = (order[1] if order else "25"[texts[0] in authors]) if is_careful else "3"
            page.keyboard.type(key * page.locator("fieldset").count())
            page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Thank you")).to_be_visible()

    (found,) = study("report", "s", "--json")
    row = found["rows"]["pure"]
    assert list(found["dropped"]) == ["rater-2"]
    assert len(stored("s").ratings) == sum(link["tasks"] for link in links)
    if design == "likert":
        assert (row["overall"]["value"], found["rows"]["human"]["fluency"]["value"]) == (2, 5)
    elif design == "ab":
        assert (row["votes"]["won"], row["votes"]["p"]) == (0, pytest.approx(0.0027, abs=1e-4))
    else:
        assert (row["rating"]["value"], row["human_rating"]["value"], row["texts"]) == (2, 5, 9)
    page.goto(f"{studio.address}/studies")
    expect(page.locator("#study")).to_contain_text("Dropped for failing checks: 1 rater (rater-2)")
    expect(page.get_by_role("row", name="pure")).to_be_visible()
