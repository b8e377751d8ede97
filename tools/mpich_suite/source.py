"""Fetches the suite from Debian's `mpich` source package, leaving apt's own state alone."""

import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

Command = Sequence[str | Path]

DTP_TYPES = "MPI_INT,MPI_INT:4+MPI_DOUBLE:8"


class CommandError(Exception):
    """A step of setting up or building failed."""


def must(command: Command, cwd: Path | None = None) -> str:
    """Runs a command and returns its output."""
    try:
        done = subprocess.run(
            command, cwd=cwd, text=True, errors="replace", capture_output=True, check=False
        )
    except OSError as error:
        raise CommandError(str(error)) from error
    if done.returncode:
        raise CommandError(f"{done.stdout}{done.stderr}{shlex.join(map(str, command))} failed")
    return done.stdout


def deb_src_line() -> str:
    """The machine's own entry for Debian's main archive, as a deb-src line."""
    query = "apt-get indextargets --no-release-info --format"
    targets = must([*query.split(), "$(REPO_URI) $(RELEASE) $(COMPONENT)", "Identifier: Packages"])
    os_release = Path("/etc/os-release").read_text()
    releases = ["stable", *re.findall(r'^VERSION_CODENAME="?(\w+)', os_release, re.MULTILINE)]
    rows = [
        row
        for row in map(str.split, targets.splitlines())
        if len(row) == 3 and row[1] in releases and row[2] == "main"
    ]
    if not rows:
        raise CommandError("apt has no entry for this Debian release's main archive")
    rows.sort(key=lambda row: not row[0].rstrip("/").endswith("/debian"))
    keyring = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
    signed = f"[signed-by={keyring}] " if keyring.exists() else ""
    return f"deb-src {signed}{' '.join(rows[0])}\n"


def download(package: str, folder: Path) -> Path:
    """Returns the upstream tarball of a source package."""
    for name in ("lists/partial", "cache", "parts"):
        (folder / name).mkdir(parents=True)
    (folder / "sources.list").write_text(deb_src_line())
    # The system's update hooks would refresh system caches.
    hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
    (folder / "apt.conf").write_text("".join(f"#clear APT::Update::{hook};\n" for hook in hooks))
    apt = [
        *("apt-get", "-q", "-c", f"{folder}/apt.conf"),
        *("-o", f"Dir::Etc::sourcelist={folder}/sources.list"),
        *("-o", f"Dir::Etc::sourceparts={folder}/parts"),
        *("-o", f"Dir::State::lists={folder}/lists"),
        *("-o", f"Dir::Cache={folder}/cache"),
    ]
    must([*apt, "update"])
    must([*apt, "source", "--download-only", package], cwd=folder)
    return next(folder.glob(f"{package}_*.orig.tar.*z"))


def get_source(cache: Path) -> Path:
    """Returns the suite's folder, which is downloaded on first use."""
    source = cache / "src"
    if source.is_dir():
        return source
    print("downloading Debian's mpich source package", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=cache) as name:
        tarball = download("mpich", Path(name))
        tree = Path(name, "tree")
        tree.mkdir()
        options = "--no-same-owner --strip-components=3 --wildcards --no-wildcards-match-slash"
        must(["tar", "xf", tarball, "-C", tree, *options.split(), "*/test/mpi"])
        must(["bash", "maint/gentests_dtp.sh", f"--with-dtpools-datatypes={DTP_TYPES}"], cwd=tree)
        tree.rename(source)
    return source
