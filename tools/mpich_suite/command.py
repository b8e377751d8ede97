"""Build and run the C and Fortran tests of MPICH's test suite against any MPI.

    mpich-suite --cc smpi-cc --launcher smpi-launch attr comm group
    mpich-suite --cc smpi-cc --fc smpi-fc --launcher smpi-launch f77 f90/coll
    mpich-suite --cc mpicc.mpich --launcher 'smpi-launch --lockstep -n {np}' errors/coll

The source is Debian's `mpich` source package, downloaded with apt through a
private sources list derived from this machine's own apt configuration.

A test is one line of a testlist. It passes when it exits 0 and prints
"No Errors" and nothing else (or meets the line's own resultTest= rule). A test
that does not build fails. Exit status: 0 if all passed, save those that
--known lists; 1 if any other failed or none ran; 2 if the suite could not be
set up.
"""

import argparse
import fcntl
import hashlib
import os
import re
import shlex
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .build import Builder, language_of, locate, makefile_variables
from .run import adopt_orphans, run
from .source import CommandError, get_source
from .testlist import Test, read_tests

# name -> (directory, prefix of the tests' names)
ALIASES = {"session": ("init", "session")}
DIRECTORIES = """attr comm group info errhan init session topo pt2pt coll datatype rma io spawn
    part mpi_t threads errors f77 f90 f08, or a subdirectory such as errors/coll"""


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "mpich-suite")
    add = parser.add_argument
    add("dirs", nargs="+", help=DIRECTORIES)
    add("--cc", default="mpicc", help="MPI C compiler command")
    add("--cflags", default="", help="extra C compiler flags")
    add("--fc", default="mpifort", help="MPI Fortran compiler command, for f77, f90 and f08")
    add("--fflags", default="", help="extra Fortran compiler flags")
    add("--launcher", default="mpiexec", help="launcher; '-n N' is added unless it has {np}")
    add("--cache", type=Path, default=cache, help="folder for source, objects and logs")
    add("--timeout", type=float, default=60, help="seconds per test, more if it is marked slow")
    add("--jobs", type=int, default=os.cpu_count(), help="parallel compiles")
    add("--only", default="", metavar="REGEX", help="keep only the tests whose name matches")
    add("--skip", metavar="REGEX", help="skip the tests whose name matches")
    add("--known", type=Path, metavar="FILE", help="runs that may fail, as lines of 'NAME # cause'")
    add("--max-np", type=int, default=64, help="skip tests with more ranks")
    add("--max-mem", type=float, default=4, help="skip tests that declare more GB")
    add("--dtp", action="store_true", help="add the generated datatype-pool tests (slow)")
    add("--nonstandard", action="store_true", help="add the tests that MPICH marks strict=false")
    add("--rebuild", action="store_true", help="drop this compiler's cached objects")
    add("--build-only", action="store_true", help="a test passes if it builds")
    add("--list", action="store_true", help="print the test names and stop")
    add("-v", "--verbose", action="store_true", help="show the output of failed tests")
    return parser.parse_args()


def select(source: Path, options: argparse.Namespace) -> list[Test]:
    tests: dict[str, Test] = {}
    for name in options.dirs:
        directory, prefix = ALIASES.get(name, (name.strip("/"), ""))
        for test in read_tests(source, directory, dtp=options.dtp):
            if test.program.startswith(prefix) and re.search(options.only, test.name):
                tests.setdefault(test.name, test)
    return list(tests.values())


def skip_reason(test: Test, options: argparse.Namespace) -> str | None:
    nonstandard = test.keys.get("strict", "").lower() == "false"
    reasons = {
        "--skip": options.skip and re.search(options.skip, test.name),
        "expected to fail in MPICH itself": "xfail" in test.keys,
        "relies on more than the MPI standard": nonstandard and not options.nonstandard,
        "needs MPICH launcher options": "mpiexecarg" in test.keys,
        "over --max-np": test.ranks > options.max_np,
        "over --max-mem": float(test.keys.get("mem", 0)) > options.max_mem,
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def build_all(builder: Builder, tests: list[Test], jobs: int) -> dict[tuple[str, str], str | None]:
    """Returns the compiler's complaint, if any, by (directory, program)."""
    programs = {(test.directory, test.program) for test in tests}
    # Programs that tests spawn are in no testlist.
    for directory in {test.directory for test in tests if "spawn" in test.directory}:
        listed = {test.program for test in read_tests(builder.source, directory, dtp=False)}
        made = makefile_variables(builder.source / directory)["noinst_PROGRAMS"]
        programs |= {(directory, program) for program in made if program not in listed}
    ordered = sorted(programs)
    with ThreadPoolExecutor(jobs) as pool:
        return dict(zip(ordered, pool.map(lambda it: builder.build(*it), ordered), strict=True))


def passes(test: Test, out: Path, complaint: str | None, options: argparse.Namespace) -> bool:
    """Runs a test and prints its line."""
    digest = hashlib.sha256(test.name.encode()).hexdigest()[:6]
    log = out / test.directory / f"{test.program}.{digest}.log"
    start = time.monotonic()
    why: str | None = None
    if complaint:
        log.write_text(complaint)
        why = "does not build"
    elif not options.build_only:
        why = run(test, log, options.launcher, options.timeout)
    if not why:
        print(f"PASS {test.name} ({time.monotonic() - start:.1f}s)", flush=True)
        return True
    print(f"FAIL {test.name} ({why}; log: {log})", flush=True)
    if options.verbose:
        for line in log.read_text(errors="replace").splitlines()[:20]:
            print(f"    {line}")
    return False


def read_known(path: Path | None) -> set[str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines() if path else []
    except OSError as error:
        raise CommandError(str(error)) from error
    return {" ".join(line.partition("#")[0].split()) for line in lines}


def run_suite(options: argparse.Namespace) -> int:
    known = read_known(options.known)
    if not (options.list or options.build_only):
        locate(shlex.split(options.launcher)[0])
    cache = options.cache.absolute()
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        source = get_source(cache)
        tests = [(test, skip_reason(test, options)) for test in select(source, options)]
        if options.list:
            for test, why in tests:
                print(f"{test.name}  # skipped: {why}" if why else test.name)
            return 0
        wanted = [test for test, why in tests if not why]
        fortran = any(language_of(test.directory) != "c" for test in wanted)
        builder = Builder(source, cache, options, fortran=fortran)
        complaints = build_all(builder, wanted, options.jobs)
    failed = []
    for test, why in tests:
        if why:
            print(f"SKIP {test.name} ({why})")
        elif not passes(test, builder.out, complaints[test.directory, test.program], options):
            failed.append(test.name)
    if len(wanted) < len(tests):
        print(f"({len(tests) - len(wanted)} skipped)")
    print(f"{len(wanted) - len(failed)} passed, {len(failed)} failed")
    unexpected = [name for name in failed if name not in known]
    if options.known:
        for name in unexpected:
            print(f"not in {options.known}: {name}")
    return 0 if wanted and not unexpected else 1


def main() -> int:
    options = parse_options()
    adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        return run_suite(options)
    except CommandError as error:
        print(f"mpich-suite: {error}", file=sys.stderr)
        return 2
