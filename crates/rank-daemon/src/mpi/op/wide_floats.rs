//! `long double` and quadruple precision, which Rust lacks, through `wide_floats.c`.

use std::cmp::Ordering;

use smpi_mpi_core::operator::{FloatKernels, Number, WideFloats};

pub static WIDE_FLOATS: WideFloats = WideFloats {
    extended: FloatKernels::of::<Extended>(),
    quad: FloatKernels::of::<Quad>(),
};

macro_rules! wide_float {
    ($float:ident, $at_most:ident, $($operation:ident = $kernel:ident),*) => {
        #[derive(Clone, Copy)]
        #[repr(C)]
        struct $float([u8; 16]);

        // SAFETY: the kernels take and return values, and any bits are a number or a NaN.
        unsafe extern "C" {
            safe fn $at_most(left: $float, right: $float) -> bool;
            $(safe fn $kernel(left: $float, right: $float) -> $float;)*
        }

        impl Number for $float {
            const SIZE: usize = 16;

            fn load(bytes: &[u8]) -> Self {
                Self(bytes.try_into().expect("the size of one value"))
            }

            fn store(self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.0);
            }

            $(fn $operation(self, other: Self) -> Self {
                $kernel(self, other)
            })*

            fn compare(self, other: Self) -> Option<Ordering> {
                let (below, above) = ($at_most(self, other), $at_most(other, self));
                (below || above).then(|| above.cmp(&below))
            }
        }
    };
}

wide_float!(
    Extended,
    smpi_extended_at_most,
    plus = smpi_extended_plus,
    minus = smpi_extended_minus,
    times = smpi_extended_times
);
wide_float!(
    Quad,
    smpi_quad_at_most,
    plus = smpi_quad_plus,
    minus = smpi_quad_minus,
    times = smpi_quad_times
);
