"""The training loop that every recipe runs in."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from threading import Event
from typing import Any

from typica.storage import claim
from typica.training import folder as stored
from typica.training.learner import Learner
from typica.training.plan import Course
from typica.training.recipe import Recipe

CHECKS = 10  # validations in a run
CHECKING_SHARE = 0.1  # of a time budget, at most, for those before the last
SAVE_EVERY = 180  # seconds

Watcher = Callable[[Course], None]


def train(learner: Learner, folder: Path, settings: dict[str, Any], watch: Watcher, pause: Event) -> Course:
    """Train into `folder`, from where its run stopped, until the plan ends or `pause` is set."""
    accelerator = learner.accelerator
    with ExitStack() as held:
        with accelerator.main_process_first():
            held.enter_context(claim(folder if accelerator.is_main_process else None, settings))
            finished = stored.finished_course(folder)
            course = finished or stored.restore_state(folder, learner.weights, learner.optimizer)
        accelerator.wait_for_everyone()
        watch(course)
        if not finished:
            _go_on(learner, folder, course, watch, pause)
    return course


def _go_on(learner: Learner, folder: Path, course: Course, watch: Watcher, pause: Event) -> None:
    plan, is_main = learner.plan, learner.accelerator.is_main_process
    began, saved, pauses = time.monotonic() - course.seconds, course.seconds, 0.0
    checking = 0.0  # seconds

    def check() -> None:
        nonlocal checking
        started = time.monotonic()
        course.validation.append((course.step, learner.validate()))
        checking += learner.summed((time.monotonic() - started) * is_main)[0]

    if not course.validation:
        check()
    while not course.finished and not pauses:
        before = plan.share_done(course)
        loss = learner.learn(course.step, plan.rate(course))
        course.step += 1
        course.training += [] if loss is None else [(course.step, round(loss, 4))]
        # One process's clock serves all, or they would stop at different steps.
        course.seconds, pauses = learner.summed((time.monotonic() - began) * is_main, pause.is_set())
        done = plan.share_done(course)
        is_due = math.floor(done * CHECKS) > math.floor(before * CHECKS)
        if done == 1 or (is_due and (plan.budget is None or checking <= CHECKING_SHARE * course.seconds)):
            check()
            if is_main:
                _keep_if_best(folder, learner.recipe, course)
            course.finished = done == 1
            if is_main:
                stored.save_record(folder, learner.recipe, course)
        if is_main and not course.finished and (pauses or course.seconds - saved >= SAVE_EVERY):
            stored.save_state(folder, course, learner.weights, learner.optimizer)
            saved = course.seconds
        watch(course)


def _keep_if_best(folder: Path, recipe: Recipe, course: Course) -> None:
    losses = [loss for _, loss in course.validation[1:]]
    if losses[-1] == min(losses) or not recipe.keeps_best:
        course.kept = course.step
        stored.save_model(folder, recipe, course)
