//! The named datatypes, as on 64-bit Linux with Fortran's default kinds.

use serde::{Deserialize, Serialize};

/// The floating-point formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float {
    Half,
    Single,
    Double,
    /// C's `long double`: 80 bits padded to 16 bytes on x86-64, elsewhere the same as `Quad`.
    Extended,
    Quad,
}

impl Float {
    pub const fn size(self) -> usize {
        match self {
            Self::Half => 2,
            Self::Single => 4,
            Self::Double => 8,
            Self::Extended | Self::Quad => 16,
        }
    }
}

/// How a value lies in memory. Integers give their size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Signed(usize),
    Unsigned(usize),
    Real(Float),
    Complex(Float),
    /// A C structure of a value and an index.
    Pair(Predefined, Predefined),
    Marker,
}

/// The groups by which the standard says which operator takes which type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Integer,
    Floating,
    Logical,
    Byte,
    Other,
}

macro_rules! predefined {
    ($($variant:ident = $code:literal, $name:literal, $format:expr, $family:ident;)*) => {
        /// A named datatype.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Predefined {
            $($variant,)*
        }

        impl Predefined {
            /// In the order of the variants.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The handle's value in the standard ABI.
            pub const fn code(self) -> u32 {
                match self {
                    $(Self::$variant => $code,)*
                }
            }

            #[inline]
            pub const fn from_code(code: u32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub const fn format(self) -> Format {
                use {Float::*, Format::*};
                match self {
                    $(Self::$variant => $format,)*
                }
            }

            pub const fn family(self) -> Family {
                match self {
                    $(Self::$variant => Family::$family,)*
                }
            }
        }
    };
}

predefined! {
    Aint = 0x201, "MPI_AINT", Signed(8), Integer;
    Count = 0x202, "MPI_COUNT", Signed(8), Integer;
    Offset = 0x203, "MPI_OFFSET", Signed(8), Integer;
    Packed = 0x207, "MPI_PACKED", Unsigned(1), Other;
    Short = 0x208, "MPI_SHORT", Signed(2), Integer;
    Int = 0x209, "MPI_INT", Signed(4), Integer;
    Long = 0x20a, "MPI_LONG", Signed(8), Integer;
    LongLong = 0x20b, "MPI_LONG_LONG_INT", Signed(8), Integer;
    UnsignedShort = 0x20c, "MPI_UNSIGNED_SHORT", Unsigned(2), Integer;
    UnsignedInt = 0x20d, "MPI_UNSIGNED", Unsigned(4), Integer;
    UnsignedLong = 0x20e, "MPI_UNSIGNED_LONG", Unsigned(8), Integer;
    UnsignedLongLong = 0x20f, "MPI_UNSIGNED_LONG_LONG", Unsigned(8), Integer;
    Float = 0x210, "MPI_FLOAT", Real(Single), Floating;
    FloatComplex = 0x212, "MPI_C_COMPLEX", Complex(Single), Floating;
    CxxFloatComplex = 0x213, "MPI_CXX_FLOAT_COMPLEX", Complex(Single), Floating;
    Double = 0x214, "MPI_DOUBLE", Real(Double), Floating;
    DoubleComplex = 0x216, "MPI_C_DOUBLE_COMPLEX", Complex(Double), Floating;
    CxxDoubleComplex = 0x217, "MPI_CXX_DOUBLE_COMPLEX", Complex(Double), Floating;
    Logical = 0x218, "MPI_LOGICAL", Signed(4), Logical;
    Integer = 0x219, "MPI_INTEGER", Signed(4), Integer;
    Real = 0x21a, "MPI_REAL", Real(Single), Floating;
    Complex = 0x21b, "MPI_COMPLEX", Complex(Single), Floating;
    DoublePrecision = 0x21c, "MPI_DOUBLE_PRECISION", Real(Double), Floating;
    FortranDoubleComplex = 0x21d, "MPI_DOUBLE_COMPLEX", Complex(Double), Floating;
    Character = 0x21e, "MPI_CHARACTER", Unsigned(1), Integer;
    LongDouble = 0x220, "MPI_LONG_DOUBLE", Real(Extended), Floating;
    LongDoubleComplex = 0x224, "MPI_C_LONG_DOUBLE_COMPLEX", Complex(Extended), Floating;
    CxxLongDoubleComplex = 0x225, "MPI_CXX_LONG_DOUBLE_COMPLEX", Complex(Extended), Floating;
    FloatInt = 0x228, "MPI_FLOAT_INT", Pair(Self::Float, Self::Int), Other;
    DoubleInt = 0x229, "MPI_DOUBLE_INT", Pair(Self::Double, Self::Int), Other;
    LongInt = 0x22a, "MPI_LONG_INT", Pair(Self::Long, Self::Int), Other;
    TwoInt = 0x22b, "MPI_2INT", Pair(Self::Int, Self::Int), Other;
    ShortInt = 0x22c, "MPI_SHORT_INT", Pair(Self::Short, Self::Int), Other;
    LongDoubleInt = 0x22d, "MPI_LONG_DOUBLE_INT", Pair(Self::LongDouble, Self::Int), Other;
    TwoReal = 0x230, "MPI_2REAL", Pair(Self::Real, Self::Real), Other;
    TwoDoublePrecision = 0x231, "MPI_2DOUBLE_PRECISION",
        Pair(Self::DoublePrecision, Self::DoublePrecision), Other;
    TwoInteger = 0x232, "MPI_2INTEGER", Pair(Self::Integer, Self::Integer), Other;
    Bool = 0x238, "MPI_C_BOOL", Unsigned(1), Logical;
    CxxBool = 0x239, "MPI_CXX_BOOL", Unsigned(1), Logical;
    Wchar = 0x23c, "MPI_WCHAR", Unsigned(4), Other;
    Int8 = 0x240, "MPI_INT8_T", Signed(1), Integer;
    Uint8 = 0x241, "MPI_UINT8_T", Unsigned(1), Integer;
    Char = 0x243, "MPI_CHAR", if std::ffi::c_char::MIN == 0 { Unsigned(1) } else { Signed(1) }, Integer;
    SignedChar = 0x244, "MPI_SIGNED_CHAR", Signed(1), Integer;
    UnsignedChar = 0x245, "MPI_UNSIGNED_CHAR", Unsigned(1), Integer;
    Byte = 0x247, "MPI_BYTE", Unsigned(1), Byte;
    Int16 = 0x248, "MPI_INT16_T", Signed(2), Integer;
    Uint16 = 0x249, "MPI_UINT16_T", Unsigned(2), Integer;
    Int32 = 0x250, "MPI_INT32_T", Signed(4), Integer;
    Uint32 = 0x251, "MPI_UINT32_T", Unsigned(4), Integer;
    Int64 = 0x258, "MPI_INT64_T", Signed(8), Integer;
    Uint64 = 0x259, "MPI_UINT64_T", Unsigned(8), Integer;
    Logical1 = 0x2c0, "MPI_LOGICAL1", Signed(1), Logical;
    Integer1 = 0x2c1, "MPI_INTEGER1", Signed(1), Integer;
    Logical2 = 0x2c8, "MPI_LOGICAL2", Signed(2), Logical;
    Integer2 = 0x2c9, "MPI_INTEGER2", Signed(2), Integer;
    Real2 = 0x2ca, "MPI_REAL2", Real(Half), Floating;
    Logical4 = 0x2d0, "MPI_LOGICAL4", Signed(4), Logical;
    Integer4 = 0x2d1, "MPI_INTEGER4", Signed(4), Integer;
    Real4 = 0x2d2, "MPI_REAL4", Real(Single), Floating;
    Complex4 = 0x2d3, "MPI_COMPLEX4", Complex(Half), Floating;
    Logical8 = 0x2d8, "MPI_LOGICAL8", Signed(8), Logical;
    Integer8 = 0x2d9, "MPI_INTEGER8", Signed(8), Integer;
    Real8 = 0x2da, "MPI_REAL8", Real(Double), Floating;
    Complex8 = 0x2db, "MPI_COMPLEX8", Complex(Single), Floating;
    Logical16 = 0x2e0, "MPI_LOGICAL16", Signed(16), Logical;
    Integer16 = 0x2e1, "MPI_INTEGER16", Signed(16), Integer;
    Real16 = 0x2e2, "MPI_REAL16", Real(Quad), Floating;
    Complex16 = 0x2e3, "MPI_COMPLEX16", Complex(Double), Floating;
    Complex32 = 0x2eb, "MPI_COMPLEX32", Complex(Quad), Floating;
    // MPI 3 removed the markers, so the standard ABI has no values for them.
    LowerBound = 0x2fe, "MPI_LB", Marker, Other;
    UpperBound = 0x2ff, "MPI_UB", Marker, Other;
    // It has none either for the half precision that MPICH and Open MPI add to C.
    Float16 = 0x2fd, "MPI_FLOAT16_T", Real(Half), Floating;
}

impl Predefined {
    /// Bytes of data, without a pair's padding.
    pub const fn size(self) -> usize {
        match self.format() {
            Format::Signed(size) | Format::Unsigned(size) => size,
            Format::Real(float) => float.size(),
            Format::Complex(float) => 2 * float.size(),
            Format::Pair(value, index) => value.size() + index.size(),
            Format::Marker => 0,
        }
    }

    /// The alignment of a scalar.
    pub(super) const fn alignment(self) -> usize {
        match self.format() {
            Format::Complex(float) => float.size(),
            _ => self.size(),
        }
    }

    /// Whether the values are ordered, as `MPI_MAX` and `MPI_MAXLOC` need.
    pub fn is_ordered(self) -> bool {
        self.family() == Family::Integer || matches!(self.format(), Format::Real(_))
    }
}

/// What a predefined operator takes as one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Element {
    Scalar(Predefined),
    Pair {
        value: Predefined,
        index: Predefined,
    },
}

impl Element {
    /// Bytes when packed.
    pub const fn size(self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.size(),
            Self::Pair { value, index } => value.size() + index.size(),
        }
    }
}

impl std::fmt::Display for Element {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Scalar(scalar) => f.write_str(scalar.name()),
            Self::Pair { value, index } => {
                write!(f, "pairs of {} and {}", value.name(), index.name())
            }
        }
    }
}
