//! One point of a study, from replays of a recording.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use smpi_mpi_core::time::Span;
use smpi_scenario::{Net, NetworkArgs};

use crate::findings::{Activity, Breakdown, Call, Cost, Findings};
use crate::input::Input;
use crate::recording::Closure;
use crate::region::{Region, RegionArgs};
use crate::replay::Playback;

/// With more choices than one in so many records, a replay elsewhere is only an estimate.
const RECORDS_PER_CHOICE: u64 = 100;

pub struct Recorded {
    input: Input,
    region: Region,
}

pub struct Measure {
    pub time: Span,
    /// These four add up to the time. They follow the efficiencies of the POP project: the average
    /// rank's work, the busiest rank's further work, the further time on a free network, and the rest.
    pub computing: Span,
    pub imbalance: Span,
    pub dependencies: Span,
    pub transfer: Span,
    /// A replay of the same recording on another network would be a good stand-in for a live run.
    pub is_portable: bool,
    pub warnings: Vec<String>,
    pub(super) work: BTreeMap<(Call, Call), Work>,
    /// Of the average rank.
    pub(super) calls: BTreeMap<Call, Breakdown>,
}

/// The work at one place of the program.
#[derive(Clone, Copy, Default)]
pub(super) struct Work {
    pub mean: Span,
    pub critical: Span,
    pub busiest_rank: usize,
    /// What that rank has more than the next.
    pub surplus: Span,
}

impl Recorded {
    pub fn open(path: &Path, region: RegionArgs) -> Result<Self> {
        let input = Input::open(path)?;
        let region = region.region_of(&input)?;
        Ok(Self { input, region })
    }

    /// Whether the file holds a run that ended well.
    pub fn is_whole(path: &Path) -> bool {
        let closure = Input::open(path).and_then(|input| input.reader()?.closure());
        matches!(closure, Ok(Closure::Complete))
    }

    pub fn measure(&self, net: &Option<Net>) -> Result<Measure> {
        let (input, ranks) = (&self.input, self.input.subject.ranks);
        let network = NetworkArgs {
            net: net.clone(),
            ..input.subject.network.clone()
        };
        let mut playback = Playback::new(input, input.scenario(&network)?)?;
        let findings = playback.findings(ranks, self.region.clone())?;
        let mut scenario = input.scenario(&network)?;
        scenario.network.make_free();
        let on_free = Playback::new(input, scenario)?.findings(ranks, self.region.clone())?;

        let (player, time) = (&playback.player, findings.total);
        let computing = findings.breakdown().own().min(time);
        let most = findings.ranks.iter().map(|rank| rank.total.own()).max();
        let most = most.unwrap_or_default().clamp(computing, time);
        let free = on_free.total.clamp(most, time);
        // With computing off, a live run is cheap and nothing else stands between us and exactness.
        let tolerated = match player.timeline.measures_compute() {
            true => player.records / RECORDS_PER_CHOICE,
            false => 0,
        };
        let mean = |call: &crate::findings::CallUsage| {
            let mut mean = Breakdown::default();
            for activity in Activity::ALL {
                mean[activity] = findings.mean(call.usage.time[activity]);
            }
            (call.call.clone(), mean)
        };
        Ok(Measure {
            time,
            computing,
            imbalance: Span(most.0 - computing.0),
            dependencies: Span(free.0 - most.0),
            transfer: Span(time.0 - free.0),
            is_portable: player.choices <= tolerated,
            warnings: [
                playback.warnings(input, None),
                input.measuring.warnings(&player.timeline),
            ]
            .concat(),
            work: work_of(&findings, &on_free),
            calls: findings.calls.iter().map(mean).collect(),
        })
    }
}

fn work_of(findings: &Findings, on_free: &Findings) -> BTreeMap<(Call, Call), Work> {
    let name = |of: &Findings, (from, to)| (of.call(from).clone(), of.call(to).clone());
    let mut by_place = BTreeMap::<_, Vec<_>>::new();
    for (rank, work) in findings.work.iter().enumerate() {
        for (place, span) in work {
            by_place.entry(*place).or_default().push((*span, rank));
        }
    }
    let summarise = |(place, mut ranks): (_, Vec<(Span, usize)>)| {
        ranks.sort_unstable_by(|a, b| b.cmp(a));
        let work = Work {
            mean: findings.mean(ranks.iter().fold(Span::ZERO, |sum, it| sum + it.0)),
            critical: Span::ZERO,
            busiest_rank: ranks[0].1,
            surplus: Span(ranks[0].0.0 - ranks.get(1).map_or(0, |next| next.0.0)),
        };
        (name(findings, place), work)
    };
    let mut work: BTreeMap<_, _> = by_place.into_iter().map(summarise).collect();
    for (step, span) in &on_free.critical_path {
        if matches!(step.cost, Cost::Computing | Cost::Elsewhere) {
            work.entry(name(on_free, (step.call, step.until)))
                .or_default()
                .critical += *span;
        }
    }
    work
}
