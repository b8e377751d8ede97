//! `smpi calibrate`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use smpi_analysis::output_file::{OutputPlan, Target};
use smpi_calibration::{Calibration, Kernel, PROBE, Results, Scope};
use smpi_coordinator::network::Source;
use smpi_mpi_core::collective::Library;
use smpi_scenario::Files;

use crate::compiler;

const MAX_FILES: usize = 200;

/// Fit a cluster file to a real machine's point-to-point results
///
/// It reads the output of our probe, osu_latency, osu_bw, osu_bibw, osu_mbw_mr, IMB PingPong and NetPIPE.
#[derive(clap::Args)]
pub struct Calibrate {
    /// Results from ranks on two nodes, or from the probe
    #[arg(required_unless_present_any = ["probe", "node"])]
    results: Vec<PathBuf>,

    /// Results from ranks within one node; may be repeated
    #[arg(long, value_name = "FILE")]
    node: Vec<PathBuf>,

    /// The cluster's MPI: mpich, openmpi-4.0, openmpi-4.1 or openmpi-5 [default: what the probe found]
    #[arg(long, value_name = "NAME")]
    library: Option<Library>,

    /// Where to write the cluster file [default: standard output]
    #[arg(short, long, value_name = "FILE.toml")]
    output: Option<PathBuf>,

    /// Draw the measured and the simulated times
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,

    /// Print the C program that measures a cluster
    #[arg(long, conflicts_with_all = ["results", "node", "library", "plot"])]
    probe: bool,
}

impl Calibrate {
    pub fn run(self) -> Result<()> {
        let mut plan = OutputPlan::new(self.results.iter().chain(&self.node));
        let output = plan.add(
            "-o",
            self.output.as_deref().unwrap_or("/dev/stdout".as_ref()),
        )?;
        if self.probe {
            return Ok(output.open()?.close_with(PROBE)?);
        }
        let plot = (self.plot.as_ref().map(|path| plan.add("--plot", path))).transpose()?;
        let mut results = self.read()?;
        results.library = self.library.or(results.library);
        // Timing one machine against itself would only add noise.
        let ran_here = fs::read_to_string("/proc/sys/kernel/random/boot_id")
            .is_ok_and(|own| results.boot_id.as_deref() == Some(own.trim()));
        let speed = results.kernel.filter(|_| !ran_here).and_then(|kernel| {
            let warn = |error| {
                results.warnings.push(format!(
                    "the cluster's cores are taken to be as fast as this machine's: {error:#}"
                ))
            };
            relative_speed(kernel).map_err(warn).ok()
        });
        let calibration = Calibration::new(results, speed)?;

        let (output, plot) = (output.open()?, plot.map(Target::open).transpose()?);
        output.close_with(&calibration.text)?;
        plot.map_or(Ok(()), |plot| plot.close_with(&calibration.plot()))?;
        match plan.takes_standard_output() {
            true => eprint!("{}", calibration.report()),
            false => write!(io::stdout(), "{}", calibration.report())?,
        }
        for warning in &calibration.warnings {
            eprintln!("smpi: warning: {warning}");
        }
        Ok(())
    }

    fn read(&self) -> Result<Results> {
        ensure!(
            self.results.len() + self.node.len() <= MAX_FILES,
            "a calibration takes at most {MAX_FILES} files"
        );
        let mut results = Results::default();
        for (paths, scope) in [(&self.results, Scope::Network), (&self.node, Scope::Node)] {
            for path in paths {
                let (name, text) = (path.display().to_string(), Files::default().read(path)?);
                results.add(&Source { name, text }, scope)?;
            }
        }
        Ok(results)
    }
}

/// Builds and runs the probe's kernel here, and says how many times faster it was on the cluster.
fn relative_speed(on_cluster: Kernel) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let (source, program) = (folder.path().join("kernel.c"), folder.path().join("kernel"));
    fs::write(&source, PROBE)?;
    let compiler = compiler::C.compiler()?;
    let mut build = Command::new(&compiler[0]);
    let level = if on_cluster.is_optimised {
        "-O2"
    } else {
        "-O0"
    };
    build
        .args(&compiler[1..])
        .args([level, "-DKERNEL_ONLY", "-o"]);
    output_of(build.args([&program, &source]))?;
    let here: f64 = output_of(&mut Command::new(&program))?.trim().parse()?;
    let speed: f64 = format!("{:.2e}", here / on_cluster.seconds).parse()?;
    ensure!(
        (1e-3..1e3).contains(&speed),
        "the kernel's times are not comparable"
    );
    Ok(speed)
}

fn output_of(command: &mut Command) -> Result<String> {
    let name = Path::new(command.get_program()).display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run {name}"))?;
    ensure!(
        output.status.success(),
        "{name} failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8(output.stdout)?)
}
