"""Compare our simulated times with SimGrid 3.32's.

    agree table            the cases of platforms/expected.tsv, against the recorded times
    agree record           rewrite those times from SimGrid
    agree random [SEED...] random programs on random platforms, run by both

It takes smpi-cc, smpi-launch, smpicc and smpirun from PATH.
"""

import argparse
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .platforms import random_case

ROOT = Path(__file__).resolve().parents[2]
TABLE = ROOT / "platforms/expected.tsv"
SETTINGS = ["--cfg=smpi/simulate-computation:no", "--cfg=smpi/wtime:0"]
# SimGrid takes events within a nanosecond of each other to be simultaneous.
SLACK_SECONDS = 2e-9
# For seeds 30 and 67, rounding on a FATPIPE link decides SimGrid's own times: changing a figure
# of the platform by less than a part in 10,000 makes them jump to ours.
SEEDS = [seed for seed in range(100) if seed not in (30, 67)]

Times = dict[str, float]


class RunError(Exception):
    pass


@dataclass(frozen=True)
class Side:
    compiler: str
    launcher: tuple[str, ...]

    def times(self, scratch: Path, flags: list[str], source: Path, arguments: list[str]) -> Times:
        """Runs a program that prints lines of a key and a time."""
        program = scratch / f"{self.compiler}-{source.stem}"
        if not program.exists():
            subprocess.run([self.compiler, "-O2", source, "-o", program, "-lm"], check=True)
        command = [*self.launcher, *SETTINGS, *flags, str(program), *arguments]
        run = subprocess.run(
            command, capture_output=True, text=True, timeout=120, cwd=scratch, check=False
        )
        if run.returncode or not run.stdout:
            raise RunError(f"{' '.join(command)} failed:\n{run.stderr[-1500:]}")
        return {key: float(value) for key, value in map(str.split, run.stdout.splitlines())}


OURS = Side("smpi-cc", ("smpi-launch",))
# Its default, incremental sharing is slightly inexact.
SIMGRID = Side("smpicc", ("smpirun", "--cfg=network/optim:Full"))


def agrees(case: str, got: Times, expected: Times, tolerance: float) -> bool:
    for key, want in sorted(expected.items(), key=lambda item: item[1]):
        if key not in got or abs(got[key] - want) > tolerance * want + SLACK_SECONDS:
            print(f"{case}: {key} is {got.get(key)}, expected {want}", flush=True)
            return False
    return True


def run_row(side: Side, row: list[str], scratch: Path) -> Times:
    """A row is a platform, a number of ranks, an example with its arguments, and its times."""
    platform, ranks, command = row[:3]
    name, *arguments = command.split()
    flags = ["-np", ranks, "-platform", str(TABLE.parent / platform)]
    return side.times(scratch, flags, ROOT / f"examples/{name}.c", arguments)


def check_row(row: list[str], scratch: Path, tolerance: float) -> bool:
    expected = {key: float(value) for key, value in (pair.split("=") for pair in row[3].split())}
    return agrees(" ".join(row[:3]), run_row(OURS, row, scratch), expected, tolerance)


def record_row(row: list[str], scratch: Path) -> str:
    times = run_row(SIMGRID, row, scratch)
    pairs = (f"{key}={times[key]:.9e}" for key in sorted(times, key=lambda key: (len(key), key)))
    return "\t".join([*row[:3], " ".join(pairs)]) + "\n"


def check_seed(seed: int, scratch: Path, tolerance: float) -> bool:
    folder = scratch / str(seed)
    folder.mkdir(exist_ok=True)
    flags = random_case(seed, folder)
    job = (scratch, flags, Path(__file__).with_name("traffic.c"), [str(seed)])
    return agrees(f"seed {seed}", OURS.times(*job), SIMGRID.times(*job), tolerance)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("mode", choices=["table", "record", "random"])
    parser.add_argument("seeds", nargs="*", type=int, default=SEEDS, help="default: 98 fixed ones")
    parser.add_argument("--tolerance", type=float, default=0.001)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the platforms")
    arguments = parser.parse_intermixed_args()
    rows = [line.split("\t") for line in TABLE.read_text().splitlines()]
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (arguments.keep or Path(temporary)).resolve()
        scratch.mkdir(exist_ok=True)
        try:
            if arguments.mode == "record":
                TABLE.write_text("".join([record_row(row, scratch) for row in rows]))
                return 0
            if arguments.mode == "table":
                results = [check_row(row, scratch, arguments.tolerance) for row in rows]
            else:
                results = [check_seed(s, scratch, arguments.tolerance) for s in arguments.seeds]
        except RunError as error:
            print(error)
            return 1
    print(f"{sum(results)} passed, {len(results) - sum(results)} failed")
    return int(not all(results))
