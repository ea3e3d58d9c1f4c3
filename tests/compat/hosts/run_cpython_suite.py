"""Runs one of CPython's test modules: MODULE RESULTS. Writes each test's outcome as JSON."""

import json
import sys
import unittest
from pathlib import Path

from test import support


class Result(unittest.TextTestResult):
    def startTest(self, test):
        super().startTest(test)
        outcomes[test.id()] = "passed"


if __name__ == "__main__":
    outcomes = {}
    support.use_resources = []  # no test may use the network beyond loopback
    support.verbose = 0
    suite = unittest.defaultTestLoader.loadTestsFromName(f"test.{sys.argv[1]}")
    result = unittest.TextTestRunner(resultclass=Result).run(suite)
    for outcome, tests in [("skipped", result.skipped), ("failed", result.failures),
                           ("failed", result.errors)]:
        for test, _ in tests:
            outcomes[getattr(test, "test_case", test).id()] = outcome
    Path(sys.argv[2]).write_text(json.dumps(outcomes))
