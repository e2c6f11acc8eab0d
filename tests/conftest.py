import json
from functools import lru_cache
from pathlib import Path

import hypothesis
import pytest

import toys
import typica
import typica.strategy
from typica.cli import main

DATA = Path(__file__).parents[2] / "shared" / "data"

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real():
    """`typica.load`, which remembers the last few models."""
    return lru_cache(maxsize=3)(lambda name, precision="float32": typica.load(name, device="cpu", precision=precision))


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("needs ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def records(data):
    return lambda name: [json.loads(line) for line in (data / name).read_bytes().splitlines()]


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return toys.save(toys.tiny("llama"), tmp_path_factory.mktemp("tiny"))


@pytest.fixture(autouse=True)
def _forget_registered_rules():
    yield
    typica.strategy.REGISTERED.clear()


@pytest.fixture(scope="session")
def tiny_books(tmp_path_factory):
    folder = tmp_path_factory.mktemp("books")
    for book in range(6):
        paragraphs = (toys.sentences(5, f"{book} {number}") for number in range(20))
        (folder / f"{book}.txt").write_text("\n\n".join(paragraphs), "utf-8")
    return folder


@pytest.fixture(scope="session")
def tiny_infiller(tmp_path_factory, tiny_books):
    start, out = toys.save(toys.tiny("bart"), tmp_path_factory.mktemp("start")), tmp_path_factory.mktemp("infiller")
    arguments = ["--steps", "40", "--batch-size", "8", "--learning-rate", "0.003", "--precision", "float32"]
    assert main.run(["train", "infiller", str(tiny_books), "-m", str(start), "-o", str(out), *arguments]) == 0
    return out
