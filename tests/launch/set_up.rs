use std::fs;

use super::HELLO;
use crate::support::*;

#[test]
fn a_program_runs_alone_without_the_launcher() {
    let output = run(command(compile(HELLO)).env_remove("LD_LIBRARY_PATH")).success();
    assert_eq!(output, "0 of 1, program 0, sum 0\n");
}

#[test]
fn ranks_get_the_launchers_library_and_keep_the_users_search_path() {
    let cache = scratch_folder();
    let mut launcher = shell(
        "",
        r#"echo $LD_LIBRARY_PATH; LD_TRACE_LOADED_OBJECTS=1 "$0""#,
    );
    launcher
        .arg(compile(HELLO))
        .env("SMPI_CACHE_DIR", cache.path())
        .env("LD_LIBRARY_PATH", "/mine");
    let output = run(&mut launcher).success();
    assert!(output.contains(":/mine\n"), "{output}");
    let ours = cache.path().to_str().unwrap();
    let mut loaded = output.lines().filter(|line| line.contains("libmpi_abi"));
    assert!(loaded.next().unwrap().contains(ours), "{output}");
    assert_eq!(loaded.next(), None);
}

#[test]
fn the_wrapper_shows_what_it_would_run() {
    let show =
        |words: &[&str]| run(command(COMPILER).env("SMPI_CC", "my cc").args(words)).success();
    let whole = show(&["-show"]);
    assert!(
        whole.starts_with("my cc -I") && whole.ends_with(" -lmpi_abi\n"),
        "{whole}"
    );
    let (compile, link) = (show(&["--showme:compile"]), show(&["-showme:link"]));
    assert_eq!(whole, format!("my cc {} {link}", compile.trim_end()));
    assert_eq!(
        show(&["-c", "-show", "a b.c"]),
        format!("my cc {} -c 'a b.c'\n", compile.trim_end())
    );
}

#[test]
fn a_missing_compiler_is_named() {
    run(command(COMPILER).env("SMPI_CC", "no-cc").arg("a.c")).failure(1, &["no-cc", "SMPI_CC"]);
}

#[test]
fn many_builds_may_fill_and_repair_the_cache_at_once() {
    let cache = scratch_folder();
    let script = r#"for i in $(seq 8); do "$0" -fsyntax-only "$1" || echo failed & done; wait"#;
    let build = || {
        let mut builds = command("sh");
        builds
            .args(["-c", script, COMPILER])
            .arg(repository("examples/farm.c"));
        assert_eq!(
            run(builds.env("SMPI_CACHE_DIR", cache.path())).success(),
            ""
        );
    };
    build();
    let folder = fs::read_dir(cache.path())
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    fs::write(folder.join("include/mpi.h"), "#error stale").unwrap();
    build();
}

#[test]
fn a_private_temporary_folder_stands_in_for_an_unwritable_home() {
    let temporary = scratch_folder();
    let show = || {
        let mut compiler = command(COMPILER);
        compiler
            .env_remove("SMPI_CACHE_DIR")
            .env_remove("XDG_CACHE_HOME")
            .env("HOME", "/dev/null");
        run(compiler
            .env("TMPDIR", temporary.path())
            .arg("--showme:compile"))
    };
    let folder = temporary
        .path()
        .join(format!("smpi-{}", rustix::process::geteuid().as_raw()));
    assert!(show().success().contains(folder.to_str().unwrap()));
    run(command("chmod").arg("a+w").arg(&folder)).success();
    show().failure(1, &["other users can write to"]);
}
