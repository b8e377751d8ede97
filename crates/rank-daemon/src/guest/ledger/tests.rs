use super::regions::BARRIER_COST;
use super::*;

const MILLI: Duration = Duration::from_millis(1);

fn threads(count: i32, cores: Option<u32>) -> Ledger {
    let mut ledger = Ledger {
        millicores: cores.map(|cores| cores * 1000),
        ..Ledger::default()
    };
    for id in 1..=count {
        ledger.entry_of(Pid::from_raw(id).unwrap(), Duration::default);
    }
    ledger
}

fn work(ledger: &mut Ledger, thread: usize, millis: u32) {
    ledger.count(thread, ledger.threads[thread].cpu + MILLI * millis);
}

/// Four threads really run one after the other, and each spins at the end.
fn region(cores: Option<u32>, body: impl Fn(&mut Ledger, usize)) -> Duration {
    let mut ledger = threads(4, cores);
    let region = ledger.fork(0);
    for thread in 0..4 {
        ledger.enter(thread, region, thread, 4);
        body(&mut ledger, thread);
        ledger.arrive(thread, true);
        work(&mut ledger, thread, 1000);
    }
    ledger.join(0, region);
    ledger.charge_all() - BARRIER_COST
}

#[test]
fn cores_bound_what_threads_achieve() {
    for (cores, millis) in [(None, 2), (Some(16), 2), (Some(2), 4), (Some(1), 8)] {
        assert_eq!(
            region(cores, |it, thread| work(it, thread, 2)),
            MILLI * millis
        );
    }
}

#[test]
fn work_under_one_lock_is_serial() {
    let locked = |lock_of: fn(usize) -> usize| {
        region(None, |ledger, thread| {
            ledger.acquire(thread, lock_of(thread));
            work(ledger, thread, 2);
            ledger.release(thread, lock_of(thread));
        })
    };
    assert_eq!((locked(|_| 7), locked(|own| own)), (MILLI * 8, MILLI * 2));
}

#[test]
fn chunks_that_one_thread_really_took_are_shared_out() {
    let time = region(None, |ledger, thread| {
        for _ in (0..9).filter(|_| thread == 0) {
            work(ledger, thread, 1);
            ledger.end_chunk(thread);
            ledger.turn_to(thread, Doing::Working);
        }
    });
    assert_eq!(time, MILLI * 3);
}

#[test]
fn a_thread_that_starts_after_a_join_comes_after_the_one_joined() {
    let mut ledger = threads(1, None);
    for id in 2..5 {
        let origin = ledger.origin_for_child(0);
        let child = ledger.entry_of(Pid::from_raw(id).unwrap(), Duration::default);
        ledger.start(child, origin);
        work(&mut ledger, child, 5);
        ledger.end(child, 1);
        ledger.follow_ended(0, 1);
    }
    assert_eq!(ledger.charge_all(), MILLI * 15);
}
