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
RESIDENTS = {"tini", "sshd", "munged", "slurmctld", "slurmscriptd", "slurmd"}
USER = os.getuid()
PATIENCE = 60
HEAL = "nft delete table ip cut"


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

    def start(self, script: str, host: str = "head", user: int = USER) -> Job:
        """Runs a shell's command in a session of its own, as after a login."""
        login = ["--interactive", "--user", str(user), self.containers[host]]
        return Job(["docker", "exec", *login, "setsid", "--wait", "sh", "-c", f"exec {script}"])

    def address(self, host: str) -> str:
        return self.administer("head", f"getent ahostsv4 {host}").split()[0]

    def leftovers(self) -> list[str]:
        """The processes of running containers that an idle one does not have."""
        running = output_of("docker", "ps", "--quiet").split()
        return [
            f"{host}: {row.split()[-1]}"
            for host, container in self.containers.items()
            if container in running
            for row in output_of("docker", "top", container, "-o", "pid,comm").splitlines()[1:]
            if row.split()[-1] not in RESIDENTS
        ]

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

    @contextmanager
    def partitioning(self, host: str) -> Iterator[str]:
        """Yields a command with which the host cuts itself off, until it runs `HEAL`.

        It marks what it sends for the others to drop, so the cut is whole in a single step.
        """
        others = {other: "ip dscp 1" for other in self.containers if other != host}
        deaf = "chain in { type filter hook input priority 0; iif != lo drop; };"
        marking = "chain out { type filter hook output priority 0; ip dscp set 1; };"
        with self.dropping(others):
            try:
                yield f"nft 'table ip cut {{ {deaf} {marking} }}'"
            finally:
                self.administer(host, f"nft add table ip cut; {HEAL}")

    @contextmanager
    def restarted_afterwards(self, host: str) -> Iterator[None]:
        try:
            yield
        finally:
            output_of("docker", "start", self.containers[host])
            eventually(lambda: self.start(f"ssh {host} true").finish().status)
            eventually(lambda: self.administer("head", "sinfo -h -t idle -o %D").strip() != "4")
            # Slurm may still hold the node for idle from before, while its daemon is starting.
            eventually(lambda: self.start(f"srun --nodelist {host} true").finish().status)
