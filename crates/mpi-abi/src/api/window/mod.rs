//! Windows: making, describing and freeing them.

mod hints;
mod mapping;
mod memory;
mod object;

use self::object::Flavor;
pub use self::object::{Extent, Window};
use super::attribute;
use crate::prelude::*;

fn size_of_memory(size: i64) -> Result<usize> {
    let refusal = |_| ErrorClass::Size.because(format!("size is {size}, but must be 0 or more"));
    usize::try_from(size).map_err(refusal)
}

/// The size and the displacement unit.
impl Param for Extent {
    const WIDTH: usize = 2;

    fn from_args(args: Args) -> Result<Self> {
        let (size, unit) = (size_of_memory(args.get(0)?)?, args.get(1)?);
        ensure!(unit > 0, Disp, "disp_unit is {unit}, but must be 1 or more");
        Ok(Self { size, unit })
    }
}

fn checked_base(base: Address, size: usize) -> Result<usize> {
    ensure!(
        size == 0 || base.real("base").is_ok(),
        Base,
        "base is a null pointer, but size is {size}"
    );
    ensure!(
        base.get().saturating_add(size) <= isize::MAX as usize,
        Size,
        "size is {size}, which reaches beyond any address"
    );
    Ok(base.get())
}

pub fn win_create(
    base: Address,
    extent: Extent,
    hints: Info,
    comm: Comm,
    result: Out<Window>,
) -> Result<()> {
    let base = checked_base(base, extent.size)?;
    // SAFETY: the standard obliges the caller to keep this memory until it frees the window.
    result.set(unsafe { Window::over(&comm, base, extent, &hints) }?);
    Ok(())
}

pub fn allocate(
    make: fn(&Comm, Extent, &Info) -> Result<Window>,
) -> impl Fn(Extent, Info, Comm, Out<usize>, Out<Window>) -> Result<()> {
    move |extent, hints, comm, base, result| {
        let window = make(&comm, extent, &hints)?;
        base.set(window.base());
        result.set(window);
        Ok(())
    }
}

pub fn win_create_dynamic(hints: Info, comm: Comm, result: Out<Window>) -> Result<()> {
    result.set(Window::dynamic(&comm, &hints)?);
    Ok(())
}

fn ensure_dynamic(window: &Window) -> Result<()> {
    ensure!(
        window.is_dynamic(),
        RmaFlavor,
        "the window was not made by MPI_Win_create_dynamic"
    );
    Ok(())
}

pub fn win_attach(window: Window, base: Address, size: i64) -> Result<()> {
    ensure_dynamic(&window)?;
    let size = size_of_memory(size)?;
    let start = checked_base(base, size)?;
    // SAFETY: the standard obliges the caller to keep this memory until it detaches it.
    unsafe { window.memory().attach(start, size) }
}

pub fn win_detach(window: Window, base: Address) -> Result<()> {
    ensure_dynamic(&window)?;
    window.memory().detach(base.get())
}

pub fn win_shared_query(
    window: Window,
    rank: Rank,
    size: Out<usize>,
    unit: Out<i64>,
    base: Out<usize>,
) -> Result<()> {
    ensure!(
        window.flavor() != Flavor::Dynamic,
        RmaFlavor,
        "a dynamic window has no memory of its own"
    );
    let rank = match rank {
        Rank::ProcNull => {
            let has_memory = |rank: &usize| window.extent_of(*rank).size > 0;
            (0..window.comm().size()).find(has_memory).unwrap_or(0)
        }
        _ => window.member(rank)?,
    };
    let (address, bytes) = window.reachable(rank);
    size.set(bytes);
    unit.set(window.extent_of(rank).unit);
    base.set(address);
    Ok(())
}

pub fn win_free(place: Out<Handle<Window>>) -> Result<()> {
    // A delete callback may free the memory, which must be out of others' reach by then.
    place.get()?.get()?.close()?;
    attribute::free(&place).map(drop)
}

pub fn win_get_group(window: Window, group: Out<Group>) -> Result<()> {
    group.set(window.comm().group().clone());
    Ok(())
}

pub fn win_get_info(window: Window, used: Out<Info>) -> Result<()> {
    used.set(window.hints().clone());
    Ok(())
}

pub fn win_set_info(window: Window, given: Info) -> Result<()> {
    hints::update(&mut window.hints(), &given);
    Ok(())
}
