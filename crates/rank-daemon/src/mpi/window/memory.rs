//! The target's side: carries operations out on this process's memory.

use std::sync::{Arc, Mutex};

use smpi_mpi_core::datatype::Layout;
use smpi_mpi_core::one_sided::{Action, Exposed, Operation, close_reply};
use smpi_mpi_core::operator::Operator;
use smpi_mpi_core::{ErrorClass, Result, allocation, ensure};
use smpi_proto::codec;

use crate::Target;
use crate::mpi::buffer::Region;
use crate::mpi::check::own_memory;
use crate::mpi::lock;
use crate::mpi::op::WIDE_FLOATS;

/// Shared between the window and the daemon. Its lock is what makes an operation atomic.
#[derive(Clone)]
pub struct Memory {
    base: usize,
    exposed: Arc<Mutex<Exposed>>,
}

impl Memory {
    /// Nothing is exposed yet.
    pub fn at(base: usize) -> Self {
        let exposed = Arc::default();
        Self { base, exposed }
    }

    pub fn base(&self) -> usize {
        self.base
    }

    /// # Safety
    /// These bytes past the base must stay valid until they are detached or the window is closed.
    pub unsafe fn attach(&self, offset: usize, size: usize) -> Result<()> {
        lock(&self.exposed).attach(offset as i64..(offset + size) as i64)?;
        own_memory::expose(self.base + offset, size);
        Ok(())
    }

    pub fn detach(&self, offset: usize) -> Result<()> {
        lock(&self.exposed).detach(offset as i64)?;
        own_memory::withdraw(self.base + offset);
        Ok(())
    }

    pub fn detach_all(&self) {
        for offset in std::mem::take(&mut *lock(&self.exposed)).starts() {
            own_memory::withdraw(self.base + offset as usize);
        }
    }

    /// Lends the data at `offset` bytes from the base, while no operation can reach it.
    pub fn with_region<T>(
        &self,
        offset: i64,
        layout: &Layout,
        work: impl FnOnce(&Region) -> Result<T>,
    ) -> Result<T> {
        let exposed = lock(&self.exposed);
        let origin = self.base.wrapping_add(offset as usize);
        ensure!(
            exposed.holds(offset, layout),
            RmaRange,
            "the target has not attached the {} bytes at {:#x}",
            layout.size(),
            origin.wrapping_add(layout.span().start as usize)
        );
        // SAFETY: the data is attached, and stays so while we hold the lock.
        work(&unsafe { Region::new(origin, layout.clone()) })
    }

    fn carry_out(&self, operation: &Operation, data: &[u8]) -> Result<Vec<u8>> {
        self.with_region(operation.offset, &operation.layout, |region| {
            let mut old = Vec::new();
            if operation.action.fetches() {
                // With room for the reply's last byte.
                allocation::reserve(&mut old, region.size() + 1)?;
                region.pack_onto(&mut old)?;
            }
            let write = || match (operation.action, operation.action.operator()) {
                (Action::CompareAndSwap, _) => region.unpack(&data[..data.len() / 2]),
                (_, None | Some(Operator::Replace)) => region.unpack(data),
                (_, Some(operator)) => combine(region, operator, data),
            };
            if !operation.action.only_reads(data, &old) {
                own_memory::write_remotely(region, write)?;
            }
            Ok(old)
        })
    }
}

fn combine(region: &Region, operator: Operator, data: &[u8]) -> Result<()> {
    let reducer = operator.bind(region.layout(), &WIDE_FLOATS)?;
    region.modify(data, &*reducer.combine)
}

impl Target for Memory {
    fn apply(&mut self, header: &[u8], data: &[u8]) -> Vec<u8> {
        let operation = codec::decode_exactly(header).map_err(|cause| {
            ErrorClass::Type.because(format!("the target cannot read the datatype: {cause}"))
        });
        close_reply(operation.and_then(|operation| self.carry_out(&operation, data)))
    }
}
