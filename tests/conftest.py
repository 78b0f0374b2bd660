"""Makes `support` importable, and fails a skipped test where every part must be present."""

import os

import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    # The corpus is the one part that cannot be installed.
    lacks_corpus = "ILMAP_CORPUS" in str(report.longrepr) and not os.environ.get("ILMAP_CORPUS")
    if report.skipped and os.environ.get("ILMAP_NO_SKIPS") and not lacks_corpus:
        report.outcome = "failed"
        report.longrepr = f"skipped, although every part must be present: {report.longrepr}"
