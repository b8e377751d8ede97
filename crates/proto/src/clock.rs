//! Real time, straight from the kernel.
//!
//! In a rank, we replace the C library's clock functions. Calling the real ones through ours
//! touches several pages of code, which are cold after every process switch.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

/// The monotonic clock's reading.
pub fn wall_time() -> Duration {
    let time = clock_gettime(ClockId::Monotonic);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The same as an instant. The first call must come while the C library's clock is still real.
pub fn now() -> Instant {
    static ORIGIN: LazyLock<(Instant, Duration)> = LazyLock::new(|| (Instant::now(), wall_time()));
    let (instant, reading) = *ORIGIN;
    instant + (wall_time() - reading)
}
