import os

import pytest


@pytest.fixture
def seed():
    """LOADER_SEED=N ./dev loaders tries other inputs."""
    return int(os.environ.get("LOADER_SEED", "1"))


@pytest.fixture
def scale():
    """LOADER_SCALE=N ./dev loaders tries N times as many."""
    return int(os.environ.get("LOADER_SCALE", "1"))
