import json
import random
import shutil
from functools import partial

import pytest
from filelock import FileLock

import toys
import typica
from typica import TypicaError
from typica.evaluation import compare as compare_module
from typica.evaluation import work

TEXTS = [toys.sentences(4, seed) for seed in range(12)]
STRATEGIES = ["typical:0.9", "beam:2"]


@pytest.fixture
def model():
    return toys.table_model(toys.random_lookup())


@pytest.fixture
def run(model, tmp_path, monkeypatch):
    monkeypatch.setattr(work, "_CPU_ROWS", 4)
    monkeypatch.setattr(compare_module, "save_reports", lambda *_: None)  # charts take seconds
    options = {"strategies": STRATEGIES, "max_new_tokens": 8, "prompt_tokens": 8, "out": tmp_path / "run"}
    return partial(typica.compare, model=model, data=TEXTS, **options)


def generated(model):
    count = sum(prompts for prompts, _ in model.network.started)
    model.network.started.clear()
    return count


def test_only_what_is_new_is_computed(run, model):
    first = run(limit=8)
    assert generated(model) == 16
    assert (run(limit=8).to_dict(), generated(model)) == (first.to_dict(), 0)
    run(limit=8, strategies=["typical:0.90", "beam:2,length-penalty=1", "pure"])
    assert generated(model) == 8
    longer = run(limit=12)
    assert generated(model) == 8
    assert longer.to_dict() == run(limit=12, out=None).to_dict()


def test_files_cut_at_any_byte_resume_to_the_same_result(run, tmp_path):
    whole = run()
    for seed in range(6):
        folder, rng = shutil.copytree(tmp_path / "run", tmp_path / str(seed)), random.Random(seed)
        for file in sorted(folder.glob("*/*.jsonl")):
            file.write_bytes(file.read_bytes()[: rng.randrange(file.stat().st_size)])
        resumed = run(out=folder)
        assert resumed.texts == whole.texts
        assert resumed.to_dict() == run(out=folder).to_dict() == whole.to_dict()


def test_a_budget_gives_a_smaller_run_that_goes_on(run):
    first, second = run(budget=1e-9), run(budget=1e-9)
    assert "The budget allowed 4 of 38 passages" in " ".join(first.notes)
    assert first.rows == run(limit=4, out=None).rows
    assert len(second.prompts) == 8


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"seed": 1}, "seed 0, not 1"),
        ({"max_new_tokens": 9}, "max_new_tokens 8, not 9"),
        ({"template": "So: {prompt}"}, "template none, not 'So"),
        ({"data": TEXTS[1:]}, "another data"),
        ({"model": toys.table_model(toys.random_lookup(seed=1))}, "another model, though also named toy"),
    ],
)
def test_other_settings_are_refused_and_nothing_is_lost(run, tmp_path, change, advice):
    run(limit=4)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.json*")}
    with pytest.raises(TypicaError, match=advice):
        run(**change)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.json*")} == before


def test_folders_that_cannot_be_used(run, tmp_path):
    run(limit=4)
    with pytest.raises(TypicaError, match="no run of Typica"):
        run(out=tmp_path)
    with FileLock(tmp_path / "run/.lock"), pytest.raises(TypicaError, match="Another run"):
        run()
    (tmp_path / "run/texts/human.jsonl").write_text("{}\n")
    with pytest.raises(TypicaError, match=r"Line 1 of .*human.jsonl is damaged"):
        run()
    for content, advice in ((json.dumps({"format": 2}), "newer Typica"), ("[", "damaged")):
        (tmp_path / "run/run.json").write_text(content)
        with pytest.raises(TypicaError, match=advice):
            run()


def test_a_changed_plugin_is_another_row(run, tmp_path):
    from typica.cli.options import run_plugin

    results = []
    for scale in ("9", "0.1"):
        source = f"import typica\n@typica.register('mine')\ndef mine(log_probs):\n    return {scale} * log_probs\n"
        (tmp_path / "rule.py").write_text(source)
        run_plugin(tmp_path / "rule.py")
        results.append(run(strategies="mine", limit=4))
        assert results[-1].to_dict()["plugins"] == {"rule.py": source}
    assert results[0].texts != results[1].texts
    assert "plugin-mine:rule.py#" in results[0].signature != results[1].signature
