import json
import os
import shutil
import threading
from contextlib import ExitStack

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

import toys
from typica.database import Database
from typica.studio.app import make_app
from typica.studio.jobs import Jobs
from typica.studio.server import Place

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


class Studio(httpx2.Client):
    """A server on loopback, and a client of it."""

    def __init__(self, folder, load, token, url):
        place, self.jobs = Place.take("127.0.0.1", 0, token, url), Jobs(load)
        self.server, serve = place.server(make_app(Database(folder), self.jobs, place.access))
        self.thread, self.address = (
            threading.Thread(target=serve),
            f"http://127.0.0.1:{place.listener.getsockname()[1]}",
        )
        self.thread.start()
        super().__init__(base_url=self.address, trust_env=False, timeout=120)

    def stop(self):
        self.close()
        self.server.should_exit = True
        self.thread.join()

    def add(self, text, name="story.txt"):
        data = text.encode() if isinstance(text, str) else text
        self.latest = self.post("/api/stories", params={"file": name}, content=data).raise_for_status().json()["id"]
        return self.latest

    def text(self, story=None):
        return self.get(f"/api/stories/{story or self.latest}").json()["text"]

    def versions(self, story=None):
        path = f"/api/stories/{story or self.latest}/versions"
        return [(own["reason"], self.get(f"{path}/{own['id']}").json()["text"]) for own in self.get(path).json()]

    def work(self, name, **body):
        lines = self.post(f"/api/model/{name}", json=body).raise_for_status().text.splitlines()
        return [event for event in map(json.loads, lines) if "status" not in event]


@pytest.fixture
def serve(data_folder):
    with ExitStack() as stack:

        def start(load=toys.speller, token=None, url=None):
            studio = Studio(data_folder, load, token, url)
            stack.callback(studio.stop)
            return studio

        yield start


@pytest.fixture
def studio(serve):
    return serve()


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("the studio's browser tests need Chromium: run 'apt-get install chromium', or set CHROMIUM")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def tabs(browser):
    """One user's browser, in which no script may fail."""
    context, errors = browser.new_context(viewport={"width": 1400, "height": 900}), []
    context.grant_permissions(["clipboard-write"])
    context.on("weberror", lambda error: errors.append(error.error.stack))
    yield context
    context.close()
    assert errors == []
