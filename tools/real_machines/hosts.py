"""Real hosts for Open MPI on this machine: network namespaces with slow links to one bridge."""

import os
import subprocess
import sys
import time
from pathlib import Path

ENTER = Path(__file__).with_name("enter-host")
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe"]
INSIDE = "SMPI_ACCURACY_NAMESPACES"


def isolate() -> None:
    """Starts this program again in namespaces of its own, so that all it makes ends with it."""
    if INSIDE not in os.environ:
        unshare = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
        os.execvpe("unshare", [*unshare, sys.executable, *sys.argv], {**os.environ, INSIDE: "1"})
    Path("/run/netns").mkdir(exist_ok=True)
    do("mount -t tmpfs none /run/netns", "ip link set lo up")


def do(*commands: str) -> None:
    for command in commands:
        subprocess.run(command.split(), check=True)


class Hosts:
    def __init__(self, number: int, count: int, delay_ms: float) -> None:
        """`number` tells this network from others. Each host's link has the delay."""
        self.numbers = range(10 * number + 1, 10 * number + 1 + count)
        bridge = f"bridge{number}"
        do(f"ip link add {bridge} up type bridge")
        # Two cores cannot keep up with faster links. The emulator of delays carries no larger frames.
        megabits, mtu = (10, 1500) if delay_ms else (100, 4000)
        shaper = f"root tbf rate {megabits}mbit burst 8200 limit 16m"
        # Ranks that spin must not hold up the emulator.
        self.priority = ["chrt", "--idle", "0"] if delay_ms else []
        for host in self.numbers:
            inside = f"ip netns exec node{host}"
            do(
                f"ip netns add node{host}",
                f"ip link add port{host} mtu {mtu} up type veth peer wire mtu {mtu} netns node{host}",
                f"ip link set port{host} master {bridge}",
                f"tc qdisc add dev port{host} {shaper}",
                f"{inside} tc qdisc add dev wire {shaper}",
                f"{inside} ip address add 10.88.0.{host}/24 dev wire",
                f"{inside} ip link set wire up",
                f"{inside} ip link set lo up",
                f"{inside} sysctl -q net.ipv4.tcp_congestion_control=reno",
                f"{inside} sysctl -q net.ipv4.tcp_slow_start_after_idle=0",
            )
            if delay_ms:
                delay(host, bridge, delay_ms)

    def launcher(self, ranks: int) -> list[str]:
        addresses = [f"10.88.0.{host}" for host in self.numbers[:ranks]]
        settings = {
            "plm_rsh_agent": ENTER,
            "plm_rsh_no_tree_spawn": 1,
            "rtc": "^hwloc",
            "pml": "ob1",
            "btl": "tcp,self",
            "btl_tcp_if_include": "wire",
            "oob_tcp_if_include": "wire",
            "mpi_yield_when_idle": int(ranks > len(os.sched_getaffinity(0))),
        }
        flags = [word for key, value in settings.items() for word in ("--mca", key, str(value))]
        placement = ["--bind-to", "none", "--host", ",".join(addresses), "-n", str(ranks)]
        return [*self.priority, str(ENTER), addresses[0], *MPIRUN, *flags, *placement]


def delay(host: int, bridge: str, milliseconds: float) -> None:
    """Puts VDE's wirefilter between the host's port and the bridge. It needs no netem."""
    near, far, socket = f"near{host}", f"far{host}", Path("/run/netns") / f"vde{host}"
    do(f"ip link add delay{host} up type bridge", f"ip link set port{host} master delay{host}")
    for tap, master in ((near, f"delay{host}"), (far, bridge)):
        do(f"ip tuntap add {tap} mode tap", f"ip link set {tap} master {master} up")

    def start(command: str) -> None:
        # Both end with their input, so they get a pipe that they hold open themselves.
        reading, writing = os.pipe()
        subprocess.Popen(
            command.split(), stdin=reading, stdout=subprocess.DEVNULL, pass_fds=[writing]
        )

    start(f"vde_switch --hub --tap {near} --sock {socket}")
    for _ in range(500):
        if (socket / "ctl").exists():
            break
        time.sleep(0.01)
    start(f"wirefilter -v {socket}:tap://{far} -d {milliseconds}")
