//! Programs that were built against another MPI. A decoy plays that MPI, so none need be installed.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::support::{Outcome, command, launcher, repository, run};

const RPATH: &str = "-Wl,--disable-new-dtags,-rpath,$ORIGIN,-z,now";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    fn with_decoy(soname: &str) -> Self {
        let folder = Self::new();
        folder.build(
            soname,
            &["decoy.c"],
            &["-shared", "-fPIC", &format!("-Wl,-soname,{soname}")],
        );
        folder
    }

    fn with_program(soname: &str, flags: &[&str]) -> Self {
        let folder = Self::with_decoy(soname);
        folder.build("program", &["program.c"], &[&[soname], flags].concat());
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn build(&self, name: &str, sources: &[&str], flags: &[&str]) {
        let sources = sources
            .iter()
            .map(|file| repository("tests/prebuilt").join(file));
        run(command("cc")
            .current_dir(&self.0)
            .args(sources)
            .args(flags)
            .args(["-o", name]))
        .success();
    }

    fn launch(&self, words: &str) -> Outcome {
        run(launcher(&format!("-n 2 {words}")).current_dir(&self.0))
    }
}

#[test]
fn each_soname_speaks_its_abi_and_reports_its_version() {
    for (soname, flags, version) in [
        ("libmpi.so.12", &[][..], "5.0"),
        ("libmpich.so.12", &[], "4.0"),
        ("libmpi.so.40", &["-DOPEN_MPI"], "3.1"),
        (
            "libmpi.so.40",
            &["-DOPEN_MPI", "-no-pie", "-fno-pie"],
            "3.1",
        ),
    ] {
        let outcome = Folder::with_program(soname, flags).launch("./program");
        assert_eq!(outcome.stderr, "");
        assert_eq!(outcome.success(), format!("2 right, MPI {version}\n"));
    }
}

#[test]
fn an_rpath_loses_even_behind_a_script() {
    let folder = Folder::with_program("libmpi.so.12", &[RPATH]);
    for words in ["./program", "sh -c 'LD_LIBRARY_PATH=. ./program'"] {
        assert_eq!(folder.launch(words).success(), "2 right, MPI 5.0\n");
    }
}

#[test]
fn dlopen_gets_our_library_by_any_name() {
    let folder = Folder::with_decoy("libmpi.so.40.30.4");
    symlink("libmpi.so.40.30.4", folder.path("libmpi.so")).unwrap();
    folder.build("loader", &["loader.c"], &["-ldl"]);
    for name in ["libmpi.so.40", "./libmpi.so.40.30.4", "./libmpi.so"] {
        let said = folder.launch(&format!("./loader {name}")).success();
        assert_eq!(said.matches("(Open MPI ABI)").count(), 2, "{name}: {said}");
    }
}

#[test]
fn an_unknown_library_stops_the_job_unless_its_abi_is_given() {
    let folder = Folder::with_program("libmpi_vendor.so.7", &[RPATH]);
    folder
        .launch("./program")
        .failure(126, &["libmpi_vendor.so.7", "--abi"]);
    assert_eq!(
        folder.launch("--abi mpich ./program").success(),
        "2 right, MPI 5.0\n"
    );
}

#[test]
fn a_static_link_stops_the_job() {
    let folder = Folder::new();
    folder.build("partly", &["program.c", "decoy.c"], &["-s"]);
    folder.build("wholly", &["program.c", "decoy.c"], &["-s", "-static"]);
    for words in ["./partly", "sh -c ./partly", "./wholly"] {
        let outcome = folder.launch(words);
        outcome.failure(126, &["statically"]);
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn smpi_env_makes_us_mpicc_and_mpiexec() {
    let folder = Folder::new();
    let script = r#"eval "$("$0" env)" && "$MPICC" "$1" -lm -o halo && mpiexec -n 2 ./halo 2 10"#;
    let mut shell = command("sh");
    shell
        .args(["-c", script, env!("CARGO_BIN_EXE_smpi")])
        .arg(repository("examples/halo.c"));
    shell.env("SMPI_CACHE_DIR", folder.path("a cache"));
    assert!(run(shell.current_dir(&folder.0)).success().contains("ok "));
}
