"""Makes `support` importable, and fails a skipped test where every part must be present."""

import os

import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("ILMAP_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, although every part must be present: {report.longrepr}"
