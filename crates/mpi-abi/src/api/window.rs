//! Windows: making, describing and freeing them.

use smpi_rank_daemon::mpi::Extent;

use super::prelude::*;

fn size_of_memory(size: i64) -> Result<usize> {
    let refusal = |_| ErrorClass::Size.because(format!("size is {size}, but must be 0 or more"));
    usize::try_from(size).map_err(refusal)
}

/// The size and the displacement unit.
impl Param for Extent {
    const WIDTH: usize = 2;

    fn from_args(args: Args) -> Result<Self> {
        Self::new(size_of_memory(args.get(0)?)?, args.get(1)?)
    }
}

fn checked_base(base: Address, size: usize) -> Result<usize> {
    ensure!(
        size == 0 || base.real("base").is_ok(),
        Base,
        "base is a null pointer, but size is {size}"
    );
    base.without_gaps()
}

pub fn win_create(
    base: Address,
    extent: Extent,
    hints: Info,
    comm: Comm,
    result: Out<Window>,
) -> Result<()> {
    let base = checked_base(base, extent.size())?;
    // SAFETY: the standard obliges the caller to keep this memory until it frees the window.
    result.set(unsafe { Window::create(&comm, base, extent, &hints) }?);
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
    result.set(Window::create_dynamic(&comm, &hints)?);
    Ok(())
}

pub fn win_attach(window: Window, base: Address, size: i64) -> Result<()> {
    window.ensure_dynamic()?;
    let size = size_of_memory(size)?;
    // SAFETY: the standard obliges the caller to keep this memory until it detaches it.
    unsafe { window.attach(checked_base(base, size)?, size) }
}

pub fn win_detach(window: Window, base: Address) -> Result<()> {
    window.detach(base.get())
}

pub fn win_shared_query(
    window: Window,
    rank: Rank,
    size: Out<usize>,
    unit: Out<i64>,
    base: Out<usize>,
) -> Result<()> {
    let (address, extent) = window.shared_query(rank)?;
    size.set(extent.size());
    unit.set(extent.unit());
    base.set(address);
    Ok(())
}

pub fn win_free(window: Out<Handle<Window>>) -> Result<()> {
    window.free_with(Window::free)
}

pub fn win_get_group(window: Window, group: Out<Group>) -> Result<()> {
    group.set(window.group().clone());
    Ok(())
}

pub fn win_get_info(window: Window, used: Out<Info>) -> Result<()> {
    used.set(window.hints());
    Ok(())
}

pub fn win_set_info(window: Window, given: Info) -> Result<()> {
    window.add_hints(&given);
    Ok(())
}
