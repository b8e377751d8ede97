"""Calibrate on a machine's point-to-point figures, and compare predictions with its real times.

A MACHINE is one of these, which need root, Open MPI, LAMMPS, iproute2 and VDE's wirefilter:

    shaped    8 network namespaces with links of 100 Mbit/s, over TCP
    delayed   4 of those, with 10 Mbit/s and 4 ms from one to another
    node      2 ranks that share this machine's memory

or a folder of published results: `osu_*.txt` to calibrate on, `library` with the MPI's name, and
`measured.tsv` with the columns ranks, per_host, call, bytes and microseconds.

It takes smpi's commands from PATH. Nothing else may run meanwhile.
"""

import argparse
import csv
import itertools
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from . import hosts, plot

HERE = Path(__file__).resolve().parent
PROBE_SECONDS = {"shaped": 20, "delayed": 30, "node": 3}
# Ranks, and the arguments of workloads.c.
CASES = {
    "shaped": """4 solver 200 28000, 4 solver 10 200000, 4 lammps, 2 overlap 20 200000,
        4 alltoall 10 65536, 8 alltoall 5 65536, 8 alltoall 10 16384, 8 bcast 2 1048576,
        8 bcast 50 4000, 4 allreduce 10 262144, 8 allreduce 200 1024, 4 allgather 10 16384,
        4 allreduce 2000 8""",
    "delayed": """4 solver 30 28000, 4 solver 8 200000, 4 lammps, 2 overlap 10 200000,
        4 alltoall 8 65536, 4 bcast 3 262144, 4 allreduce 5 262144, 4 allreduce 100 8,
        4 allgather 20 16384""",
    "node": """2 solver 2000 28000, 2 solver 1000 200000, 2 lammps, 2 overlap 200 200000,
        2 pingpong 20000 8, 2 pingpong 200 1048576, 2 stream 500 64, 2 stream 100 65536,
        2 alltoall 1000 65536, 2 bcast 200 1048576, 2 allreduce 500 262144, 2 allreduce 20000 8""",
}

# A case's name, and its real and simulated seconds.
Times = Iterator[tuple[str, float, float]]


def output(*command: object) -> str:
    words = list(map(str, command))
    run = subprocess.run(
        words, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False
    )
    if run.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{run.stdout}{run.stderr}")
    return run.stdout


def seconds(*command: object) -> list[float]:
    found = re.findall(r"^(?:seconds|Loop time of) (\S+)", output(*command), re.MULTILINE)
    return list(map(float, found))


def real_launcher(machine: str) -> Callable[[int], list[str]]:
    if machine == "node":
        return lambda ranks: [*hosts.MPIRUN, "-n", str(ranks)]
    number, count, delay_ms = (1, 4, 2) if machine == "delayed" else (0, 8, 0)
    return hosts.Hosts(number, count, delay_ms).launcher


def one_run(machine: str, launcher: Callable[[int], list[str]], scratch: Path) -> Times:
    results, cluster = scratch / f"{machine}.txt", scratch / f"{machine}.toml"
    results.write_text(output(*launcher(2), scratch / "probe", PROBE_SECONDS[machine]))
    output("smpi", "calibrate", "-o", cluster, results)
    for case in CASES[machine].split(","):
        ranks, *arguments = case.split()
        program = [scratch / "workloads", *arguments]
        if arguments == ["lammps"]:
            program = ["lmp", "-in", HERE / "melt.lammps", "-log", "none"]
        [real] = seconds(*launcher(int(ranks)), *program)
        [simulated] = seconds("smpi-launch", "-n", ranks, "--net", cluster, *program)
        yield f"{' '.join(arguments)} on {ranks}", real, simulated


def on_this_machine(machine: str, scratch: Path, count: int) -> Times:
    """Each run calibrates anew, since a virtual machine's speed drifts. A case's median counts."""
    launcher = real_launcher(machine)
    (scratch / "probe.c").write_text(output("smpi", "calibrate", "--probe"))
    for source in (scratch / "probe.c", HERE / "workloads.c"):
        output("mpicc.openmpi", "-O2", source, "-o", scratch / source.stem)
    runs = [list(one_run(machine, launcher, scratch)) for _ in range(count)]
    for case in zip(*runs, strict=True):
        yield sorted(case, key=lambda times: times[2] / times[1])[count // 2]


def published(folder: Path, scratch: Path) -> Times:
    cluster, program = scratch / "published.toml", scratch / "simulated"
    library = (folder / "library").read_text().strip()
    output("smpi", "calibrate", "--library", library, "-o", cluster, *folder.glob("osu_*.txt"))
    output("smpi-cc", "-O2", HERE / "workloads.c", "-o", program)
    table = csv.DictReader((folder / "measured.tsv").read_text().splitlines(), delimiter="\t")
    jobs = itertools.groupby(table, lambda row: (row["ranks"], row["per_host"], row["call"]))
    for (ranks, per_host, call), group in jobs:
        real = {row["bytes"]: float(row["microseconds"]) / 1e6 for row in group}
        flags = ["-n", ranks, "--ranks-per-host", per_host, "--compute", "off", "--net", cluster]
        times = seconds("smpi-launch", *flags, program, "alone", call, *real)
        for size, simulated in zip(real, times, strict=True):
            yield f"{call} {size} on {ranks}", real[size], simulated


def compare(machine: str, scratch: Path, runs: int) -> dict[str, float]:
    print(f"{machine}: real and simulated seconds", flush=True)
    errors = {}
    times = (
        on_this_machine(machine, scratch, runs)
        if machine in CASES
        else published(Path(machine), scratch)
    )
    for case, real, simulated in times:
        errors[case] = simulated / real - 1
        print(f"  {case:32}{real:11.4g}{simulated:11.4g}{errors[case]:+7.0%}", flush=True)
    print(f"  median error {statistics.median(map(abs, errors.values())):.0%}")
    return errors


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("machines", nargs="*", metavar="MACHINE", default=list(CASES))
    parser.add_argument("--plot", type=Path, metavar="FILE.svg")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="for the programs and cluster files"
    )
    parser.add_argument("--runs", type=int, default=3, help="on this machine")
    parser.add_argument("--median", type=float, help="fail if a machine's median error is larger")
    arguments = parser.parse_args()
    if CASES.keys() & set(arguments.machines):
        hosts.isolate()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (arguments.keep or Path(temporary)).resolve()
        scratch.mkdir(exist_ok=True)
        errors = {
            Path(it).name: compare(it, scratch, arguments.runs)
            for it in dict.fromkeys(arguments.machines)
        }
    if arguments.plot:
        arguments.plot.write_text(plot.draw(errors))
    worst = max(statistics.median(map(abs, cases.values())) for cases in errors.values())
    return int(arguments.median is not None and worst > arguments.median)
