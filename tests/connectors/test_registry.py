import subprocess
import sys

import pytest
from click.testing import CliRunner

from adaptive import InputError, Study
from adaptive.cli import main
from adaptive.connectors import pull
from adaptive.connectors.registry import connector_class
from adaptive.settings import parse_settings

SETTINGS = """
start = 2026-03-02
end = 2026-04-12
calls = { id = "id", time = "time", disposition = "result" }
dispositions = { interview = "done" }
[connector]
system = "ours"
"""
PACKAGE = """
from adaptive.connectors import Connector, Pulled

class Ours(Connector):
    open = cases = read = news = write = lambda *_: None

    def pull(self, table, bookmark):
        day = (bookmark or 1) + 1
        return Pulled([{"id": f"A{day}", "time": f"2026-03-0{day}", "result": "done"}], whole=False, bookmark=day)
"""


def test_another_package_adds_a_connector_by_entry_point(tmp_path, monkeypatch):
    (tmp_path / "our_connector.py").write_text(PACKAGE)
    (about := tmp_path / "our_connector-1.0.dist-info").mkdir()
    (about / "METADATA").write_text("Name: our-connector\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[adaptive.connectors]\nours = our_connector:Ours\n")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "study.toml").write_text(SETTINGS)
    with Study.open(tmp_path) as study:
        pull(study)
        pull(study)
        assert study.records().cases["case_id"].tolist() == ["A2", "A3"]


def test_a_client_that_is_not_installed_is_named_with_its_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "adaptive.connectors.redcap", raising=False)
    monkeypatch.setitem(sys.modules, "redcap", None)
    with pytest.raises(InputError, match=r'pip install "\.\[redcap\]"'):
        connector_class("redcap")


def test_no_client_is_needed_until_it_is_used():
    code = "import sys, adaptive.connectors; sys.exit(bool({'requests', 'pyodk', 'ssaw'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("command", ["pull", "push"])
def test_the_help_names_all_four(command):
    text = CliRunner().invoke(main, [command, "--help"]).stdout
    assert all(name in text for name in ("ODK Central", "Survey Solutions", "REDCap", "LimeSurvey"))


@pytest.mark.parametrize(
    "line",
    ['url = "http://example.org"', 'url = "https://me:hunter2@example.org"', 'password = "hunter2"',
     'url = "https://example.org/api/?token=hunter2"'],
)  # fmt: skip
def test_settings_that_would_expose_a_secret_are_refused_without_showing_it(line):
    with pytest.raises(InputError) as refusal:
        parse_settings(SETTINGS + line)
    assert "hunter2" not in str(refusal.value)
