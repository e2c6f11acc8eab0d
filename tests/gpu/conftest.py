import pytest
import torch

from typica import cuda


@pytest.fixture(scope="module")
def device():
    """A GPU with its kernels on or, with none, the CPU in its place."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(cuda.SWITCH, "1")
        if not torch.cuda.is_available():
            patch.setattr(cuda, "is_opted_in", lambda _: True)
        yield torch.device("cuda" if torch.cuda.is_available() else "cpu")
