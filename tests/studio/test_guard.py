import socket
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from typica import TypicaError
from typica.studio.guard import Access
from typica.studio.server import Place

TOKEN = "0123456789abcdef"


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Host": "192.0.2.1"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
)
def test_other_sites_cannot_drive_the_studio(studio, headers):
    assert [studio.request(verb, "/api/stories", headers=headers).status_code for verb in ("GET", "POST")] == [403, 403]
    assert studio.get("/api/stories", headers={"Origin": studio.address}).json() == []


def test_a_link_from_elsewhere_opens_a_page(studio):
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Host": "localhost:8731"}
    assert (
        "default-src 'self'"
        in studio.get("/rate/x", headers=headers).raise_for_status().headers["content-security-policy"]
    )


def test_with_a_token_a_raters_link_opens_its_tasks_and_nothing_else(serve, study, toy_run):
    studio = serve(token=TOKEN, url="https://rate.example")
    link = study("create", toy_run, "--json", "--url", "https://rate.example/")[0]["link"].removeprefix(
        "https://rate.example"
    )
    assert studio.get(f"{link}/tasks", headers={"Host": "rate.example"}).json()["tasks"]
    assert studio.get(f"{link}/tasks", headers={"Host": "other.example"}).status_code == 403
    assert studio.get(f"{link}0/tasks").status_code == 404
    secret = link.rpartition("/")[2]
    for path in ("/", "/studies", "/api/studies", "/api/studies/toy-likert/ratings.csv", f"/?token={secret}"):
        assert studio.get(path, headers={"Authorization": f"Bearer {secret}"}).status_code == 401
    for path in ("/rate/%2e%2e/api/studies", "/static/%2e%2e/app.py"):
        assert studio.get(path).status_code == 404
    assert studio.get(f"/?token={TOKEN}&story=3").headers["location"] == "/?story=3"
    assert studio.get("/api/studies").json()[0]["name"] == "toy-likert"


def test_a_studio_that_others_can_reach_gets_a_token(monkeypatch):
    class Everywhere:
        def getsockname(self):
            return "0.0.0.0", 9

    monkeypatch.setattr("typica.studio.server._listening", lambda host, port: Everywhere())
    place = Place.take("0.0.0.0", 9, None, None)
    assert len(place.access.token) == 32
    assert place.address(2) == f"http://127.0.0.1:9/?token={place.access.token}&story=2"
    assert [access.admits("192.0.2.1") for access in (place.access, Access())] == [True, False]
    with pytest.raises(TypicaError, match="16 or more"):
        Place.take("0.0.0.0", 9, "secret", None)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(TypicaError, match="is in use"):
        Place.take("127.0.0.1", taken.getsockname()[1], None, None)


def test_an_oversized_request_is_refused_before_it_is_read(studio):
    with socket.create_connection(("127.0.0.1", studio.base_url.port)) as connection:
        connection.sendall(b"POST /api/stories HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999\r\n\r\n")
        assert connection.recv(99).startswith(b"HTTP/1.1 413")
    assert studio.post("/api/stories", content=iter([b"a"])).status_code == 411
    assert studio.post("/api/model/tints", json={"before": "", "text": "a" * 30_000}).status_code == 413


@pytest.mark.parametrize("levels", [[1, 2], [0, 1, 1], [1, 1, 6], [1, 1, True], [1, 1, None]])
def test_an_answer_off_the_scale_is_not_stored(studio, study, stored, toy_run, levels):
    link = study("create", toy_run, "--json", "--url", studio.address)[0]["link"]
    assert studio.put(f"{link}/tasks/0", json={"levels": levels}).status_code in (400, 422)
    assert studio.put(f"{link}/tasks/999", json={"levels": [1, 1, 1]}).status_code == 404
    assert stored("toy-likert").ratings == []


def test_fifty_raters_at_once_lose_no_rating(studio, study, stored, toy_run):
    links = study(
        "create", toy_run, "--design", "ab", "--raters", 50, "--ratings", 25, "--json", "--url", studio.address
    )

    def rate(own):
        """Each chooses the text that sorts first, on whichever side it is shown."""
        with httpx2.Client(trust_env=False, verify=False, timeout=120) as client:
            tasks = client.get(f"{own['link']}/tasks").json()["tasks"]
            for position, task in enumerate(tasks):
                level = task["texts"].index(min(task["texts"])) + 1
                client.put(f"{own['link']}/tasks/{position}", json={"levels": [level]}).raise_for_status()
        return len(tasks)

    with ThreadPoolExecutor(50) as pool:
        sent = sum(pool.map(rate, links))
    made = stored("toy-ab")
    assert len(made.ratings) == sent == sum(own["tasks"] for own in links) > 800
    assert all(made.tasks[at].texts[level - 1] == min(made.tasks[at].texts) for _, at, (level,) in made.ratings)
