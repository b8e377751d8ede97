"""Jobs across containers, with a real sshd and a real Slurm."""

import atexit
import shlex
import sys
import tempfile
import time
import unittest
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import HEAL, NODES, REPOSITORY, TESTBED, Job, Outcome, Testbed, eventually, output_of

SSH = f"smpi-launch --machines {','.join(node + ':4' for node in NODES)}"
SLURM = "salloc --quiet --nodes 4 --ntasks-per-node 4 smpi-launch"
WORKLOADS = ["-n 16 --compute off ./farm 200 100", "-n 16 --compute off ./halo 40 100"]
SOURCES = [
    "examples/farm.c",
    "examples/halo.c",
    "examples/pingpong.c",
    "tests/failures/misbehave.c",
]

scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
testbed = Testbed(folder)


def setUpModule() -> None:
    for source in SOURCES:
        flags = ["-O2", f"-I{REPOSITORY}/tests/support", "-lm", "-o", Path(source).stem]
        output_of("smpi-cc", str(REPOSITORY / source), *flags, folder=folder)
    atexit.register(testbed.down)
    testbed.up()


def on_one_machine(workload: str) -> str:
    return output_of("smpi-launch", *workload.split(), folder=folder)


def waiting_job(launcher: str) -> Job:
    """Sixteen ranks under scripts with children, which finish once they are given a letter."""
    job = testbed.start(f"{launcher} sh -c 'sleep 1000 & ./misbehave await-input; true'")
    job.read_lines(16)
    return job


def processes_of_the_job() -> list[str]:
    """Without those of a login, which stay until they hear from the head again."""
    return [it for it in testbed.leftovers() if it.endswith(("smpi-launch", "misbehave", "sleep"))]


class Case(unittest.TestCase):
    maxDiff = None

    def tearDown(self) -> None:
        eventually(testbed.leftovers)

    def succeeds(self, job: Job) -> str:
        outcome = job.finish()
        self.assertEqual((outcome.status, outcome.stderr), (0, ""))
        return outcome.stdout

    def succeeds_without_mpi(self, job: Job) -> str:
        outcome = job.finish()
        self.assertEqual(outcome.status, 0, outcome.stderr)
        self.assertRegex(outcome.stderr, r"\Asmpi-launch: warning: no rank called MPI_Init.*\n\Z")
        return outcome.stdout

    def gives_the_results_of_one_machine(self, launcher: str) -> None:
        for workload in WORKLOADS:
            spread = self.succeeds(testbed.start(f"{launcher} {workload}"))
            self.assertEqual(spread, on_one_machine(workload))


class Results(Case):
    def test_through_ssh(self) -> None:
        self.gives_the_results_of_one_machine(SSH)

    def test_through_slurm(self) -> None:
        self.gives_the_results_of_one_machine(SLURM)

    def test_ranks_run_where_they_are_placed(self) -> None:
        expected = {f"[{rank}] {NODES[rank // 4]}" for rank in range(16)}
        for launcher in SSH, SLURM:
            output = self.succeeds_without_mpi(testbed.start(f"{launcher} --tag-output hostname"))
            self.assertEqual(set(output.splitlines()), expected)

    def test_a_heterogeneous_allocation_uses_every_component(self) -> None:
        components = "--nodes 1 --ntasks 1 : --nodes 2 --ntasks-per-node 2"
        job = testbed.start(f"salloc --quiet {components} smpi-launch hostname")
        hosts = Counter(self.succeeds_without_mpi(job).split())
        self.assertEqual(sorted(hosts.values()), [1, 2, 2])
        self.assertLess(set(hosts), set(NODES))

    def test_options_for_the_tasks_of_a_job_do_not_apply_to_its_agents(self) -> None:
        options = "SRUN_CPUS_PER_TASK=2 SLURM_NTASKS_PER_GPU=2 SLURM_EXACT=1 SLURM_DEBUG=1"
        launcher = SLURM.replace("smpi-launch", f"env {options} smpi-launch")
        job = testbed.start(f"{launcher} printenv SRUN_CPUS_PER_TASK")
        self.assertEqual(self.succeeds_without_mpi(job), "2\n" * 16)

    def test_many_logins_to_one_sshd_stay_below_its_limit(self) -> None:
        machines = ",".join(f"alias{index}" for index in range(40))
        rsh = "ssh -o HostName=node1"
        job = testbed.start(f"smpi-launch --rsh '{rsh}' --machines {machines} hostname")
        self.assertEqual(self.succeeds_without_mpi(job), "node1\n" * 40)

    def test_arguments_variables_directory_and_input_arrive_unchanged(self) -> None:
        odd = "a b'\"$HOME`x`;*\\\né"
        (folder / odd).mkdir()
        show = shlex.join(
            ["-wdir", odd, "sh", "-c", 'printf "%s|%s|%s|" "$0" "$ODD" "$PWD"; cat', odd]
        )
        for launcher in SSH, SLURM:
            job = testbed.start(f"env ODD={shlex.quote(odd)} {launcher} -n 1 {show}")
            job.write("\r\n~.\x03\x04")
            self.assertEqual(
                self.succeeds_without_mpi(job), f"{odd}|{odd}|{folder / odd}|\r\n~.\x03\x04"
            )

    def test_with_packet_loss(self) -> None:
        with testbed.dropping(dict.fromkeys(testbed.containers, "numgen random mod 100 < 2")):
            self.gives_the_results_of_one_machine(SSH)
            self.gives_the_results_of_one_machine(SLURM)

    def test_across_a_short_partition(self) -> None:
        for launcher, workload in [(SSH, WORKLOADS[0]), (SLURM, WORKLOADS[1])]:
            # The ranks start inside the partition, and cannot finish before it has healed.
            gate = 'sh -c \'echo ready; until [ -e go ]; do sleep 0.1; done; exec "$0" "$@"\' ./'
            (folder / "go").unlink(missing_ok=True)
            job = testbed.start(f"{launcher} {workload.replace('./', gate)}")
            job.read_lines(16)
            with testbed.partitioning("node3") as cut:
                testbed.administer("node3", f"{cut}; touch go; sleep 3; {HEAL}")
            self.assertEqual(self.succeeds(job), on_one_machine(workload))

    def test_a_short_partition_among_connected_ranks(self) -> None:
        job = waiting_job(SSH)
        with testbed.partitioning("node3") as cut:
            outage = testbed.start(
                f"sh -c {shlex.quote(f'{cut}; echo; sleep 3; {HEAL}')}", "node3", 0
            )
            outage.read_lines(1)
            job.write("x")
            self.succeeds(outage)
        self.assertEqual(self.succeeds(job), "x\n" * 16)

    def test_a_stopped_rank_keeps_its_connections(self) -> None:
        job = waiting_job(SSH)
        ranks = " ".join(testbed.administer("node2", "ps -C misbehave -o pid=").split())
        testbed.administer("node2", f"kill -STOP {ranks}")
        job.write("x")
        testbed.administer("node2", f"sleep 9; kill -CONT {ranks}")
        self.assertEqual(self.succeeds(job), "x\n" * 16)

    def test_the_one_command(self) -> None:
        spread = output_of(*TESTBED, "--nodes", "2", *WORKLOADS[0].split(), folder=folder)
        self.assertEqual(spread, on_one_machine(WORKLOADS[0]))
        mounting = output_of("docker", "ps", "--all", "--quiet", "--filter", f"volume={folder}")
        self.assertEqual(set(mounting.split()), set(testbed.containers.values()))


class WallClock(Case):
    PINGPONG = "-n 2 --clock wall --latency 1s ./pingpong 1 8"

    def is_accurate(self, run: Callable[[], str]) -> None:
        """A busy machine can only add delay, so the best of a few runs counts."""
        errors = []
        for _ in range(5):
            start = time.monotonic()
            errors.append(abs(float(run().split()[-1]) - 1))
            self.assertGreater(time.monotonic() - start, 2)
            if errors[-1] <= 0.05 + 100e-6:
                print(f"[off by {errors[-1] * 1e6:.0f} us] ", end="", file=sys.stderr)
                return
        self.fail(f"the one-way time was off by {errors} s")

    def test_across_containers(self) -> None:
        command = f"smpi-launch --machines node1,node2 {self.PINGPONG}"
        self.is_accurate(lambda: testbed.start(command).finish().stdout)

    def test_between_clocks_that_disagree(self) -> None:
        """Containers share one clock, so here each machine is a time namespace, on loopback."""
        rsh = """sh -c 'exec unshare --time --fork --monotonic "$0" --boottime "$0" "$@"'"""
        command = ["smpi-launch", "--rsh", rsh, "--machines", "1000,90000", *self.PINGPONG.split()]
        self.is_accurate(lambda: output_of(*command, folder=folder))


class Addresses(Case):
    def test_a_firewall_that_opens_only_the_given_ports(self) -> None:
        with testbed.dropping(dict.fromkeys(testbed.containers, "udp dport != 50000-50008")):
            self.gives_the_results_of_one_machine(f"{SSH} --ports 50000-50008")

    def test_the_launcher_among_the_machines_and_named_as_loopback(self) -> None:
        hosts = testbed.administer("head", "cat /etc/hosts")
        self.addCleanup(testbed.administer, "head", f"printf %s {shlex.quote(hosts)} >/etc/hosts")
        testbed.administer("head", "echo 127.0.1.1 localhost head >/etc/hosts")
        self.gives_the_results_of_one_machine("smpi-launch --machines head,node1")

    def test_a_second_network_with_ipv6(self) -> None:
        network, subnet = f"{testbed.name}-second", "fd73:6d70:6900::/64"
        output_of(
            "docker", "network", "create", "--internal", "--ipv6", "--subnet", subnet, network
        )
        self.addCleanup(output_of, "docker", "network", "rm", network)
        for container in testbed.containers.values():
            output_of("docker", "network", "connect", network, container)
            self.addCleanup(output_of, "docker", "network", "disconnect", network, container)
        self.gives_the_results_of_one_machine(f"{SSH} --interface {subnet}")
        with testbed.dropping({"node2": "meta nfproto ipv4 meta l4proto udp"}):
            self.gives_the_results_of_one_machine(SSH)


class Security(Case):
    def test_no_port_is_published_and_no_key_is_in_the_image(self) -> None:
        for container in testbed.containers.values():
            self.assertEqual(output_of("docker", "port", container), "")
        search = [
            "/etc",
            "/root",
            "-name",
            "*_key",
            "-o",
            "-name",
            "munge.key",
            "-o",
            "-name",
            "id_*",
        ]
        find = ["docker", "run", "--rm", "--network", "none", "--entrypoint", "find", testbed.name]
        self.assertEqual(output_of(*find, *search), "")

    def test_the_secret_is_in_no_command_line_or_file(self) -> None:
        for launcher in SSH, SLURM:
            job = waiting_job(launcher)
            rank = testbed.administer("node1", "ps -C misbehave -o pid=").split()[0]
            variables = testbed.administer("node1", f"cat /proc/{rank}/environ")
            secret = variables.split("SMPI_TICKET=")[1][100:140]
            for host in testbed.containers:
                self.assertNotIn(secret, testbed.administer(host, "ps -eww -o args"))
                search = f"grep -rlsF -e {secret} /tmp /run /var/spool /root /home . || true"
                self.assertEqual(testbed.administer(host, search), "")
            job.write("x")
            self.succeeds(job)


class Failures(Case):
    @contextmanager
    def timed(self) -> Iterator[None]:
        """Prints how long it took for the job to end everywhere, which depends on the load."""
        start = time.monotonic()
        yield
        ended = time.monotonic() - start
        eventually(testbed.leftovers)
        print(
            f"[ended in {ended:.1f} s, gone in {time.monotonic() - start:.1f} s] ",
            end="",
            file=sys.stderr,
        )

    def check(self, outcome: Outcome, status: int, *phrases: str) -> None:
        self.assertEqual(outcome.status, status, outcome)
        for phrase in phrases:
            self.assertIn(phrase, outcome.stderr)

    def cannot_start(self, command: str, status: int, *phrases: str) -> None:
        with self.timed():
            self.check(testbed.start(command).wait(), status, *phrases)

    def signal(self, host: str, signal: str, program: str, group: bool = False) -> None:
        process = testbed.administer(host, f"ps -C {program} -o pid=").split()[0]
        testbed.administer(host, f"kill -{signal} {'-' * group}{process}")

    def test_a_machine_that_is_down(self) -> None:
        address = testbed.address("node4")
        with testbed.restarted_afterwards("node4"):
            output_of("docker", "stop", testbed.containers["node4"])
            command = f"smpi-launch --machines node1,{address} sleep 1000"
            self.cannot_start(command, 1, f"machine {address}: ")
            self.cannot_start(f"{SLURM} sleep 1000", 1, "machine node4: ")

    def test_a_machine_that_never_answers(self) -> None:
        with testbed.dropping({"node2": ""}):
            self.cannot_start(f"{SSH} sleep 1000", 1, "machine node2: no answer within 8 s")

    def test_a_refused_login(self) -> None:
        command = "smpi-launch --machines node1,nobody@node2 sleep 1000"
        self.cannot_start(command, 1, "machine nobody@node2: cannot start", "Permission denied")

    def test_a_missing_program(self) -> None:
        testbed.administer("node1", "cp /bin/sleep /opt/nap")
        command = "smpi-launch --machines node1,node2 /opt/nap 1000"
        self.cannot_start(command, 127, "on machine node2 cannot start: /opt/nap: No such file")

    def test_a_missing_or_different_version_of_ours(self) -> None:
        ours = "/usr/local/bin/smpi-launch"
        testbed.administer("node2", f"mv {ours} /opt")
        self.addCleanup(testbed.administer, "node2", f"mv /opt/smpi-launch {ours}")
        for launcher in SSH, SLURM:
            self.cannot_start(
                f"{launcher} sleep 1000", 1, "machine node2: cannot start", "No such file"
            )
        disguise = "#!/bin/sh\necho smpi agent, version 0.0.1\nexec cat\n"
        testbed.administer("node2", f"printf '{disguise}' >{ours}; chmod +x {ours}")
        for launcher in SSH, SLURM:
            self.cannot_start(
                f"{launcher} sleep 1000", 1, "machine node2: it has smpi version 0.0.1"
            )

    def test_blocked_udp(self) -> None:
        with testbed.dropping({"node3": "meta l4proto udp"}):
            self.cannot_start(f"{SSH} ./farm 10 10", 1, "machine node3: ", "is UDP blocked?")

    def test_udp_blocked_between_two_nodes(self) -> None:
        with testbed.dropping({"node3": f"ip saddr {testbed.address('node2')} meta l4proto udp"}):
            phrases = ["machine node3: cannot reach machine node2", "is UDP blocked?"]
            self.cannot_start(f"{SSH} ./halo 10 10", 1, *phrases)

    def test_a_lasting_partition(self) -> None:
        for launcher in SSH, SLURM:
            job = waiting_job(launcher)
            with testbed.partitioning("node3") as cut:
                testbed.administer("node3", cut)
                start = time.monotonic()
                self.check(job.wait(), 1, "machine node3: lost contact", "partitioned")
                eventually(processes_of_the_job)
                print(f"[gone in {time.monotonic() - start:.1f} s] ", end="", file=sys.stderr)

    def test_a_lasting_partition_between_two_nodes(self) -> None:
        job = waiting_job(SSH)
        with testbed.dropping({"node1": f"ip saddr {testbed.address('node4')}"}), self.timed():
            self.check(job.wait(), 1, "machine node4: cannot reach machine node1", "partitioned")

    def test_a_killed_agent(self) -> None:
        for launcher in SSH, SLURM:
            job = waiting_job(launcher)
            with self.timed():
                self.signal("node2", "KILL", "smpi-launch")
                self.check(job.wait(), 1, "machine node2: lost the agent")

    def test_a_killed_container(self) -> None:
        job = waiting_job(SSH)
        with testbed.restarted_afterwards("node2"), self.timed():
            output_of("docker", "kill", testbed.containers["node2"])
            self.check(job.wait(), 1, "machine node2: lost ")

    def test_ctrl_c(self) -> None:
        for launcher in SSH, SLURM:
            job = waiting_job(launcher)
            with self.timed():
                # A terminal signals the whole foreground group, ssh included.
                self.signal("head", "INT", "smpi-launch", group=launcher == SSH)
                self.check(job.wait(), 130, "interrupted by SIGINT")

    def test_a_killed_launcher(self) -> None:
        # A shell reports the signal, which salloc does not.
        shell = """sh -c 'smpi-launch "$@"; exit $?' sh"""
        for launcher in (launcher.replace("smpi-launch", shell) for launcher in (SSH, SLURM)):
            job = waiting_job(launcher)
            with self.timed():
                self.signal("head", "KILL", "smpi-launch")
                self.check(job.wait(), 137)
