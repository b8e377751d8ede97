//! Reduction operators.

mod user;

use std::sync::Arc;

use smpi_mpi_core::operator::Operator;
use smpi_mpi_core::reducer::Reducer;

use self::user::UserOperator;
use crate::buffer::{Buffer, Datatype};
use crate::prelude::*;
pub use smpi_rank_daemon::mpi::op::WIDE_FLOATS;

/// What an `MPI_Op` handle refers to.
#[derive(Clone, Copy)]
pub enum Op {
    Predefined(Operator),
    User {
        function: Callback,
        commutative: bool,
    },
}

impl Op {
    /// For a reduction.
    pub fn bind(self, datatype: &Datatype) -> Result<Reducer> {
        match self {
            Self::Predefined(operator) => {
                let name = operator.name();
                ensure!(
                    !operator.is_one_sided_only(),
                    Op,
                    "{name} is only for one-sided calls"
                );
                operator.bind(datatype.layout(), &WIDE_FLOATS)
            }
            Self::User {
                function,
                commutative,
            } => {
                let operator = UserOperator {
                    function,
                    datatype: datatype.clone(),
                };
                let combine = move |input: &[u8], output: &mut [u8]| {
                    operator
                        .combine(input, output)
                        .expect("the operands are parts of a checked buffer");
                };
                Ok(Reducer {
                    combine: Arc::new(combine),
                    commutative,
                    calls_user: true,
                })
            }
        }
    }

    /// For a one-sided call.
    pub fn operator(self) -> Result<Operator> {
        match self {
            Self::Predefined(operator) => Ok(operator),
            Self::User { .. } => {
                Err(ErrorClass::Op.because("only predefined operators are permitted here"))
            }
        }
    }
}

impl Object for Op {
    const KIND: HandleKind = HandleKind::Op;

    fn registry() -> &'static Registry<Self> {
        static REGISTRY: Registry<Op> = Registry::new();
        &REGISTRY
    }

    fn predefined(handle: i32) -> Option<Self> {
        let mut operators = Operator::ALL.iter().copied();
        operators
            .find(|&operator| operator as i32 == handle)
            .map(Self::Predefined)
    }
}

pub fn op_create(function: Callback, commutative: bool, op: Out<Op>) -> Result<()> {
    op.set(Op::User {
        function: function.required()?,
        commutative,
    });
    Ok(())
}

pub fn op_free(op: Out<Handle<Op>>) -> Result<()> {
    op.get()?.remove()?;
    op.set(Handle::NULL);
    Ok(())
}

pub fn op_commutative(op: Op, answer: Out<bool>) -> Result<()> {
    answer.set(match op {
        Op::Predefined(operator) => !operator.is_one_sided_only(),
        Op::User { commutative, .. } => commutative,
    });
    Ok(())
}

pub fn reduce_local(input: Address, output: Buffer, op: Op) -> Result<()> {
    let datatype = output.datatype().clone();
    let input = Buffer::new(input, output.count(), datatype.clone())?;
    ensure!(
        input.base() != output.base() || input.size() == 0,
        Buffer,
        "inbuf and inoutbuf are the same buffer"
    );
    if let Op::User { function, .. } = op {
        let operator = UserOperator { function, datatype };
        // SAFETY: both buffers hold that many items.
        return unsafe { operator.call(input.base(), output.base(), output.count()) };
    }
    let reducer = op.bind(&datatype)?;
    let mut result = output.pack();
    (reducer.combine)(&input.pack(), &mut result);
    output.unpack(&result)
}
