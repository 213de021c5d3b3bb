import os

import pytest
from support import CORPORA


def pytest_configure(config):
    config.addinivalue_line("markers", "corpora: needs the folder that MITAUDIT_CORPORA names")


def pytest_runtest_setup(item):
    if item.get_closest_marker("corpora") and not CORPORA:
        pytest.skip("MITAUDIT_CORPORA does not name the folder of the corpora")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """CI installs all that the tests need, so there a skip is a failure. The corpora cannot be installed."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and (CORPORA or not item.get_closest_marker("corpora")):
        report.outcome = "failed"
