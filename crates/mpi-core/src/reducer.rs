//! An operator bound to a datatype, working on packed bytes.

use std::sync::Arc;

/// Replaces each element of the second slice by (element of the first) op (itself). Both hold
/// the same whole number of packed elements, at any alignment.
pub type Combine = dyn Fn(&[u8], &mut [u8]) + Send + Sync;

#[derive(Clone)]
pub struct Reducer {
    pub combine: Arc<Combine>,
    pub commutative: bool,
    /// The user's code runs only on a thread inside an MPI call, and under none of our locks.
    pub calls_user: bool,
}
