//! The predefined reduction operators, on packed bytes (MPI 5.0, section 6.9.2).

mod kernel;
mod number;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::sync::Arc;

use kernel::Kernels;
pub use kernel::{FloatKernels, WideFloats};
pub use number::Number;
use serde::{Deserialize, Serialize};

use crate::datatype::{Element, Family, Layout, Predefined};
use crate::reducer::{Combine, Reducer};
use crate::{ErrorClass, Result};

macro_rules! operators {
    ($($variant:ident = $code:literal, $name:literal;)*) => {
        /// A predefined operator, numbered as its handle in the standard ABI.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Operator {
            $($variant = $code,)*
        }

        impl Operator {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

operators! {
    Sum = 0x21, "MPI_SUM";
    Min = 0x22, "MPI_MIN";
    Max = 0x23, "MPI_MAX";
    Product = 0x24, "MPI_PROD";
    BitAnd = 0x28, "MPI_BAND";
    BitOr = 0x29, "MPI_BOR";
    BitXor = 0x2a, "MPI_BXOR";
    And = 0x30, "MPI_LAND";
    Or = 0x31, "MPI_LOR";
    Xor = 0x32, "MPI_LXOR";
    MinLoc = 0x38, "MPI_MINLOC";
    MaxLoc = 0x39, "MPI_MAXLOC";
    Replace = 0x3c, "MPI_REPLACE";
    NoOp = 0x3d, "MPI_NO_OP";
}

impl Operator {
    /// Whether only one-sided calls may use it. These two are also the ones that do not commute.
    pub fn is_one_sided_only(self) -> bool {
        matches!(self, Self::Replace | Self::NoOp)
    }

    /// The standard's table. Like MPICH, we also take characters as integers, and any integer as
    /// a logical.
    fn accepts(self, scalar: Predefined) -> bool {
        use Family::{Byte, Floating, Integer, Logical};
        match self {
            Self::Sum | Self::Product => matches!(scalar.family(), Integer | Floating),
            Self::Min | Self::Max => scalar.is_ordered(),
            Self::BitAnd | Self::BitOr | Self::BitXor => matches!(scalar.family(), Integer | Byte),
            Self::And | Self::Or | Self::Xor => matches!(scalar.family(), Integer | Logical),
            Self::MinLoc | Self::MaxLoc | Self::Replace | Self::NoOp => false,
        }
    }

    /// Binds the operator to data that is made of one predefined type.
    pub fn bind(self, layout: &Layout, wide: &WideFloats) -> Result<Reducer> {
        let refusal = |what: &dyn std::fmt::Display| {
            ErrorClass::Op.because(format!("{} is not defined on {what}", self.name()))
        };
        let combine: Arc<Combine> = match (self, layout.element()) {
            (Self::Replace, _) => Arc::new(|input, output| output.copy_from_slice(input)),
            (Self::NoOp, _) => Arc::new(|_, _| {}),
            (_, None) if layout.size() == 0 => Arc::new(|_, _| {}),
            (_, None) => return Err(refusal(&"a datatype that mixes predefined types")),
            (_, Some(element)) => self.on(element, wide).ok_or_else(|| refusal(&element))?,
        };
        Ok(Reducer {
            combine,
            commutative: !self.is_one_sided_only(),
            calls_user: false,
        })
    }

    fn on(self, element: Element, wide: &WideFloats) -> Option<Arc<Combine>> {
        let (value, index) = match element {
            Element::Pair { value, index } => (value, index),
            Element::Scalar(scalar) if self.accepts(scalar) => {
                return Some(Arc::new((Kernels::of(scalar.format(), wide)?.select)(
                    self,
                )?));
            }
            Element::Scalar(_) => return None,
        };
        let wanted = match self {
            Self::MinLoc => Ordering::Less,
            Self::MaxLoc => Ordering::Greater,
            _ => return None,
        };
        let compare_values = Kernels::of(value.format(), wide)?.compare;
        let compare_indices = Kernels::of(index.format(), wide)?.compare;
        let (split, size) = (value.size(), element.size());
        Some(Arc::new(move |input, output| {
            for (left, right) in input.chunks_exact(size).zip(output.chunks_exact_mut(size)) {
                let (x, y) = (&left[..split], &right[..split]);
                // As for MPI_MIN and MPI_MAX, a NaN wins.
                let is_nan = |value| compare_values(value, value).is_none();
                let first =
                    || compare_indices(&left[split..], &right[split..]) == Some(Ordering::Less);
                let left_wins = match compare_values(x, y) {
                    Some(Ordering::Equal) => first(),
                    Some(order) => order == wanted,
                    None => is_nan(x) && (!is_nan(y) || first()),
                };
                if left_wins {
                    right.copy_from_slice(left);
                }
            }
        }))
    }
}
