//! An MPI program in Rust. The ranks pass a token round a ring, and then estimate pi together.
//!
//!     cargo build --release --example ring
//!     smpi-launch -n 4 target/release/examples/ring

use smpi_rank_daemon::mpi::{self, Buffer, Comm, Op, Result, ThreadLevel};

const TAG: i32 = 0;
const STRIPS: usize = 100_000;

/// Each rank adds its number. Returns the token as it left this rank, or at rank 0 as it came back.
fn pass_token(world: &Comm) -> Result<u64> {
    let (rank, size) = (world.rank(), world.size());
    let (previous, next) = ((rank + size - 1) % size, (rank + 1) % size);
    let mut token = [0_u64];
    if rank > 0 {
        world.recv(&mut token, previous, TAG)?;
        token[0] += rank as u64;
    }
    world.send(&token, next, TAG)?;
    if rank == 0 {
        world.recv(&mut token, previous, TAG)?;
    }
    Ok(token[0])
}

/// Integrates 4 / (1 + x²) from 0 to 1. The ranks take the strips in turn.
fn estimate_pi(world: &Comm) -> Result<f64> {
    let height = |strip| 4.0 / (1.0 + ((strip as f64 + 0.5) / STRIPS as f64).powi(2));
    let own = (world.rank()..STRIPS).step_by(world.size());
    let (part, mut sum) = ([own.map(height).sum::<f64>()], [0.0_f64]);
    world
        .allreduce(Some(Buffer::from(&part)), &mut sum, &Op::SUM)?
        .run()?;
    Ok(sum[0] / STRIPS as f64)
}

pub fn main() -> Result<()> {
    mpi::init(ThreadLevel::Single)?;
    let world = Comm::world()?;
    let (token, pi) = (pass_token(&world)?, estimate_pi(&world)?);
    if world.rank() == 0 {
        println!("the token came back as {token}, and pi is about {pi:.6}");
    }
    mpi::finalize()
}
