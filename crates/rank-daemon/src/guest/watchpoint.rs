//! Hardware watchpoints, which note the instructions that touch a byte and raise no signal.

use std::ffi::c_void;
use std::os::fd::{FromRawFd, OwnedFd};

use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::param::page_size;

// From `perf_event_open(2)`.
const TYPE_BREAKPOINT: u32 = 5;
const SAMPLE_IP: u64 = 1;
const EXCLUDE_KERNEL_AND_HYPERVISOR: u64 = 0b110_0000;
const ON_WRITES: u32 = 2;
const ON_READS_AND_WRITES: u32 = 3;
const CLOSE_ON_EXEC: u64 = 8;
const DATA_HEAD_OFFSET: usize = 1024;
const RECORD_SAMPLE: u32 = 9;

#[derive(Default)]
#[repr(C)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    wakeup_events: u32,
    breakpoint_type: u32,
    address: u64,
    length: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Sample {
    kind: u32,
    misc_and_size: u32,
    instruction: usize,
}

pub(crate) struct Watchpoint {
    /// The address of the event's two pages, which keep it alive without a file descriptor.
    pages: usize,
    samples_read: usize,
}

impl Watchpoint {
    /// For the calling thread. `None` if the kernel forbids it, or the thread has no register left.
    pub fn set(address: usize, on_reads: bool) -> Option<Self> {
        let attributes = Attributes {
            kind: TYPE_BREAKPOINT,
            size: size_of::<Attributes>() as u32,
            sample_period: 1,
            sample_type: SAMPLE_IP,
            flags: EXCLUDE_KERNEL_AND_HYPERVISOR,
            breakpoint_type: if on_reads {
                ON_READS_AND_WRITES
            } else {
                ON_WRITES
            },
            address: address as u64,
            length: 1,
            ..Attributes::default()
        };
        // SAFETY: the kernel only reads the attributes, and both the descriptor and the pages are new.
        unsafe {
            let fd = libc::syscall(
                libc::SYS_perf_event_open,
                &raw const attributes,
                0,
                -1,
                -1,
                CLOSE_ON_EXEC,
            );
            let fd = (fd >= 0).then(|| OwnedFd::from_raw_fd(fd as i32))?;
            let access = ProtFlags::READ | ProtFlags::WRITE;
            let pages = mmap(
                std::ptr::null_mut(),
                2 * page_size(),
                access,
                MapFlags::SHARED,
                fd,
                0,
            );
            pages.ok().map(|pages| Self {
                pages: pages.expose_provenance(),
                samples_read: 0,
            })
        }
    }

    /// For each access since the last look, the address after its instruction. A page of them is kept.
    pub fn new_accesses(&mut self) -> Vec<usize> {
        // SAFETY: the kernel has filled the second page up to the head, and never overwrites it.
        let samples = unsafe {
            let head = ((self.pages + DATA_HEAD_OFFSET) as *const usize).read_volatile();
            let first = (self.pages + page_size()) as *const Sample;
            std::slice::from_raw_parts(first, head.min(page_size()) / size_of::<Sample>())
        };
        let samples = samples.iter().take_while(|it| it.kind == RECORD_SAMPLE);
        let new = Vec::from_iter(samples.skip(self.samples_read).map(|it| it.instruction));
        self.samples_read += new.len();
        new
    }
}

impl Drop for Watchpoint {
    fn drop(&mut self) {
        // SAFETY: the pages are ours, and nothing refers to them.
        _ = unsafe { munmap(self.pages as *mut c_void, 2 * page_size()) };
    }
}
