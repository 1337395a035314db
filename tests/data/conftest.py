from pathlib import Path

import pytest

from gdlab.data import DatasetConfig, DatasetLoader


@pytest.fixture
def write(tmp_path):
    """Write text or bytes exactly as given, and return the path."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def load(write):
    """Load a path, or else a file with this content."""

    def load(content, name="table.csv", **options):
        path = content if isinstance(content, Path) else write(content, name)
        return DatasetLoader().load(DatasetConfig.parse({"name": "file", "path": str(path), **options}))

    return load
