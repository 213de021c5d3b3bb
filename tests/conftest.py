import os

import pytest

collect_ignore = [] if os.environ.get("MITAUDIT_CORPORA") else ["cli/test_corpora.py"]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """CI installs all that the tests need, so there a skip is a failure."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
