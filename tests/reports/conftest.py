import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from adaptive.review import decide
from adaptive.simulation import simulated_study
from tests.reports.reading import run

TARGETS = (
    '\n[[plan.targets]]\ninterviews = 330\n\n[[plan.targets]]\nby = "region"\nresponse_rate = 0.6\npursue = false\n'
)


@dataclass(frozen=True)
class Written:
    folder: Path
    summary: dict

    def page(self, name):
        return self.folder / "out" / name


@pytest.fixture(scope="session")
def simulated():
    return simulated_study(600, days=42, worked=24, budget=21_000, seed=2, extra_toml=TARGETS)


@pytest.fixture(scope="session")
def review(simulated):
    return decide(simulated.snapshot(), simulated.settings)


@pytest.fixture(scope="session")
def written(simulated, tmp_path_factory):
    """A study in mid-fieldwork on its second review, with every page written."""
    folder = simulated.write(tmp_path_factory.mktemp("written"))
    run("review", folder, "--as-of", "2025-03-26")
    run("approve", folder)
    summary = json.loads(run("review", folder, "--as-of", simulated.as_of, "--json"))
    run("report", folder, "--closing")
    run("lists", folder)
    return Written(folder, summary)


@pytest.fixture
def folder(written, tmp_path):
    """A copy of that study, to change."""
    return Path(shutil.copytree(written.folder, tmp_path / "study"))
