//! The probe measures a simulated cluster, whose figures are known.

use super::clusters::CLUSTER;
use super::*;

#[test]
#[ignore = "long: run it with -- --ignored"]
fn the_probe_and_the_fit_recover_a_cluster() {
    let scratch = Scratch::new();
    scratch.write("true.toml", CLUSTER);
    let script = "set -e
        smpi calibrate --probe > probe.c
        smpi-cc -O2 -std=c99 -Wall -Wextra -pedantic -Werror probe.c -o probe
        smpi-launch -n 6 --ranks-per-host 4 --net true.toml --compute off ./probe 0.4 > probe.txt
        smpi calibrate --library openmpi-4.1 -o fitted.toml --plot fit.svg probe.txt";
    let report = run(&mut scratch.shell(script)).success();
    assert_has(
        &report,
        &["ping-pong between nodes", "stream within a node"],
    );
    let fitted = scratch.read("fitted.toml");
    assert_has(
        &fitted,
        &["\ncores = 4", "\neager_limit = 32768", "\nrdma = false"],
    );
    assert_has(
        &scratch.read("fit.svg"),
        &["<svg", "ping-pong between nodes"],
    );

    let flags = "-n 8 --compute off --record run.smpi";
    for bytes in [8, 20_000, 500_000] {
        scratch.case(flags, &format!("rings {bytes}")).success();
        for per_host in [1, 2, 4] {
            let [real, predicted] = ["true", "fitted"].map(|name| {
                scratch.replay(&format!(
                    "run.smpi --net {name}.toml --ranks-per-host {per_host}"
                ))
            });
            let case = format!("{bytes} bytes, {per_host} per host: {predicted}, not {real}");
            assert!((predicted / real - 1.0).abs() < 0.1, "{case}\n{fitted}");
        }
    }

    // Speeds are compared only with another machine.
    let output = scratch.read("probe.txt");
    scratch.write("elsewhere.txt", output.replace("boot ", "boot other-"));
    assert_has(&fitted, &["\n# speed = 1 "]);
    assert_has(
        &scratch.smpi("calibrate elsewhere.txt").success(),
        &["\nspeed = "],
    );

    // A failure leaves the old file, and no output replaces an input.
    scratch.write("cut.txt", &output[..output.len() / 2]);
    (scratch.smpi("calibrate -o fitted.toml probe.txt cut.txt"))
        .failure(1, &["cut.txt:", "cut short"]);
    (scratch.smpi("calibrate -o probe.txt probe.txt")).failure(1, &["probe.txt"]);
    assert_eq!(scratch.read("fitted.toml"), fitted);
    assert_eq!(scratch.read("probe.txt"), output);
}
