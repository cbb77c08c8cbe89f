import os
from pathlib import Path

import pytest
from hypothesis import settings

from toy_model import install_toy_model

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test touches the user's library or cache, and the model `toy` is installed for the worker too."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RETRI3D_LIBRARY", str(home / "library"))
        patch.setenv("RETRI3D_CACHE", str(home / "cache"))
        patch.delenv("RETRI3D_MODEL", raising=False)
        install_toy_model(home)
        patch.syspath_prepend(home)
        patch.setenv("PYTHONPATH", os.pathsep.join([str(home), str(Path(__file__).parent)]))
        yield


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "scenes.tsv").exists():
        pytest.skip("the shared data is not beside this checkout")
    return folder
