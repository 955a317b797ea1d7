import pytest


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a file under the working directory, which is also the home folder."""
    home = tmp_path / "alex-home"
    home.mkdir()
    monkeypatch.chdir(home)
    monkeypatch.setenv("HOME", str(home))

    def write_(name, content="Text."):
        file = home / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    return write_
