"""Changing a study's files as its team would."""

import pandas as pd

TODAY = "2025-03-13"


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def edit(path, change):
    change(read(path)).to_csv(path, index=False)


def add_settings(folder, *, top="", end=""):
    path = folder / "study.toml"
    path.write_text(f"{top}\n{path.read_text()}\n{end}\n")


def findings(summary):
    """A summary without what differs between two runs on the same records."""
    return {key: value for key, value in summary.items() if key not in ("seconds", "revision")}
