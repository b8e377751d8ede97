"""Reads the suite's lists of tests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .source import CommandError

# What the suite's configure would put in the lists. Any other placeholder switches its line off.
PLACEHOLDERS = {
    "rmadir": "rma",
    "spawndir": "spawn",
    "iodir": "io",
    "partdir": "part",
    "comm_overlap": "",
    "namepub_tests": "",
    "ALLOCMEMF": "allocmemf 1",
    "ALLOCMEMFC": "allocmemf90 1",
    "F77SPAWNARGTEST": "",
    "F03SPAWNARGTEST": "",
}


@dataclass
class Test:
    """One line of a list."""

    directory: str
    program: str
    ranks: int
    arguments: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        settings = [f"{key}={value}" for key, value in self.environment.items()]
        path = f"{self.directory}/{self.program}"
        return " ".join([path, f"np={self.ranks}", *self.arguments, *settings])


def parse_test(directory: str, words: list[str]) -> Test:
    test = Test(directory, words[0], int(words[1]) if len(words) > 1 else 2)
    for word in words[2:]:
        key, _, value = word.partition("=")
        if key == "arg":
            test.arguments.append(value)
        elif key == "env":
            variable, _, setting = value.partition("=")
            test.environment[variable] = setting
        else:
            test.keys[key] = value
    return test


def read_tests(source: Path, directory: str, *, dtp: bool) -> Iterator[Test]:
    """The tests of a directory and of those that it lists."""
    names = ["testlist", "testlist.in"] + ["testlist.dtp"] * dtp
    lists = [path for name in names if (path := source / directory / name).is_file()]
    if not lists:
        raise CommandError(f"no testlist in {directory!r}")
    text = "\n".join(path.read_text() for path in lists)
    for line in re.sub(r"@(\w+)@", lambda it: PLACEHOLDERS.get(it[1], "#"), text).splitlines():
        words = line.split("#")[0].split()
        if words and (source / directory / words[0]).is_dir():
            yield from read_tests(source, f"{directory}/{words[0]}", dtp=dtp)
        elif words:
            yield parse_test(directory, words)
