"""summary.py FAILED_STEPS JUNIT_FILE...: prints the totals of a run, and fails unless it was clean."""

import sys
from xml.etree import ElementTree


def main() -> int:
    cases = [case for path in sys.argv[2:] for case in ElementTree.parse(path).iter("testcase")]
    failed = sum(case.find("failure") is not None or case.find("error") is not None for case in cases)
    skipped = sum(case.find("skipped") is not None for case in cases)
    passed = len(cases) - failed - skipped
    # A step can fail with no test to show for it: a linter, or a build.
    failed = max(failed, int(sys.argv[1]))
    print(f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else ""))
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
