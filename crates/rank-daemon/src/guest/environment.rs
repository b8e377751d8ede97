//! Keeps the library's arithmetic apart from the program's floating-point environment.
//!
//! A program may turn on traps, change the rounding mode, or test the exception flags. Our code
//! and quinn's assume the defaults, and raise flags of their own. Crossing between the two also
//! tells ThreadSanitizer whose code runs.

use std::cell::Cell;

use self::registers::Registers;
use super::thread_sanitizer;

thread_local! {
    /// The program's environment, while the library's is in force on this thread.
    static SAVED: Cell<Option<Registers>> = const { Cell::new(None) };
}

/// While this lives, the thread has the default environment. Dropping it brings back the
/// program's, flags included.
#[must_use]
pub struct LibraryEnvironment {
    outer: Option<Registers>,
}

impl LibraryEnvironment {
    #[inline]
    pub fn enter() -> Self {
        Self {
            outer: SAVED.replace(Some(leave_program())),
        }
    }
}

impl Drop for LibraryEnvironment {
    #[inline]
    fn drop(&mut self) {
        if let Some(program) = SAVED.replace(self.outer) {
            return_to_program(program);
        }
    }
}

#[inline]
fn leave_program() -> Registers {
    thread_sanitizer::enter_library();
    Registers::switch_to_defaults()
}

#[inline]
fn return_to_program(registers: Registers) {
    registers.restore();
    thread_sanitizer::leave_library();
}

/// Runs one of the program's callbacks in the program's environment, and keeps what it changes.
pub fn run_as_program<T>(callback: impl FnOnce() -> T) -> T {
    struct BackToLibrary;
    impl Drop for BackToLibrary {
        fn drop(&mut self) {
            SAVED.set(Some(leave_program()));
        }
    }
    // A guard, since a C++ callback may throw.
    let _back = SAVED.take().map(|program| {
        return_to_program(program);
        BackToLibrary
    });
    callback()
}

/// Reading these registers is cheap and writing them is not, so each is written only if it differs.
/// `fegetenv` and `fesetenv` would take longer than a small message's other work.
#[cfg(target_arch = "x86_64")]
mod registers {
    use std::arch::asm;

    const SSE_FLAGS: u32 = 0x3f;
    const SSE_DEFAULTS: u32 = 0x1f80;
    const X87_FLAGS: u16 = 0x3f;
    const X87_DEFAULTS: u16 = 0x37f;

    /// The x87 unit computes `long double`.
    #[derive(Clone, Copy)]
    pub struct Registers {
        sse: u32,
        x87_control: u16,
        x87_status: u16,
    }

    impl Registers {
        #[inline]
        fn read() -> Self {
            let (mut sse, mut x87_control) = (0u32, 0u16);
            let x87_status;
            // SAFETY: each instruction stores one register in a variable of its size.
            unsafe {
                asm!(
                    "stmxcsr [{}]", "fnstcw [{}]", "fnstsw ax",
                    in(reg) &raw mut sse, in(reg) &raw mut x87_control, out("ax") x87_status,
                    options(nostack),
                );
            }
            Self {
                sse,
                x87_control,
                x87_status,
            }
        }

        /// Returns what the registers held.
        #[inline]
        pub fn switch_to_defaults() -> Self {
            let before = Self::read();
            let defaults = Self {
                sse: SSE_DEFAULTS | (before.sse & SSE_FLAGS),
                x87_control: X87_DEFAULTS,
                ..before
            };
            defaults.replace(before);
            before
        }

        #[inline]
        pub fn restore(self) {
            self.replace(Self::read());
        }

        #[inline]
        fn replace(self, current: Self) {
            if self.sse != current.sse {
                // SAFETY: the value was read from this register, or is its default.
                unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const self.sse, options(nostack)) };
            }
            if self.x87_control != current.x87_control
                || (self.x87_status ^ current.x87_status) & X87_FLAGS != 0
            {
                self.write_x87();
            }
        }

        /// The status word can be written only as part of the unit's 28-byte environment.
        #[cold]
        fn write_x87(self) {
            let mut environment = [0u16; 14];
            // SAFETY: the array has the environment's size.
            unsafe { asm!("fnstenv [{}]", in(reg) &raw mut environment, options(nostack)) };
            environment[0] = self.x87_control;
            environment[2] = (environment[2] & !X87_FLAGS) | (self.x87_status & X87_FLAGS);
            // SAFETY: it is the environment just stored, with words that were read from the unit.
            unsafe { asm!("fldenv [{}]", in(reg) &raw const environment, options(nostack)) };
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod registers {
    use std::arch::asm;

    #[derive(Clone, Copy)]
    pub struct Registers {
        control: u64,
        status: u64,
    }

    impl Registers {
        /// Returns what the registers held.
        pub fn switch_to_defaults() -> Self {
            let (control, status);
            // SAFETY: both registers may be read at any time.
            unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status) };
            Self { control: 0, status }.restore();
            Self { control, status }
        }

        pub fn restore(self) {
            // SAFETY: the values were read from these registers, or are their defaults.
            unsafe {
                asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) self.control, in(reg) self.status);
            }
        }
    }
}
