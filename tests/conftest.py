import os

import pytest

NEED_CORPORA = ["cli/test_corpora.py", "cli/test_boot_cases.py"]
collect_ignore = [] if os.environ.get("MITAUDIT_CORPORA") else NEED_CORPORA


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """CI installs all that the tests need, so there a skip is a failure."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
