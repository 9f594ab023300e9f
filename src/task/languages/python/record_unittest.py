"""Writes each result of unittest's runner to the file that the first argument names.

Django's runner is built on unittest's. wfbench adds a last line that starts the tests.
"""

import sys

# The project's folder is first on the path, and must not supply these modules.
project = sys.path.pop(0)
import json
import os
import pkgutil  # runpy would import it later
import runpy
import unittest

sys.path.insert(0, project or os.getcwd())
report = open(sys.argv.pop(1), "w", buffering=1)
process = os.getpid()
# A test may start a runner of its own, whose results are not the project's.
runners = []
has_run = False
run_tests = unittest.TextTestRunner.run


def run(self: unittest.TextTestRunner, tests: unittest.TestSuite) -> unittest.TestResult:
    global has_run
    has_run = True
    runners.append(self)
    try:
        return run_tests(self, tests)
    finally:
        runners.pop()


def record(method: str, status: str) -> None:
    original = getattr(unittest.TextTestResult, method)

    def recording(self: unittest.TestResult, test: unittest.TestCase, *details, **named) -> None:
        passed_subtest = method == "addSubTest" and details[-1] is None
        is_outermost = len(runners) == 1 and self.stream is runners[0].stream
        if is_outermost and os.getpid() == process and not passed_subtest:
            why = str(details[0]) if method == "addSkip" and details else ""
            print(json.dumps([test.id(), status, why]), file=report)
        original(self, test, *details, **named)

    setattr(unittest.TextTestResult, method, recording)


def run_module(name: str) -> None:
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def run_script() -> None:
    del sys.argv[0]
    sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
    is_managing = sys.argv[0].endswith("manage.py")
    try:
        runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")
    except SystemExit as exit:
        if exit.code:
            raise
    # A script of the project's own may start another runner. Its exit code is then the only result.
    if not is_managing and not has_run:
        print(json.dumps(["script.finished", "passed", ""]), file=report)


unittest.TextTestRunner.run = run
record("addSuccess", "passed")
record("addSkip", "skipped")
record("addExpectedFailure", "skipped")
record("addError", "failed")
record("addFailure", "failed")
record("addSubTest", "failed")
record("addUnexpectedSuccess", "failed")
