import shutil

import pytest

from adaptive.simulation import simulated_study


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written") / "study"
    simulated_study(cases=300, days=21, worked=10, modes=("phone", "visit"), seed=3).write(folder)
    return folder


@pytest.fixture
def folder(written, tmp_path):
    """A simulated study of 300 cases, worked from 3 to 12 March 2025."""
    return shutil.copytree(written, tmp_path / "study")


@pytest.fixture
def ess(shared, tmp_path):
    copy = shutil.copytree(shared / "data/ess7_uk", tmp_path / "ess", copy_function=shutil.copyfile)
    copy.chmod(0o755)
    return copy
