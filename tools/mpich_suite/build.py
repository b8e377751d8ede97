"""Compiles the suite's programs without running its configure."""

import hashlib
import re
import shlex
import shutil
import tempfile
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .source import CommandError, must

# What the suite's configure would find on 64-bit Linux.
FEATURES = """STDC_HEADERS HAVE_STDIO_H HAVE_STDLIB_H HAVE_STDARG_H HAVE_STDINT_H
    HAVE_INTTYPES_H HAVE_LIMITS_H HAVE_STRING_H HAVE_STRINGS_H HAVE_MEMORY_H
    HAVE_UNISTD_H HAVE_DLFCN_H HAVE_PTHREAD_H HAVE_SYS_RESOURCE_H HAVE_SYS_STAT_H
    HAVE_SYS_TIME_H HAVE_SYS_TYPES_H HAVE_GETRUSAGE HAVE_MEMSET HAVE_STRDUP
    HAVE_USLEEP HAVE_H_ADDR_LIST HAVE_LONG_DOUBLE HAVE_LONG_LONG HAVE__BOOL
    HAVE_FLOAT__COMPLEX HAVE_DOUBLE__COMPLEX HAVE_LONG_DOUBLE__COMPLEX
    USE_LONG_DOUBLE_COMPLEX HAVE_MPI_IO HAVE_MPI_SPAWN HAVE_MPI_WIN_CREATE
    MPIO_USES_MPI_REQUEST HAVE_MPI_INTEGER16"""
CONFIG = dict.fromkeys(FEATURES.split(), "1") | {
    "SIZEOF_SHORT": "2",
    "SIZEOF_INT": "4",
    "SIZEOF_LONG": "8",
    "SIZEOF_LONG_LONG": "8",
    "SIZEOF_VOID_P": "8",
    "SIZEOF_MPI_OFFSET": "8",
    "POINTERINT_t": "long",
    "THREAD_PACKAGE_NAME": "THREAD_PACKAGE_POSIX",
}
HELPERS = ["mtest", "mtest_common", "mtest_single", "mtest_thread", "dtypes"]
FORTRAN_SUFFIXES = {"f77": ".f", "f90": ".f90", "f08": ".f90"}
LINK_FLAGS = ["-Wl,--gc-sections", "-pthread", "-lm"]


def makefile_variables(directory: Path) -> dict[str, list[str]]:
    text = (directory / "Makefile.am").read_text().replace("\\\n", " ")
    found: dict[str, list[str]] = {}
    for key, value in re.findall(r"^\s*(\w+)\s*\+?=([^#\n]*)", text, re.MULTILINE):
        found.setdefault(key, []).extend(value.split())
    return found


def language_of(directory: str) -> str:
    """`f77`, `f90`, `f08` or `c`."""
    top = directory.partition("/")[0]
    return top if top in FORTRAN_SUFFIXES else "c"


def locate(command: str) -> Path:
    found = shutil.which(command)
    if not found:
        raise CommandError(f"command not found: {command}")
    return Path(found).absolute()


def compiler(command: str) -> list[str]:
    name, *flags = shlex.split(command)
    return [str(locate(name)), *flags]


class Builder:
    """Compiles into a folder keyed by the compilers, their flags and their headers."""

    def __init__(self, source: Path, cache: Path, options: Namespace, *, fortran: bool) -> None:
        self.source = source
        self.cc = [*compiler(options.cc), "-w", "-O1", *shlex.split(options.cflags)]
        self.fc = [*compiler(options.fc), "-w", *shlex.split(options.fflags)] if fortran else []
        config = CONFIG | ({} if options.nonstandard else {"USE_STRICT_MPI": "1"})
        header = "".join(f"#define {key} {value}\n" for key, value in config.items())
        self.out = cache / "build" / self.fingerprint(header)
        includes = (self.out / "include", source / "include", source / "dtpools/include")
        self.cc += [f"-I{folder}" for folder in includes]
        if options.rebuild:
            shutil.rmtree(self.out, ignore_errors=True)
        if not (self.out / "ready").exists():
            (self.out / "include").mkdir(parents=True, exist_ok=True)
            for name in ("include/mpitestconf.h", "dtpoolsconf.h"):
                (self.out / name).write_text(header)
            self.build_c_helpers(options.jobs)
            for language in FORTRAN_SUFFIXES if fortran else ():
                self.prepare_fortran(language)
            (self.out / "ready").touch()

    def fingerprint(self, header: str) -> str:
        digest = hashlib.sha256(repr((self.cc, self.fc, header)).encode())
        probes = [(self.cc, "probe.c", "mpi.h"), (self.fc, "probe.F90", "mpif.h")]
        with tempfile.TemporaryDirectory() as folder:
            for command, name, included in probes:
                if command:
                    Path(folder, name).write_text(f"#include <{included}>\n")
                    digest.update(must([*command, "-E", "-dD", "-P", name], Path(folder)).encode())
                    digest.update(Path(command[0]).read_bytes())
        return digest.hexdigest()[:16]

    def build_c_helpers(self, jobs: int) -> None:
        def compile_one(source: Path) -> Path:
            target = self.out / f"{source.stem}.o"
            # One section per function, so a test imports only the MPI calls it can reach.
            must([*self.cc, "-ffunction-sections", "-c", source, "-o", target])
            return target

        sources = [self.source / f"util/{name}.c" for name in HELPERS]
        sources += sorted(self.source.glob("dtpools/src/*.c"))
        with ThreadPoolExecutor(jobs) as pool:
            objects = list(pool.map(compile_one, sources))
        for kind, other in (("single", "mtest_thread"), ("thread", "mtest_single")):
            members = [path for path in objects if path.stem != other]
            must(["ar", "rcs", self.out / f"{kind}.a", *members])

    def prepare_fortran(self, language: str) -> None:
        """Builds the helpers, and writes the headers and sources that the suite generates."""
        helper = self.source / f"util/mtest_{language}{FORTRAN_SUFFIXES[language]}"
        must([*self.fc, "-c", helper, "-o", f"{language}.o"], self.out)
        must(["ar", "rcs", f"{language}.a", f"{language}.o"], self.out)
        for template in self.source.glob(f"{language}/*/*.h.in"):
            header = self.out / template.relative_to(self.source).with_suffix("")
            header.parent.mkdir(parents=True, exist_ok=True)
            header.write_text(re.sub(r"@F77_MPI_\w+@", "integer*8", template.read_text()))
        folder = self.out / language / "io"
        folder.mkdir(parents=True, exist_ok=True)
        parts = ["ioharness.defn", "ioharness.tlt"]
        for part in parts:
            text = (self.source / language.replace("f90", "f77") / "io" / part).read_text()
            (folder / part).write_text(harness_as_f90(text) if language == "f90" else text)
        maint = self.source / "maint"
        script = (maint / "testmerge.in").read_text().replace("@PERL@", "perl")
        (folder / "testmerge").write_text(script)
        must(["perl", "testmerge", f"-defn={maint}/common.defn", *parts], folder)

    def build(self, directory: str, program: str) -> str | None:
        """Returns None, or the compiler's output if the program does not build."""
        executable = self.out / directory / program
        if executable.exists():
            return None
        executable.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.out) as folder:
            try:
                self.link(directory, program, Path(folder))
            except CommandError as error:
                return str(error)
            Path(folder, "a.out").replace(executable)
        return None

    def link(self, directory: str, program: str, folder: Path) -> None:
        """Leaves `a.out` in `folder`."""
        here, language = self.source / directory, language_of(directory)
        make, variable = makefile_variables(here), re.sub(r"\W", "_", program)
        suffix = make.get("AM_DEFAULT_SOURCE_EXT", [".c"])[0]
        names = make.get(f"{variable}_SOURCES", [program + suffix])
        generated = self.out / directory
        sources = [(here if (here / name).exists() else generated) / name for name in names]
        # Some Makefiles copy a file from another language's folder.
        copied = re.findall(r"cp \$\(srcdir\)/(\S+\.c) ", (here / "Makefile.am").read_text())
        originals = {Path(name).name: here / name for name in copied}
        sources = [originals.get(path.name, path) for path in sources]
        c_sources = [path for path in sources if path.suffix == ".c"]
        fortran_sources = [path for path in sources if path.suffix in FORTRAN_SUFFIXES.values()]
        flags = [flag for flag in make.get(f"{variable}_CPPFLAGS", []) if flag.startswith("-D")]
        flags.append(f"-I{generated}")
        threaded = "Makefile_threads" in (here / "Makefile.am").read_text()
        flags += ["-DMTEST_USE_THREAD"] * threaded
        flags += ["-DF77_NAME_LOWER_USCORE", "-DHAVE_FORTRAN_BINDING"] * (language != "c")
        libraries = [str(self.out / ("thread.a" if threaded else "single.a")), *LINK_FLAGS]
        if not fortran_sources:
            must([*self.cc, *flags, *c_sources, *libraries], folder)
            return
        if c_sources:
            must([*self.cc, *flags, "-c", *c_sources], folder)
        inputs = [*fortran_sources, *folder.glob("*.o"), self.out / f"{language}.a"]
        includes = [f"-I{generated}", f"-I{self.out}/f77/attr"]
        must([*self.fc, "-fcray-pointer", *includes, *inputs, *libraries], folder)


def harness_as_f90(text: str) -> str:
    """Turns the file tests' template from fixed form and `mpif.h` to free form and a module."""
    for pattern, replacement in (
        (r'f\.f"', 'f90.f90"'),
        (r"include.*iooffset.*", "integer (kind=MPI_OFFSET_KIND) offset"),
        (r"include.*mpif.*", "use mpi"),
        (r"fheader", "f90header"),
        (r"^C", "!"),
        (r"implicit *none", ""),
    ):
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text
