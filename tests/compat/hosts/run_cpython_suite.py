"""Runs one of CPython's test modules: MODULE RESULTS. Writes each test's outcome as JSON."""

import json
import re
import sys
import unittest
from pathlib import Path

from test import support

# A network namespace does not confine VSOCK, and kernels have begun to drop UDP-Lite.
LEFT_OUT = re.compile("VSOCK|UDPLITE")


def cases(suite):
    for test in suite:
        yield from cases(test) if isinstance(test, unittest.TestSuite) else [test]


def main():
    support.use_resources = []
    support.verbose = 0
    suite = unittest.defaultTestLoader.loadTestsFromName(f"test.{sys.argv[1]}")
    tests = [test for test in cases(suite) if not LEFT_OUT.search(test.id())]
    outcomes = {test.id(): "passed" for test in tests}
    result = unittest.TextTestRunner(verbosity=2).run(unittest.TestSuite(tests))
    for outcome, entries in [("skipped", result.skipped),
                             ("failed", result.failures + result.errors)]:
        for test, _ in entries:
            outcomes[getattr(test, "test_case", test).id()] = outcome
    Path(sys.argv[2]).write_text(json.dumps(outcomes))


if __name__ == "__main__":
    main()
