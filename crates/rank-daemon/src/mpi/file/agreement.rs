//! The small collectives with which the ranks of a file keep in step.

use smpi_mpi_core::collective::{Collective, Operands};
use smpi_mpi_core::operator::Operator;
use smpi_mpi_core::{ErrorClass, Result, ensure};

use crate::RequestId;
use crate::mpi::comm::output_of;
use crate::mpi::{Comm, Datatype, Op, check};

fn start(
    comm: &Comm,
    call: Collective,
    blocking: bool,
    input: &[i64],
    operator: Option<Operator>,
) -> Result<RequestId> {
    let bind = |operator: Operator| Op::from(operator).bind(&Datatype::of::<i64>());
    let reducer = operator.map(bind).transpose()?;
    let input: Vec<u8> = input
        .iter()
        .flat_map(|number| number.to_ne_bytes())
        .collect();
    if check::is_on() {
        check::describe_collective(comm, None);
    }
    let team = comm.team();
    comm.daemon()
        .collective(team, team.next_lane(), call, blocking, input, reducer)
}

pub fn finish(comm: &Comm, request: RequestId) -> Result<Vec<i64>> {
    let output = output_of(comm.daemon().complete(request))?;
    Ok(output
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(i64::from_ne_bytes)
        .collect())
}

pub fn start_barrier(comm: &Comm, blocking: bool) -> Result<RequestId> {
    start(comm, Collective::Barrier, blocking, &[], None)
}

/// The sum of the numbers of this rank and the lower ones.
pub fn running_total(comm: &Comm, number: i64) -> Result<i64> {
    let call = Collective::Scan {
        operands: Operands::plain(1, 8),
    };
    Ok(finish(
        comm,
        start(comm, call, true, &[number], Some(Operator::Sum))?,
    )?[0])
}

fn failure_elsewhere(code: i64) -> Result<()> {
    match ErrorClass::from_code(code as i32) {
        Some(class) => Err(class.because(format!("another rank failed: {}", class.meaning()))),
        None => Ok(()),
    }
}

fn code_of<T>(outcome: &Result<T>) -> i64 {
    outcome.as_ref().err().map_or(0, |error| error.class as i64)
}

/// Waits for all ranks, and fails on all if it failed on one or they differ in the named argument.
pub fn agree_on<T>(comm: &Comm, outcome: Result<T>, name: &str, argument: i64) -> Result<T> {
    let call = Collective::Allreduce {
        operands: Operands::plain(3, 8),
    };
    check::require_alike(&format!("values of {name}"), || argument.to_string());
    let mine = [code_of(&outcome), argument, !argument];
    let greatest = finish(comm, start(comm, call, true, &mine, Some(Operator::Max))?)?;
    let value = outcome?;
    failure_elsewhere(greatest[0])?;
    ensure!(
        greatest[1] == !greatest[2],
        NotSame,
        "{name} is not the same on all ranks"
    );
    Ok(value)
}

pub fn agree<T>(comm: &Comm, outcome: Result<T>) -> Result<T> {
    agree_on(comm, outcome, "", 0)
}

/// Runs `action` on the root alone, and gives every rank its outcome.
pub fn on_one_rank(comm: &Comm, root: usize, action: impl FnOnce() -> Result<i64>) -> Result<i64> {
    let call = Collective::Bcast { root, bytes: 16 };
    if comm.rank() != root {
        let told = finish(comm, start(comm, call, true, &[], None)?)?;
        return failure_elsewhere(told[0]).map(|()| told[1]);
    }
    let outcome = action();
    let news = [code_of(&outcome), *outcome.as_ref().unwrap_or(&0)];
    finish(comm, start(comm, call, true, &news, None)?)?;
    outcome
}
