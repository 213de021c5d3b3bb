import os
import shutil

import pytest
from machines import LAB, Container


@pytest.fixture
def workshop():
    """A folder beside the roots, since they are too large for a /tmp that lives in memory."""
    if os.geteuid() != 0:
        pytest.skip("containers and disk images need root")
    folder = LAB / f"work-{os.getpid()}"
    folder.mkdir(parents=True)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def container(workshop):
    with Container(workshop / "root") as machine:
        yield machine
