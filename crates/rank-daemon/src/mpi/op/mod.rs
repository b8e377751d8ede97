//! Reduction operators.

mod user;
mod wide_floats;

use std::sync::Arc;

use smpi_mpi_core::operator::Operator;
use smpi_mpi_core::reducer::Reducer;
use smpi_mpi_core::{ErrorClass, Result, allocation, ensure};

use self::user::BoundFunction;
pub(super) use self::wide_floats::WIDE_FLOATS;
use super::{Buffer, BufferMut, Datatype, Scalar};

type Function = dyn Fn(&Buffer, &mut BufferMut) -> Result<()> + Send + Sync;

#[derive(Clone)]
pub struct Op(Inner);

#[derive(Clone)]
enum Inner {
    Predefined(Operator),
    User {
        function: Arc<Function>,
        commutative: bool,
    },
}

/// Any of the predefined operators.
impl From<Operator> for Op {
    fn from(operator: Operator) -> Self {
        Self(Inner::Predefined(operator))
    }
}

impl Op {
    pub const SUM: Self = Self(Inner::Predefined(Operator::Sum));
    pub const PRODUCT: Self = Self(Inner::Predefined(Operator::Product));
    pub const MIN: Self = Self(Inner::Predefined(Operator::Min));
    pub const MAX: Self = Self(Inner::Predefined(Operator::Max));
    pub const REPLACE: Self = Self(Inner::Predefined(Operator::Replace));
    pub const NO_OP: Self = Self(Inner::Predefined(Operator::NoOp));

    /// An operator on values of one type. The left operand comes from the lower ranks.
    pub fn new<T: Scalar>(
        commutative: bool,
        function: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Self {
        Self::on_buffers(commutative, move |input, output| {
            let mut results = output.as_buffer().to_vec::<T>()?;
            for (left, right) in input.to_vec()?.into_iter().zip(&mut results) {
                *right = function(left, *right);
            }
            Buffer::from(&results).copy_to(output)
        })
    }

    /// An operator on items of any datatype. `function` replaces each item of its second buffer by
    /// (the item of the first) op (itself). It runs only inside MPI calls, and may make some itself.
    pub fn on_buffers(
        commutative: bool,
        function: impl Fn(&Buffer, &mut BufferMut) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self(Inner::User {
            function: Arc::new(function),
            commutative,
        })
    }

    pub fn name(&self) -> &'static str {
        match self.0 {
            Inner::Predefined(operator) => operator.name(),
            Inner::User { .. } if self.is_commutative() => {
                "a commutative operator of the program's"
            }
            Inner::User { .. } => "an operator of the program's",
        }
    }

    pub fn is_commutative(&self) -> bool {
        match self.0 {
            Inner::Predefined(operator) => !operator.is_one_sided_only(),
            Inner::User { commutative, .. } => commutative,
        }
    }

    /// Whether an accumulate reads its origin, as all do but [`Self::NO_OP`].
    pub fn takes_operands(&self) -> bool {
        !matches!(self.0, Inner::Predefined(Operator::NoOp))
    }

    /// Replaces each item of `output` by (the item of `input`) op (itself).
    pub fn reduce_local(&self, input: &Buffer, output: &mut BufferMut) -> Result<()> {
        let same = output.as_buffer();
        ensure!(
            input.address() != same.address() || input.size() == 0,
            Buffer,
            "inbuf and inoutbuf are the same buffer"
        );
        ensure_alike(input, same)?;
        let _call = super::lifecycle::enter("MPI_Reduce_local")?;
        super::local_work::charge(0, input.size());
        if let Inner::User { function, .. } = &self.0 {
            return function(input, output);
        }
        let reducer = self.bind(input.datatype())?;
        let mut result = same.pack()?;
        (reducer.combine)(&input.pack()?, &mut result);
        output.unpack(&result)
    }

    /// For a reduction.
    pub(super) fn bind(&self, datatype: &Datatype) -> Result<Reducer> {
        match &self.0 {
            Inner::Predefined(operator) => {
                let name = operator.name();
                ensure!(
                    !operator.is_one_sided_only(),
                    Op,
                    "{name} is only for one-sided calls"
                );
                operator.bind(datatype.layout(), &WIDE_FLOATS)
            }
            Inner::User {
                function,
                commutative,
            } => {
                let bound = BoundFunction {
                    function: function.clone(),
                    datatype: datatype.clone(),
                };
                let combine = move |input: &[u8], output: &mut [u8]| {
                    // A schedule cannot fail halfway. The call reports the panic as an error.
                    if let Err(error) = bound.combine(input, output) {
                        panic!("the program's operator could not be applied: {error}");
                    }
                };
                Ok(Reducer {
                    combine: Arc::new(combine),
                    commutative: *commutative,
                    calls_user: true,
                })
            }
        }
    }

    /// Refuses a reduction early if there is no memory in which to lay out its two operands for the
    /// program's function.
    pub(super) fn ensure_memory_for(&self, operand: &Buffer) -> Result<()> {
        let span = operand.layout().span();
        match self.0 {
            Inner::User { .. } if !operand.layout().is_contiguous() => {
                allocation::ensure_available(span.end.abs_diff(span.start).saturating_mul(2))
            }
            _ => Ok(()),
        }
    }

    /// For a one-sided call.
    pub(super) fn predefined(&self) -> Result<Operator> {
        match self.0 {
            Inner::Predefined(operator) => Ok(operator),
            Inner::User { .. } => {
                Err(ErrorClass::Op.because("only predefined operators are permitted here"))
            }
        }
    }
}

/// Refuses operands that differ in count or datatype.
pub(super) fn ensure_alike(input: &Buffer, output: &Buffer) -> Result<()> {
    let (given, wanted) = (input.count(), output.count());
    ensure!(
        given == wanted,
        Count,
        "the input has {given} items, but the output {wanted}"
    );
    ensure!(
        input.datatype() == output.datatype(),
        Type,
        "the input and the output have different datatypes"
    );
    Ok(())
}
