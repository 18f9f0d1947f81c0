from contextlib import ExitStack

import pytest

from tests.service.centre import Centre, write_study


@pytest.fixture
def centre(tmp_path):
    """Call it with the parts of study.toml to change."""
    with ExitStack() as stack:
        yield lambda **parts: stack.enter_context(Centre(write_study(tmp_path / "study", **parts)).serving())
