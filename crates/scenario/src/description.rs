//! The simulated machine in one line, for summaries and reports.

use crate::NetworkArgs;
use crate::resolve::ModelKind;

impl NetworkArgs {
    pub fn describe(&self) -> String {
        let machine = match self.machine() {
            _ if self.is_real_time() => return "none (real time)".into(),
            Ok(machine) => machine,
            Err(_) => return self.flags().join(" "),
        };
        let mut parts = match &self.platform {
            Some(path) => {
                let bandwidth = self.bandwidth.map(|bandwidth| bandwidth.to_string());
                let latency = self.latency.map(|latency| latency.to_string());
                let parts = [Some(path.display().to_string()), bandwidth, latency];
                parts.into_iter().flatten().collect()
            }
            None => machine.describe(),
        };
        parts.extend(self.model.iter().map(|model| format!("{model} model")));
        parts.extend(machine.library().map(|library| library.to_string()));
        parts.extend(self.progress.map(|mode| format!("progress {mode}")));
        let ranks = machine.ranks_per_host();
        if ranks > 1 || self.ranks_per_host.is_some() {
            parts.push(format!("{ranks} ranks per host"));
        }
        parts.extend(self.jitter.map(|mean| format!("jitter {mean}")));
        for (label, list) in [
            ("slow host", &self.slow_host),
            ("slow link", &self.slow_link),
            ("cut", &self.cut_link),
        ] {
            parts.extend(list.iter().map(|item| format!("{label} {item}")));
        }
        let parts = parts.join(", ");
        match (self.model_kind(), &self.net) {
            (Ok(ModelKind::Plain), _) if self.platform.is_none() => format!("ideal: {parts}"),
            (Ok(ModelKind::Cluster), Some(net)) => format!("{net}: {parts}"),
            _ => parts,
        }
    }
}
