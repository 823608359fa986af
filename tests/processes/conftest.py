import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """The tuning file of the processes that a test starts."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "fastact" / "tuning.json"
