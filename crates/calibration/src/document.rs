//! Writes the fitted cluster file, and says how well it fits.

use std::fmt::Write;

use smpi_analysis::text::table;
use smpi_coordinator::network::Source;
use smpi_scenario::cluster_file::{ClusterFile, Term, VERSION};

use crate::check::{Comparison, compare};
use crate::fit::fit_channel;
use crate::results::{CalibrationError, Result, Results, Scope};

pub struct Calibration {
    /// The cluster file.
    pub text: String,
    pub comparisons: Vec<Comparison>,
    pub warnings: Vec<String>,
    file: ClusterFile,
}

/// Past this, a benchmark's median error gets a warning.
const POOR_FIT: f64 = 0.25;

impl Calibration {
    /// `speed` is how many times faster than this machine the cluster computes.
    pub fn new(mut results: Results, speed: Option<f64>) -> Result<Self> {
        results.check_consistency()?;
        let network = fit_channel(&results, Scope::Network)?;
        let file = ClusterFile {
            library: results.library,
            nodes: network.is_none().then_some(1),
            cores: results.ranks_per_node.filter(|&ranks| ranks > 1),
            network: network.unwrap_or_default(),
            node: fit_channel(&results, Scope::Node)?.unwrap_or_default(),
            speed,
            copy_bandwidth: results.copy_bandwidth,
            reduce_bandwidth: results.reduce_bandwidth,
            ..ClusterFile::default()
        };
        let text = write(&file, &results);
        // What is compared is the text, with its rounding, as a job would read it.
        let source = Source {
            name: "the new file".into(),
            text,
        };
        let file =
            ClusterFile::read(&source).map_err(|error| CalibrationError::Unusable(error.cause))?;
        let comparisons = (results.series.iter()).map(|series| compare(series, &source.text));
        let comparisons: Vec<_> = comparisons.collect::<Result<_>>()?;

        let mut warnings = results.warnings;
        if file.library.is_none() {
            warnings.push("the library is not known, so collectives take our own algorithms: name it with --library".into());
        }
        for poor in comparisons.iter().filter(|it| it.median_error() > POOR_FIT) {
            warnings.push(format!(
                "the model is {:.0}% off on the {} in {}",
                100.0 * poor.median_error(),
                poor.benchmark,
                poor.file
            ));
        }
        Ok(Self {
            text: source.text,
            comparisons,
            warnings,
            file,
        })
    }

    /// The figures with their origin, and the fit.
    pub fn report(&self) -> String {
        let terms = terms(&self.file);
        let figures: Vec<_> = terms.iter().map(|term| term.row("measured")).collect();
        let fit = |comparison: &Comparison| {
            let worst = comparison.worst();
            [
                comparison.file.clone(),
                comparison.benchmark.to_string(),
                comparison.points.len().to_string(),
                format!("{:.1}%", 100.0 * comparison.median_error()),
                format!("{:+.0}% at {} bytes", 100.0 * worst.error(), worst.bytes),
            ]
        };
        let mut fits =
            vec![["file", "benchmark", "sizes", "median error", "worst"].map(String::from)];
        fits.extend(self.comparisons.iter().map(fit));
        let library = self
            .file
            .library
            .map_or("not known", |library| library.name());
        format!(
            "library: {library}\n\nfigures:\n{}\nthe benchmarks, simulated on these figures:\n{}",
            table(&figures),
            table(&fits)
        )
    }

    /// The comparisons as SVG.
    pub fn plot(&self) -> String {
        crate::plot::draw(&self.comparisons)
    }
}

fn terms(file: &ClusterFile) -> Vec<Term> {
    file.terms(&file.figures(file.cores.unwrap_or(1)))
}

fn write(file: &ClusterFile, results: &Results) -> String {
    let mut names: Vec<_> = (results.series.iter())
        .map(|series| series.samples[0].place.file.escape_debug().to_string())
        .collect();
    names.dedup();
    let mut text = format!(
        "# Fitted by `smpi calibrate` to {}.\n# Each value is measured. Those in comments are defaults.\nversion = {VERSION}\n",
        names.join(", ")
    );
    let top = [
        file.library
            .map(|library| format!("library = \"{library}\"\n")),
        file.nodes
            .map(|nodes| format!("nodes = {nodes}  # only one was measured\n")),
        file.cores
            .map(|cores| format!("cores = {cores}  # the probe's ranks on each node\n")),
    ];
    text.extend(top.into_iter().flatten());
    for terms in terms(file).chunk_by(|a, b| a.table == b.table) {
        let _ = write!(text, "\n[{}]\n", terms[0].table);
        for Term {
            table,
            key,
            value,
            is_given,
        } in terms
        {
            let remark = match (*table, *key) {
                (_, "speed") => "  # times that of the machine that ran `smpi calibrate`",
                ("node", "bandwidth") if !is_given => "  # more for a node with many ranks",
                _ => "",
            };
            let prefix = if *is_given { "" } else { "# " };
            for line in format!("{key} = {value}{remark}").lines() {
                let _ = writeln!(text, "{prefix}{line}");
            }
        }
    }
    text
}
