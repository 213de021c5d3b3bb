import os

import pytest
from desk import Desk


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def audited(desk):
    desk.audit()
    return desk


def pytest_collection_modifyitems(items):
    """MITAUDIT_PART=2/3 keeps the second of every three tests."""
    part, parts = map(int, os.environ.get("MITAUDIT_PART", "1/1").split("/"))
    items[:] = [item for number, item in enumerate(items) if number % parts == part - 1]
