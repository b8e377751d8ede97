//! The settings of `--cfg` and `<config>`, and how they change a scenario.

use std::collections::BTreeMap;

use smpi_mpi_core::collective::Algorithms;
use smpi_mpi_core::time::Span;

use super::error::{Origin, SettingCause, SettingError, ValueError};
use super::keys::{self, COLLECTIVES, Support};
use super::models;
use super::values::{
    above_zero, bandwidth, factors, overhead, seconds, signed_number, signed_seconds, speed,
    switch, threshold,
};
use crate::network::model::Model;
use crate::network::platform::link::Links;
use crate::network::{Folding, NetworkSpec, Scenario};

#[derive(Clone, Debug)]
struct Setting {
    value: String,
    origin: Origin,
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    values: BTreeMap<&'static str, Setting>,
    /// Every value of `path`: more folders in which to look for profiles.
    search_path: Vec<String>,
    warnings: Vec<String>,
}

/// One `--cfg` may hold several settings.
fn split_flag(text: &str) -> impl Iterator<Item = &str> {
    let settings = text.split([' ', '\t', '\n', ',']);
    settings.filter(|setting| !setting.is_empty())
}

impl Settings {
    /// Takes the value of one `--cfg`.
    pub fn add_flag(&mut self, text: &str) -> Result<(), SettingError> {
        for setting in split_flag(text) {
            let origin = Origin::Flag(setting.into());
            let added = match setting.split_once(':') {
                Some((key, value)) => self.add(key, value, origin.clone()),
                None => Err(SettingCause::NoValue),
            };
            added.map_err(|cause| SettingError {
                origin,
                cause: cause.into(),
            })?;
        }
        Ok(())
    }

    /// The value of a `--cfg`, without the settings that `add_flag` refuses as unsupported. A
    /// stored recording may hold such settings, which had no effect on its times.
    pub fn without_unsupported(text: &str) -> String {
        let is_unsupported = |setting: &str| {
            let (key, value) = setting.split_once(':').unwrap_or_default();
            matches!(keys::support(key, value), Ok(Support::Unsupported(_)))
        };
        let kept = split_flag(text).filter(|setting| !is_unsupported(setting));
        kept.collect::<Vec<_>>().join(",")
    }

    pub(super) fn add(
        &mut self,
        key: &str,
        value: &str,
        origin: Origin,
    ) -> Result<(), SettingCause> {
        let (value, is_flag) = (value.trim(), matches!(origin, Origin::Flag(_)));
        match keys::support(key, value)? {
            Support::Applied("path") => self.search_path.push(value.into()),
            // As in SimGrid, the last of several flags wins, but the first of several `<prop>`s.
            Support::Applied(key) if !is_flag && self.values.contains_key(key) => {
                (self.warnings).push(format!("{origin} is set twice; the first value holds"));
            }
            Support::Applied(key) => {
                let value = value.into();
                self.values.insert(key, Setting { value, origin });
            }
            Support::PollCost => self.warnings.push(format!(
                "{key} has no effect: here only a failed poll costs time, which --poll-cost sets"
            )),
            Support::Inert => self.warnings.push(format!("{key} has no effect here")),
            Support::Unsupported(reason) if is_flag => {
                return Err(SettingCause::Unsupported(reason));
            }
            // A platform file is often someone else's, or stored in a recording, so it still loads.
            Support::Unsupported(reason) => self.warnings.push(format!(
                "{origin} is not supported, so results may differ from SimGrid's: {reason}"
            )),
        }
        Ok(())
    }

    pub fn search_path(&self) -> &[String] {
        &self.search_path
    }

    /// Takes a platform file's settings, where the command line has none.
    pub fn fall_back_on(&mut self, mut file: Self) {
        if let Some(Setting { value, origin }) = file.values.remove("network/model") {
            self.warnings.push(format!(
                "{origin} in a platform file is ignored, as under smpirun; pass --cfg=network/model:{value}"
            ));
        }
        file.values.append(&mut self.values);
        self.values = file.values;
        self.warnings.append(&mut file.warnings);
    }

    pub fn names_a_model(&self) -> bool {
        self.values.contains_key("network/model")
    }

    /// The model that `network/model` names, before the other settings change it.
    pub fn simgrid_model(&self) -> Result<Model, SettingError> {
        let model = self.get("network/model", models::named)?;
        Ok(model.unwrap_or_else(models::smpi))
    }

    pub fn tune_network(&mut self, spec: &mut NetworkSpec) -> Result<(), SettingError> {
        let model = &mut spec.model;
        self.tune_factors(model)?;
        // Zero or less turns off the window, and the penalty for each link.
        self.set(&mut model.window, "network/TCP-gamma", |text| {
            signed_number(text).map(|bytes| above_zero(bytes).unwrap_or(f64::INFINITY))
        })?;
        self.set(&mut model.share_penalty, "network/weight-S", |text| {
            signed_number(text).map(|bytes| Some(bytes.max(0.0)))
        })?;
        self.set(&mut model.reverse_load, "network/crosstraffic", |text| {
            switch(text).map(|on| if on { models::CROSS_TRAFFIC } else { 0.0 })
        })?;

        let (async_key, detached_key) = ("smpi/async-small-thresh", "smpi/send-is-detached-thresh");
        self.set(&mut model.eager_limit, detached_key, threshold)?;
        model.departure_limit = model.departure_limit.min(model.eager_limit);
        let eager_limit = model.eager_limit;
        self.set(
            &mut model.departure_limit,
            async_key,
            |text| match threshold(text)? {
                limit if limit > eager_limit => Err(SettingCause::AboveEagerLimit(eager_limit)),
                limit => Ok(limit),
            },
        )?;
        model.overheads.send = self.get("smpi/os", overhead)?;
        model.overheads.nonblocking_send = self.get("smpi/ois", overhead)?;
        model.overheads.receive = self.get("smpi/or", overhead)?;

        let loopback = spec.platform.links.spec_mut(Links::LOOPBACK);
        self.set(&mut loopback.bandwidth, "network/loopback-bw", |text| {
            above_zero(bandwidth(text)?)
        })?;
        self.set(&mut loopback.latency, "network/loopback-lat", seconds)?;
        self.set(&mut spec.machine_speed, "smpi/host-speed", |text| {
            (text != "auto")
                .then(|| above_zero(speed(text)?))
                .transpose()
        })
    }

    pub fn tune_scenario(mut self, scenario: &mut Scenario) -> Result<(), SettingError> {
        self.set(
            &mut scenario.measure_compute,
            "smpi/simulate-computation",
            switch,
        )?;
        self.set(&mut scenario.display_timing, "smpi/display-timing", switch)?;
        self.set(&mut scenario.clock_tick, "smpi/wtime", |text| {
            signed_seconds(text).map(|seconds| Span::from_seconds(seconds.max(0.0)))
        })?;
        match self.get("smpi/cpu-threshold", signed_seconds)? {
            // A negative threshold stands for infinity.
            Some(..0.0) => scenario.measure_compute = false,
            Some(floor) => scenario.compute_floor = Span::from_seconds(floor),
            None => {}
        }

        if let Some(bytes @ 1.0..) = self.get("smpi/auto-shared-malloc-thresh", signed_number)? {
            scenario.folding = Folding::From(bytes as u64);
        }
        // The other values choose among SimGrid's ways to fold.
        if self
            .values
            .get("smpi/shared-malloc")
            .is_some_and(|it| matches!(switch(&it.value), Ok(false)))
        {
            scenario.folding = Folding::Never;
        }

        self.set(&mut scenario.algorithms, "smpi/coll-selector", |name| {
            Algorithms::simgrid_selector(if name.is_empty() { "default" } else { name })
                .ok_or(SettingCause::UnknownSelector)
        })?;
        for key in COLLECTIVES.split(' ') {
            self.get(key, |name| match name {
                // The selector's choice stays.
                "" => Ok(()),
                name => scenario.algorithms.choose(&key["smpi/".len()..], name),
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

    /// SimGrid 3.32 reads the `smpi/` keys under its SMPI model, and the `network/` keys under LV08
    /// and CM02. Later releases make them aliases. So a form that only those releases take applies
    /// under any model: a table for a `network/` key, or one number for an `smpi/` key.
    fn tune_factors(&mut self, model: &mut Model) -> Result<(), SettingError> {
        let any: fn(f64) -> Result<f64, ValueError> = Ok;
        for (target, check, [smpi_key, network_key]) in [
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
            for (key, other) in [(smpi_key, network_key), (network_key, smpi_key)] {
                let Some(setting) = self.values.get(key) else {
                    continue;
                };
                let is_table = setting.value.contains(':');
                let is_ignored = match model.name {
                    models::SMPI => key == network_key && !is_table,
                    models::LV08 | models::CM02 => key == smpi_key && is_table,
                    _ => false,
                };
                if is_ignored {
                    self.warnings.push(format!(
                        "{key} has no effect under {} model, as in SimGrid 3.32; {other} has",
                        model.name
                    ));
                } else {
                    self.set(target, key, |text| factors(text, check))?;
                }
            }
        }
        Ok(())
    }

    fn get<T, E: Into<SettingCause>>(
        &self,
        key: &str,
        read: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, SettingError> {
        let read = |Setting { value, origin }: &Setting| {
            read(value).map_err(|cause| SettingError {
                origin: origin.clone(),
                cause: Box::new(cause.into()),
            })
        };
        self.values.get(key).map(read).transpose()
    }

    fn set<T, E: Into<SettingCause>>(
        &self,
        target: &mut T,
        key: &str,
        read: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<(), SettingError> {
        if let Some(value) = self.get(key, read)? {
            *target = value;
        }
        Ok(())
    }
}
