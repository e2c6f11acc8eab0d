"""A Ray cluster of two nodes on this machine."""

import os
import sys
from functools import partial

import pytest

import toys
import typica
from typica import TypicaError
from typica.cli.options import run_plugin
from typica.evaluation import work

TEXTS = [toys.sentences(3, seed) for seed in range(16)]
OPTIONS = {"max_new_tokens": 8, "prompt_tokens": 8, "limit": 8}
# The first worker to run this rule dies in the middle of its job.
FATAL = """
import os, typica

@typica.register("fatal")
def fatal(log_probs):
    if os.getpid() != {driver} and not os.path.exists({mark!r}):
        open({mark!r}, "w").close()
        os._exit(9)
    return log_probs
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Ray joins several nodes only on Linux")


@pytest.fixture(scope="module")
def address():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # stay on loopback; read when Ray is imported
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "object_store_memory": 10**8}
        cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
        try:
            cluster.add_node(**node)
            yield cluster.address
        finally:
            cluster.shutdown()


def test_compare_gives_the_same_result_though_a_worker_dies(address, tiny_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(work, "_CPU_ROWS", 4)
    (tmp_path / "rule.py").write_text(FATAL.format(driver=os.getpid(), mark=str(tmp_path / "died")))
    run_plugin(tmp_path / "rule.py")
    compare = partial(typica.compare, typica.load(tiny_folder), TEXTS, ["pure", "fatal", "beam:2"], **OPTIONS)
    assert compare(ray=address).to_dict() == compare().to_dict()
    assert (tmp_path / "died").exists()


def test_tune_gives_the_same_result(address, tiny_folder):
    tune = partial(typica.tune, typica.load(tiny_folder), TEXTS, families="top-p", **OPTIONS)
    assert tune(ray=address).to_dict() == tune().to_dict()


def test_a_missing_extra_is_named(monkeypatch, tiny_folder):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(TypicaError, match="pip install ray"):
        typica.compare(typica.load(tiny_folder), TEXTS, [], ray="local", **OPTIONS)
