import subprocess
import sys

import pytest

import typica


def test_every_public_name_is_documented():
    assert all(getattr(typica, name).__doc__ for name in typica.__all__)


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="nothing"):
        _ = typica.nothing


@pytest.mark.parametrize(
    "arguments", [["--help"], ["compare", "--help"], ["compare", "absent.csv"], ["generate", "a", "-s", "typcal:1"]]
)
def test_help_and_early_mistakes_need_no_torch(arguments):
    program = f"import sys, typica.cli.main as m; m.run({arguments}); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0
