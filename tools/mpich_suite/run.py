"""Runs one test and judges its result."""

import ctypes
import os
import shlex
import signal
import subprocess
from pathlib import Path

from .build import locate
from .testlist import Test

PR_SET_CHILD_SUBREAPER = 36
# The suite's own limit, to which a test's timeLimit is relative.
USUAL_SECONDS = 180


def adopt_orphans() -> None:
    """Makes whatever a run leaves behind a child of this process."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)


def end_leftovers() -> None:
    """Kills this process's own children."""
    while True:
        command = ["ps", "-o", "pid=", "--ppid", str(os.getpid())]
        ps = subprocess.Popen(command, stdout=subprocess.PIPE)
        children = set(map(int, ps.communicate()[0].split())) - {ps.pid}
        if not children:
            return
        for pid in children:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def judge(rule: str | None, status: int, output: str) -> str | None:
    lines = {line.strip().lower() for line in output.splitlines()} - {""}
    if rule in ("TestStatus", "TestErrFatal"):
        return None if status else "exit 0, expected a failure status"
    if bool(status) != (rule == "TestStatusNoErrors"):
        return f"exit {status}"
    if "no errors" not in lines:
        return 'did not print "No Errors"'
    if lines - {"no errors", "test passed"}:
        return "unexpected output"
    return None


def run(test: Test, log: Path, launcher: str, timeout: float) -> str | None:
    """Runs the test in its log's folder. Returns None if it passed, otherwise why not."""
    template = launcher if "{np}" in launcher else launcher + " -n {np}"
    command, *options = shlex.split(template.replace("{np}", str(test.ranks)))
    environment = os.environ | test.environment
    limit = timeout * max(1, float(test.keys.get("timeLimit", 0)) / USUAL_SECONDS)
    if test.program == "timeout":  # this test hangs on purpose; the launcher must end it
        environment["MPIEXEC_TIMEOUT"] = "3"
    with log.open("wb") as out:
        child = subprocess.Popen(
            [locate(command), *options, f"./{test.program}", *test.arguments],
            cwd=log.parent,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=out,
            start_new_session=True,
        )
        try:
            status = child.wait(limit)
        except subprocess.TimeoutExpired:
            return f"timeout after {limit:g}s"
        finally:
            child.kill()
            child.wait()
            end_leftovers()
    return judge(test.keys.get("resultTest"), status, log.read_text(errors="replace"))
