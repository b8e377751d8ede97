"""A testbed that stays up between tests, and the faults that they inject into it."""

import os
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
TESTBED = [
    str(REPOSITORY / "deploy/testbed"),
    *("--base", os.environ["TESTBED_BASE"]),
    *("--packages", "nftables procps"),
]
NODES = ["node1", "node2", "node3", "node4"]
# What a container runs while no job does.
RESIDENTS = {"tini", "sshd", "munged", "slurmctld", "slurmscriptd", "slurmd", "ps"}
PATIENCE = 60


def output_of(*command: str, folder: Path | None = None) -> str:
    return subprocess.check_output(command, cwd=folder, text=True, stdin=subprocess.DEVNULL)


def eventually(complaint: Callable[[], object]) -> None:
    """Waits until there is nothing to complain of."""
    deadline = time.monotonic() + PATIENCE
    while latest := complaint():
        assert time.monotonic() < deadline, latest
        time.sleep(0.2)


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str


class Job:
    def __init__(self, command: list[str]) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)

    def read_lines(self, count: int) -> list[str]:
        assert self.process.stdout
        lines = [self.process.stdout.readline().decode() for _ in range(count)]
        assert all(lines), self.finish()
        return lines

    def write(self, text: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(text.encode())

    def wait(self) -> Outcome:
        """Keeps the input open, so only a failure can end a job that waits for it."""
        self.process.wait(PATIENCE)
        return self.finish()

    def finish(self) -> Outcome:
        stdout, stderr = self.process.communicate(timeout=2 * PATIENCE)
        return Outcome(self.process.returncode, stdout.decode(), stderr.decode())


class Testbed:
    def __init__(self, folder: Path) -> None:
        self.name = f"smpi-test-{os.getpid()}"
        self.folder = folder
        self.containers: dict[str, str] = {}

    def up(self) -> None:
        output_of(*TESTBED, "--slurm", "--up", self.name, folder=self.folder)
        label = f"label=com.docker.compose.project={self.name}"
        columns = '{{.Label "com.docker.compose.service"}} {{.ID}}'
        for row in output_of("docker", "ps", "--filter", label, "--format", columns).splitlines():
            host, container = row.split()
            self.containers[host] = container

    def down(self) -> None:
        output_of(*TESTBED, "--down", self.name, folder=self.folder)

    def administer(self, host: str, script: str) -> str:
        container = self.containers[host]
        return output_of("docker", "exec", container, "sh", "-ec", script)

    def start(self, script: str) -> Job:
        """Runs a shell's command on the head, as a user would."""
        login = ["--interactive", "--user", str(os.getuid()), self.containers["head"]]
        return Job(["docker", "exec", *login, "setsid", "--wait", "sh", "-c", f"exec {script}"])

    def address(self, host: str) -> str:
        return self.administer("head", f"getent ahostsv4 {host}").split()[0]

    def is_running(self, host: str) -> bool:
        state = ["--format", "{{.State.Running}}", self.containers[host]]
        return output_of("docker", "inspect", *state).strip() == "true"

    def leftovers(self) -> list[str]:
        found = []
        for host in filter(self.is_running, self.containers):
            for row in output_of(
                "docker", "exec", self.containers[host], "ps", "-eo", "comm="
            ).split():
                if row not in RESIDENTS:
                    found.append(f"{host}: {row}")
        return found

    @contextmanager
    def dropping(self, rules: dict[str, str]) -> Iterator[None]:
        """Each host drops the arriving packets that its nftables expression matches."""
        for host, match in rules.items():
            chain = f"chain in {{ type filter hook input priority 0; iif != lo {match} drop; }};"
            self.administer(host, f"nft {shlex.quote(f'table inet fault {{ {chain} }}')}")
        try:
            yield
        finally:
            for host in rules:
                self.administer(host, "nft delete table inet fault")

    def partition(self, host: str) -> dict[str, str]:
        """Rules that cut a host off in both directions."""
        others = {other: f"ip saddr {self.address(host)}" for other in self.containers}
        return others | {host: ""}

    @contextmanager
    def restarted_afterwards(self, host: str) -> Iterator[None]:
        try:
            yield
        finally:
            output_of("docker", "start", self.containers[host])
            eventually(lambda: self.start(f"ssh {host} true").finish().status)
