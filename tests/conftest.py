import os
from pathlib import Path

import pytest


def missing(what):
    """Outside data is optional for users, and required in CI."""
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide {what}")
    pytest.skip(f"needs {what}")


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("ANALOGON_DATA")
    if not folder or not (Path(folder) / "sats").is_dir():
        missing("the public analogy sets in ANALOGON_DATA")
    return Path(folder)


@pytest.fixture(scope="session")
def nltk_path():
    import nltk

    def find(resource):
        try:
            return Path(str(nltk.data.find(resource)))
        except LookupError:
            missing(f"NLTK's {resource}")

    return find


@pytest.fixture(autouse=True)
def own_results(tmp_path, monkeypatch):
    monkeypatch.setenv("ANALOGON_RESULTS", str(tmp_path / "results"))
