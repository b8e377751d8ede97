//! Asks the kernel whether any of the program's threads can run, or can be woken from outside.

use std::fs;
use std::io::Read;
use std::mem::MaybeUninit;

use rustix::io::Errno;
use rustix::process::{WaitId, WaitIdOptions, waitid};
use rustix::thread::Pid;

use super::threads;

/// Ordered from the least awake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ThreadState {
    /// It waits, with no time limit, for another thread of this process.
    Parked,
    /// It waits for something else: a timer, a pipe, a disk, another process.
    Asleep,
    /// It runs, or waits for a core.
    Runnable,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// A thread that another process or a signal could wake may look parked.
    Quick,
    /// It reads the process's memory map, which takes far longer.
    Thorough,
}

/// The state of the most awake thread, of those that are not `excepted`.
pub(crate) fn survey(depth: Depth, excepted: impl Fn(Pid) -> bool) -> ThreadState {
    let Some(ids) = threads::all() else {
        return ThreadState::Runnable;
    };
    match ids
        .filter(|id| !excepted(*id))
        .map(|id| state_of(id, depth))
        .max()
    {
        // A signal's handler may post a semaphore.
        Some(ThreadState::Parked) if depth == Depth::Thorough && expects_signal() => {
            ThreadState::Asleep
        }
        state => state.unwrap_or(ThreadState::Parked),
    }
}

pub(crate) fn is_runnable(id: Pid) -> bool {
    state_of(id, Depth::Quick) == ThreadState::Runnable
}

/// The file holds "running", or the number and arguments of the system call in which the thread is.
fn state_of(id: Pid, depth: Depth) -> ThreadState {
    // One read takes it all, and each read makes the kernel stop to look at the thread.
    let mut text = [0; 256];
    let length = fs::File::open(format!("/proc/self/task/{}/syscall", id.as_raw_nonzero()))
        .and_then(|mut file| file.read(&mut text));
    let call = String::from_utf8_lossy(&text[..length.unwrap_or(0)]);
    match call.split_whitespace().collect::<Vec<_>>()[..] {
        ["running"] => ThreadState::Runnable,
        [number, address, operation, _, "0x0", ..]
            if number.parse() == Ok(libc::SYS_futex)
                && (depth == Depth::Quick || is_private(address, operation)) =>
        {
            ThreadState::Parked
        }
        _ => ThreadState::Asleep,
    }
}

fn hexadecimal(text: &str) -> Option<usize> {
    usize::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

/// Whether only this process can wake a futex. `pthread_join` omits the flag that says so, so
/// without it the memory decides.
fn is_private(address: &str, operation: &str) -> bool {
    let has_flag = |operation| operation & libc::FUTEX_PRIVATE_FLAG as usize != 0;
    hexadecimal(operation).is_some_and(has_flag)
        || hexadecimal(address).and_then(is_in_shared_memory) == Some(false)
}

/// Each line starts like `7f00-7f10 rw-s`, where the last letter is `s` for a shared mapping.
fn is_in_shared_memory(address: usize) -> Option<bool> {
    let mappings = fs::read("/proc/self/maps").ok()?;
    String::from_utf8_lossy(&mappings).lines().find_map(|line| {
        let mut fields = line.split(['-', ' ']);
        let range = hexadecimal(fields.next()?)?..hexadecimal(fields.next()?)?;
        let permissions = line.split(' ').nth(1)?;
        range.contains(&address).then(|| permissions.ends_with('s'))
    })
}

/// Whether an alarm is set, or the program handles signals from a child that it has.
fn expects_signal() -> bool {
    let is_handled = |signal| {
        let mut action = MaybeUninit::<libc::sigaction>::zeroed();
        // SAFETY: it only reads the action into the variable, for which zero bytes are valid too.
        let handler = unsafe {
            libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
            action.assume_init().sa_sigaction
        };
        handler != libc::SIG_DFL && handler != libc::SIG_IGN
    };
    let mut alarm = MaybeUninit::<libc::itimerval>::zeroed();
    // SAFETY: it only reads the timer into the variable, for which zero bytes are valid too.
    let left = unsafe {
        libc::syscall(libc::SYS_getitimer, libc::ITIMER_REAL, alarm.as_mut_ptr());
        alarm.assume_init().it_value
    };
    ((left.tv_sec, left.tv_usec) != (0, 0) && is_handled(libc::SIGALRM))
        || (has_children()
            && [libc::SIGCHLD, libc::SIGUSR1, libc::SIGUSR2]
                .into_iter()
                .any(is_handled))
}

/// Reaps none of them.
pub(crate) fn has_children() -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(waitid(WaitId::All, options), Err(Errno::CHILD))
}
