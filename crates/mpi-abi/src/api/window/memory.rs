//! The target's side: carries operations out on this process's memory.

use std::sync::{Arc, Mutex};

use smpi_mpi_core::one_sided::{Action, Exposed, Operation, close_reply};
use smpi_mpi_core::operator::Operator;
use smpi_proto::codec;
use smpi_rank_daemon::Target;

use crate::api::operator::WIDE_FLOATS;
use crate::buffer::Region;
use crate::handle::lock;
use crate::prelude::*;

/// Shared between the window and the daemon. Its lock is what makes an operation atomic.
#[derive(Clone)]
pub struct Memory {
    base: usize,
    exposed: Arc<Mutex<Exposed>>,
}

impl Memory {
    /// Nothing is exposed yet.
    pub(super) fn at(base: usize) -> Self {
        let exposed = Arc::default();
        Self { base, exposed }
    }

    pub(super) fn base(&self) -> usize {
        self.base
    }

    /// # Safety
    /// These bytes past the base must stay valid until they are detached or the window is closed.
    pub(super) unsafe fn attach(&self, offset: usize, size: usize) -> Result<()> {
        lock(&self.exposed).attach(offset as i64..(offset + size) as i64)
    }

    pub(super) fn detach(&self, offset: usize) -> Result<()> {
        lock(&self.exposed).detach(offset as i64)
    }

    /// What the operation would fetch.
    pub fn peek(&self, operation: &Operation) -> Result<Vec<u8>> {
        self.with_region(operation, |region| Ok(region.pack()))
    }

    fn with_region<T>(
        &self,
        Operation { offset, layout, .. }: &Operation,
        work: impl FnOnce(&Region) -> Result<T>,
    ) -> Result<T> {
        let exposed = lock(&self.exposed);
        let origin = self.base.wrapping_add(*offset as usize);
        ensure!(
            exposed.holds(*offset, layout),
            RmaRange,
            "the target has not attached the {} bytes at {:#x}",
            layout.size(),
            origin.wrapping_add(layout.span().start as usize)
        );
        // SAFETY: the data is attached, and stays so while we hold the lock.
        work(&unsafe { Region::new(origin, layout.clone()) })
    }

    fn carry_out(&self, operation: &Operation, data: &[u8]) -> Result<Vec<u8>> {
        self.with_region(operation, |region| {
            let mut old = Vec::new();
            if operation.action.fetches() {
                // With room for the reply's last byte.
                old.reserve(region.size() + 1);
                region.pack_onto(&mut old);
            }
            match (operation.action, operation.action.operator()) {
                (action, _) if action.only_reads(data, &old) => {}
                (Action::CompareAndSwap, _) => region.unpack(&data[..data.len() / 2])?,
                (_, None | Some(Operator::Replace)) => region.unpack(data)?,
                (_, Some(operator)) => combine(region, operator, data)?,
            }
            Ok(old)
        })
    }
}

fn combine(region: &Region, operator: Operator, data: &[u8]) -> Result<()> {
    let reducer = operator.bind(region.layout(), &WIDE_FLOATS)?;
    let operands = &data[..data.len().min(region.size())];
    region.modify(operands.len(), |values| (reducer.combine)(operands, values))
}

impl Target for Memory {
    fn apply(&mut self, header: &[u8], data: &[u8]) -> Vec<u8> {
        let operation = codec::decode_exactly(header).map_err(|cause| {
            ErrorClass::Type.because(format!("the target cannot read the datatype: {cause}"))
        });
        close_reply(operation.and_then(|operation| self.carry_out(&operation, data)))
    }
}
