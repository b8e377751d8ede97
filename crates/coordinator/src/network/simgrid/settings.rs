//! The `--cfg` keys, and the models that they tune.

use std::collections::BTreeMap;

use smpi_mpi_core::collective::Algorithms;
use smpi_mpi_core::time::Span;

use super::values::{above_zero, factors, number, overhead, seconds, size, speed, switch};
use crate::network::model::{Factors, Model};
use crate::network::platform::link::Links;
use crate::network::{Blueprint, Scenario, suggestion};

const KEYS: &str = "network/model network/TCP-gamma network/crosstraffic network/weight-S \
    network/latency-factor network/bandwidth-factor network/loopback-bw network/loopback-lat \
    smpi/lat-factor smpi/bw-factor smpi/os smpi/ois smpi/or smpi/async-small-thresh \
    smpi/send-is-detached-thresh smpi/host-speed smpi/simulate-computation smpi/cpu-threshold \
    smpi/wtime smpi/coll-selector smpi/display-timing";

const COLLECTIVES: &str = "smpi/allgather smpi/allgatherv smpi/allreduce smpi/alltoall \
    smpi/alltoallv smpi/barrier smpi/bcast smpi/gather smpi/reduce smpi/reduce_scatter smpi/scatter";

const POLL_KEYS: &str = "smpi/test smpi/iprobe smpi/iprobe-cpu-usage smpi/grow-injected-times";

const INERT_KEYS: &str = "help-nostop path plugin tracing maxmin/precision \
    maxmin/concurrency-limit surf/precision network/optim network/solver \
    network/maxmin-selective-update smpi/IB-penalty-factors smpi/auto-shared-malloc-thresh \
    smpi/barrier-collectives smpi/barrier-finalization smpi/buffering smpi/comp-adjustment-file \
    smpi/display-allocs smpi/errors-are-fatal smpi/finalization-barrier \
    smpi/hostfile smpi/init smpi/keep-temps smpi/list-leaks smpi/map smpi/np smpi/papi-events \
    smpi/pedantic smpi/privatization smpi/privatize-libs smpi/replay smpi/shared-malloc \
    smpi/shared-malloc-blocksize smpi/shared-malloc-hugepage smpi/tmpdir smpi/trace-call-location \
    smpi/trace-call-use-absolute-path";

const INERT_GROUPS: &str = "bmf cmonkey contexts cpu debug disk exception host model-check ns3 \
    plugin precision storage tracing";

const OLD_NAMES: [(&str, &str); 5] = [
    ("smpi/running-power", "smpi/host-speed"),
    ("smpi/async-small-thres", "smpi/async-small-thresh"),
    (
        "smpi/send-is-detached-thres",
        "smpi/send-is-detached-thresh",
    ),
    ("smpi/privatize-global-variables", "smpi/privatization"),
    ("smpi/use-shared-malloc", "smpi/shared-malloc"),
];

/// Sizes on the wire, each with the factors for latency and bandwidth above it.
const SMPI_FACTORS: [(u64, f64, f64); 9] = [
    (0, 2.01467, 0.812084),
    (257, 1.95341, 0.338112),
    (732, 1.9503, 0.341987),
    (1426, 1.61075, 0.608902),
    (3484, 1.88101, 0.77493),
    (5776, 2.18796, 1.08739),
    (9376, 2.59299, 0.58729),
    (15424, 3.48845, 0.697866),
    (65472, 11.6436, 0.940694),
];

#[derive(Clone, Debug)]
struct Setting {
    value: String,
    /// Where the user wrote it, to go before an error.
    origin: String,
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    values: BTreeMap<&'static str, Setting>,
    warnings: Vec<String>,
}

fn find(list: &'static str, key: &str) -> Option<&'static str> {
    // Older releases wrote `smpi/bw_factor`.
    let key = key.replace('_', "-");
    list.split(' ').find(|known| known.replace('_', "-") == key)
}

impl Settings {
    /// Takes the value of one `--cfg`, which may hold several settings.
    pub fn add_flag(&mut self, text: &str) -> Result<(), String> {
        for setting in text
            .split([' ', '\t', '\n', ','])
            .filter(|setting| !setting.is_empty())
        {
            let origin = format!("--cfg={setting}");
            let (key, value) = setting
                .split_once(':')
                .ok_or_else(|| format!("{origin}: expected KEY:VALUE"))?;
            self.add(key, value, origin)?;
        }
        Ok(())
    }

    pub(super) fn add(&mut self, key: &str, value: &str, origin: String) -> Result<(), String> {
        let key = OLD_NAMES
            .iter()
            .find(|(old, _)| find(old, key).is_some())
            .map_or(key, |(_, new)| new);
        let group = key
            .split_once('/')
            .and_then(|(group, _)| find(INERT_GROUPS, group));
        if let Some(key) = find(KEYS, key).or(find(COLLECTIVES, key)) {
            self.values.insert(
                key,
                Setting {
                    value: value.trim().into(),
                    origin,
                },
            );
        } else if find(POLL_KEYS, key).is_some() {
            self.warnings.push(format!(
                "{key} has no effect: here a poll costs only the time that it waits"
            ));
        } else if find(INERT_KEYS, key).or(group).is_some() {
            self.warnings.push(format!("{key} has no effect here"));
        } else {
            let known = [KEYS, COLLECTIVES, POLL_KEYS, INERT_KEYS]
                .into_iter()
                .flat_map(|list| list.split(' '));
            return Err(format!(
                "{origin}: unknown key `{key}`{}",
                suggestion(key, known).unwrap_or_default()
            ));
        }
        Ok(())
    }

    /// Takes a platform file's settings, where the command line has none.
    pub fn fall_back_on(&mut self, mut file: Self) {
        if let Some(Setting { value, origin }) = file.values.remove("network/model") {
            self.warnings.push(format!(
                "{origin}: network/model in a platform file is ignored, as under smpirun; pass --cfg=network/model:{value}"
            ));
        }
        file.values.append(&mut self.values);
        self.values = file.values;
        self.warnings.append(&mut file.warnings);
    }

    pub fn names_a_model(&self) -> bool {
        self.values.contains_key("network/model")
    }

    /// The one of SimGrid's models that the settings name, before they tune it.
    pub fn simgrid_model(&self) -> Result<Model, String> {
        let cm02 = Model {
            name: "SimGrid's CM02",
            departure_limit: 0,
            envelope_travels: false,
            envelope_bytes: 16,
            window: 4_194_304.0,
            reverse_load: 0.05,
            share_penalty: Some(0.0),
            keeps_first_bandwidth: true,
            ..Model::plain(Model::DEFAULT_EAGER_LIMIT)
        };
        let named = |name: &str| match name.to_uppercase().as_str() {
            "SMPI" => Ok(Model {
                name: "SimGrid's SMPI",
                latency_factors: Factors::new(
                    SMPI_FACTORS
                        .map(|(size, latency, _)| (size, latency))
                        .into(),
                ),
                bandwidth_factors: Factors::new(
                    SMPI_FACTORS
                        .map(|(size, _, bandwidth)| (size, bandwidth))
                        .into(),
                ),
                share_penalty: Some(8775.0),
                ..cm02.clone()
            }),
            "LV08" => Ok(Model {
                name: "SimGrid's LV08",
                latency_factors: Factors::constant(13.01),
                bandwidth_factors: Factors::constant(0.97),
                share_penalty: Some(20537.0),
                ..cm02.clone()
            }),
            "CM02" => Ok(cm02.clone()),
            _ => Err(format!(
                "there is no model `{name}` here, only SMPI, LV08 and CM02"
            )),
        };
        self.get("network/model", named)?
            .map_or_else(|| named("SMPI"), Ok)
    }

    pub fn tune_blueprint(&mut self, blueprint: &mut Blueprint) -> Result<(), String> {
        let model = &mut blueprint.model;
        self.tune_factors(model)?;
        // A window of zero means none.
        self.set(&mut model.window, "network/TCP-gamma", |text| {
            Ok(above_zero(number(text)?).unwrap_or(f64::INFINITY))
        })?;
        self.set(&mut model.reverse_load, "network/crosstraffic", |text| {
            Ok(0.05 * f64::from(switch(text)?))
        })?;
        self.set(&mut model.share_penalty, "network/weight-S", |text| {
            number(text).map(Some)
        })?;
        self.set(&mut model.departure_limit, "smpi/async-small-thresh", size)?;
        self.set(&mut model.eager_limit, "smpi/send-is-detached-thresh", size)?;
        if let Some(setting) = self
            .values
            .get("smpi/async-small-thresh")
            .filter(|_| model.departure_limit > model.eager_limit)
        {
            return Err(format!(
                "{}: it may not exceed smpi/send-is-detached-thresh, which is {}",
                setting.origin, model.eager_limit
            ));
        }
        model.departure_limit = model.departure_limit.min(model.eager_limit);
        model.overheads.send = self.get("smpi/os", overhead)?;
        model.overheads.nonblocking_send = self.get("smpi/ois", overhead)?;
        model.overheads.receive = self.get("smpi/or", overhead)?;

        let loopback = blueprint.platform.links.spec_mut(Links::LOOPBACK);
        self.set(&mut loopback.bandwidth, "network/loopback-bw", |text| {
            above_zero(super::values::bandwidth(text)?)
        })?;
        self.set(&mut loopback.latency, "network/loopback-lat", seconds)?;
        self.set(&mut blueprint.machine_speed, "smpi/host-speed", |text| {
            (text != "auto").then(|| speed(text)).transpose()
        })
    }

    pub fn tune_scenario(mut self, scenario: &mut Scenario) -> Result<(), String> {
        self.set(
            &mut scenario.measure_compute,
            "smpi/simulate-computation",
            switch,
        )?;
        self.set(&mut scenario.display_timing, "smpi/display-timing", switch)?;
        self.set(&mut scenario.clock_tick, "smpi/wtime", |text| {
            seconds(text).map(Span::from_seconds)
        })?;
        let floor = |text: &str| {
            (!text.starts_with('-'))
                .then(|| seconds(text).map(Span::from_seconds))
                .transpose()
        };
        match self.get("smpi/cpu-threshold", floor)? {
            Some(Some(floor)) => scenario.compute_floor = floor,
            Some(None) => scenario.measure_compute = false,
            None => {}
        }

        self.set(&mut scenario.algorithms, "smpi/coll-selector", |name| {
            let mut algorithms = Algorithms::simgrid();
            if Algorithms::is_vendor_selector(name) {
                algorithms.choose_all_by_size();
            } else if name != "default" {
                return Err(
                    "the selectors are default, mpich, ompi, mvapich2, impi and automatic".into(),
                );
            }
            Ok(algorithms)
        })?;
        for key in COLLECTIVES.split(' ') {
            self.get(key, |name| {
                scenario.algorithms.choose(&key["smpi/".len()..], name)
            })?;
        }
        for (key, Setting { value, .. }) in &self.values {
            if Algorithms::is_vendor_selector(value) {
                self.warnings.push(format!("{key}:{value} stands for our own choice of algorithm by size, so times differ from SimGrid's"));
            }
        }
        self.warnings.sort();
        self.warnings.dedup();
        scenario.warnings.append(&mut self.warnings);
        Ok(())
    }

    /// SimGrid 3.32 reads the `smpi/` pair under its SMPI model, and the `network/` pair under
    /// the others. Later releases read tables from the `network/` pair too.
    fn tune_factors(&mut self, model: &mut Model) -> Result<(), String> {
        let (is_smpi, is_plain) = (model.name.ends_with("SMPI"), model.envelope_travels);
        let any: fn(f64) -> Result<f64, String> = Ok;
        for (target, check, keys) in [
            (
                &mut model.latency_factors,
                any,
                ["smpi/lat-factor", "network/latency-factor"],
            ),
            (
                &mut model.bandwidth_factors,
                above_zero,
                ["smpi/bw-factor", "network/bandwidth-factor"],
            ),
        ] {
            let is_table = self
                .values
                .get(keys[1])
                .is_some_and(|setting| setting.value.contains(':'));
            for (key, applies, other) in [
                (keys[0], is_smpi || is_plain, keys[1]),
                (keys[1], !is_smpi || is_table, keys[0]),
            ] {
                if applies {
                    self.set(target, key, |text| factors(text, check))?;
                } else if self.values.contains_key(key) {
                    self.warnings.push(format!(
                        "{key} has no effect under {} model; {other} has",
                        model.name
                    ));
                }
            }
        }
        Ok(())
    }

    fn get<T>(
        &self,
        key: &str,
        read: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        let read = |Setting { value, origin }: &Setting| {
            read(value).map_err(|cause| format!("{origin}: {cause}"))
        };
        self.values.get(key).map(read).transpose()
    }

    fn set<T>(
        &self,
        target: &mut T,
        key: &str,
        read: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<(), String> {
        if let Some(value) = self.get(key, read)? {
            *target = value;
        }
        Ok(())
    }
}
