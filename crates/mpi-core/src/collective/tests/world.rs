//! Runs all ranks' schedules in one thread.

use std::collections::{BTreeMap, VecDeque};

use crate::contents::Contents;

use crate::Result;
use crate::collective::{Exchange, Execution, Progress, Schedule};

type Queues<T> = BTreeMap<(usize, usize), VecDeque<T>>;

struct Port<'a> {
    rank: usize,
    queues: &'a mut Queues<Contents>,
    moved: &'a mut bool,
}

impl Exchange for Port<'_> {
    fn send(&mut self, peer: usize, payload: Contents) {
        *self.moved = true;
        self.queues
            .entry((self.rank, peer))
            .or_default()
            .push_back(payload);
    }

    fn receive(&mut self, peer: usize) -> Option<Contents> {
        self.queues.get_mut(&(peer, self.rank))?.pop_front()
    }
}

pub fn execute(mut ranks: Vec<Execution>) -> Vec<Result<Vec<u8>>> {
    let mut queues = Queues::new();
    let (mut moved, mut waiting) = (true, false);
    while moved {
        (moved, waiting) = (false, false);
        for (rank, execution) in ranks.iter_mut().enumerate() {
            let mut port = Port {
                rank,
                queues: &mut queues,
                moved: &mut moved,
            };
            loop {
                match execution.advance(&mut port) {
                    Progress::NeedsUserOperator => execution.run_user_operator(),
                    progress => break waiting |= progress == Progress::Waiting,
                }
            }
        }
    }
    assert!(!waiting, "a rank waits for ever");
    assert!(
        queues.values().all(VecDeque::is_empty),
        "a message is never received"
    );
    ranks.into_iter().map(Execution::finish).collect()
}

/// Plays the rounds, and gives for each rank the set of ranks that it has waited for, directly
/// or not. A send completes only once its receive is posted.
pub fn play_with_rendezvous(schedules: &[Schedule]) -> Vec<u128> {
    let mut heard: Vec<u128> = (0..schedules.len()).map(|rank| 1 << rank).collect();
    let mut next_round = vec![0; schedules.len()];
    let mut unfinished = vec![0; schedules.len()];
    let (mut sends, mut receives) = (Queues::<u128>::new(), Queues::<()>::new());
    while let Some(rank) = (0..schedules.len())
        .find(|&rank| unfinished[rank] == 0 && next_round[rank] < schedules[rank].rounds())
    {
        let (schedule, round) = (&schedules[rank], next_round[rank]);
        next_round[rank] += 1;
        let mut pairs = Vec::new();
        for (peer, _) in schedule.sends(round) {
            sends
                .entry((rank, peer))
                .or_default()
                .push_back(heard[rank]);
            pairs.push((rank, peer));
        }
        for (peer, _) in schedule.receives(round) {
            receives.entry((peer, rank)).or_default().push_back(());
            pairs.push((peer, rank));
        }
        assert!(!pairs.is_empty(), "an empty round");
        unfinished[rank] = pairs.len();
        for pair @ (from, to) in pairs {
            let (sent, posted) = (
                sends.entry(pair).or_default(),
                receives.entry(pair).or_default(),
            );
            if !sent.is_empty() && posted.pop_front().is_some() {
                heard[to] |= sent.pop_front().unwrap();
                unfinished[from] -= 1;
                unfinished[to] -= 1;
            }
        }
    }
    assert!(unfinished.iter().all(|&count| count == 0), "deadlock");
    heard
}
