import json
import shutil
from pathlib import Path

import pytest

import toys
import typica
from typica import TypicaError
from typica.cli import main
from typica.translation.training.teachers import Given


def share_right(language, folder, **options):
    sources = [source for source, _ in language.pairs(200, 1)]
    return sum(map(language.is_right, sources, typica.translate(typica.load(folder), sources, **options))) / 200


def test_distillation_cures_danke_dank(language, train, distilled):
    """How often the halves are mixed varies with the processor's rounding, so it is counted over many sentences."""
    direct = train("--steps", 487, "--no-distill", "--teacher", distilled / "teacher")  # as the student, but for that
    sources = [source for source, _ in language.pairs(1000, 1)]
    halves = [
        f"{one.split()[0]} {other.split()[1]}" for own in language.phrases.values() for one, other in (own, own[::-1])
    ]

    def mixed(folder):
        return sum(any(own in text for own in halves) for text in typica.translate(typica.load(folder), sources))

    assert mixed(direct) > 10 + 2 * mixed(distilled / "student")
    assert min(share_right(language, distilled / stage) for stage in ("teacher", "student", ".")) > 0.9
    with pytest.raises(TypicaError, match="no teacher"):
        typica.translate(typica.load(train("--steps", 1, "--no-distill")), "now", samples=2)


@pytest.mark.parametrize("options", [["--copy", "uniform"], ["--aligner", "attention", "--no-fine-tune"]])
def test_a_student_of_a_given_teacher_can_move_with_it(language, train, distilled, tmp_path, options):
    teacher = shutil.copytree(distilled / "teacher", tmp_path / "given")
    moved = train("--teacher", teacher, "--steps", 300, *options).rename(tmp_path / "moved")
    shutil.rmtree(teacher)
    assert share_right(language, moved, samples=5) >= share_right(language, moved) > 0.7


def test_an_autoregressive_model_alone_is_the_pipelines_teacher(train, distilled):
    folder = train("--method", "autoregressive", "--steps", 360)
    assert (folder / "model.safetensors").read_bytes() == (distilled / "teacher/model.safetensors").read_bytes()


def test_a_teacher_of_another_vocabulary_distils_and_chooses(train, tmp_path, capsys):
    teacher = str(toys.save(toys.tiny("bart", max_position_embeddings=48), tmp_path / "bart"))
    folder = train("--teacher", teacher, "--template", "say {prompt}", "--steps", 2)
    assert "no fine-tuning" in capsys.readouterr().err
    record = json.loads((folder / "distilled.jsonl").read_text().splitlines()[0])
    assert typica.translate(typica.load(teacher), record["source"], template="say {prompt}") == [record["text"]]
    assert len(typica.translate(typica.load(folder), "now", samples=3)) == 1


def test_a_stopped_run_goes_on_from_its_stages_to_the_same_model(train, distilled, tmp_path, capsys):
    copy = shutil.copytree(distilled, tmp_path / "copy")
    shutil.rmtree(copy / "fine-tuned")
    (copy / "model.safetensors").unlink()
    (copy / "distilled.jsonl").write_bytes((distilled / "distilled.jsonl").read_bytes()[:-100])
    train("--steps", 900, out=copy)
    assert capsys.readouterr().err.count("This stage is over") == 2
    assert (copy / "model.safetensors").read_bytes() == (distilled / "model.safetensors").read_bytes()
    train("--steps", 900, "--no-distill", out=copy, status=2)
    shutil.rmtree(copy / "student")
    train("--steps", 900, out=copy, status=2)
    assert "lacks student; to make it again, delete fine-tuned too" in capsys.readouterr().err


def test_a_trial_of_a_few_steps_gives_a_model(train):
    assert typica.translate(typica.load(train("--steps", 5)), "now")


@pytest.mark.checkpoint
def test_t5_teaches_only_the_languages_that_were_asked_for(real):
    model = real("google-t5/t5-small")
    assert Given.of(model, None, Path("a.EN"), Path("a.fr.gz")).template == "translate English to French: {prompt}"
    with pytest.raises(TypicaError, match="--template"):
        Given.of(model, None, Path("a.en"), Path("a.es"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--method", "magic"], "choose from autoregressive, fertility, mask-predict, refine"),
        (["--width", "100"], "multiple of 64"),
        (["--method", "autoregressive", "--copy", "uniform"], "for a parallel method"),
        (["--no-distill", "--aligner", "attention"], "needs a teacher"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(train, capsys, tmp_path, options, cause):
    train(*options, out=tmp_path / "new", status=2)
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def test_files_of_unequal_length_are_refused_with_both_counts(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").write_text("one\u2028still\rone\r\ntwo\r\nthree\r\n\r\n", "utf-8")
    (tmp_path / "b").write_text("eins\nzwei")
    assert main.run(["train", "translator", "a", "b", "-o", "out"]) == 2
    assert "a has 3 lines and b has 2" in capsys.readouterr().err
