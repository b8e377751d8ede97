//! Keyvals and their callbacks. Each attribute's value is a number, and deletions are logged.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use smpi_rank_daemon::mpi::{
    self, Caching, Comm, Datatype, ErrorClass, Extent, Info, Keyval, Result, ThreadLevel, Window,
};

use super::{class_of, on_ranks};

on_each_rank! { 2:
    setting_again_deletes_the_old_value
    a_key_lives_until_its_last_attribute_goes
    dup_asks_each_copy_callback
    a_failed_copy_destroys_the_duplicate
    a_failed_delete_keeps_the_value
    a_callback_may_free_a_communicator
    datatypes_and_windows_have_attributes_too
}

/// Each rank runs one test, so it needs one log.
static DELETED: Mutex<Vec<i32>> = Mutex::new(Vec::new());

fn deleted() -> Vec<i32> {
    DELETED.lock().unwrap().clone()
}

fn log_deletion<Owner>(_: &Owner, value: &i32) -> Result<()> {
    DELETED.lock().unwrap().push(*value);
    Ok(())
}

/// Sets an attribute whose copy is larger by one.
fn attach<Owner: Caching>(owner: &Owner, value: i32) -> Result<Arc<Keyval<Owner, i32>>> {
    let keyval = Keyval::new(
        |_, value: &Arc<i32>| Ok(Some(Arc::new(**value + 1))),
        log_deletion,
    );
    owner.set_attribute(&keyval, value)?;
    Ok(keyval)
}

fn value_of<Owner: Caching>(owner: &Owner, keyval: &Keyval<Owner, i32>) -> Option<i32> {
    owner.attribute(keyval).as_deref().copied()
}

fn setting_again_deletes_the_old_value(world: Comm) -> Result<()> {
    let keyval = attach(&world, 1)?;
    world.set_attribute(&keyval, 2)?;
    assert_eq!((deleted(), value_of(&world, &keyval)), (vec![1], Some(2)));
    world.delete_attribute(&keyval)?;
    assert_eq!((deleted(), value_of(&world, &keyval)), (vec![1, 2], None));
    Ok(())
}

fn a_key_lives_until_its_last_attribute_goes(world: Comm) -> Result<()> {
    let first = world.dup()?;
    let keyval = Arc::downgrade(&attach(&first, 1)?);
    let second = first.dup()?;
    first.free()?;
    assert_eq!(value_of(&second, &keyval.upgrade().unwrap()), Some(2));
    second.free()?;
    assert_eq!(deleted(), [1, 2]);
    assert!(keyval.upgrade().is_none());
    Ok(())
}

fn dup_asks_each_copy_callback(world: Comm) -> Result<()> {
    let (copied, declined) = (
        attach(&world, 1)?,
        Keyval::new(|_, _| Ok(None), log_deletion),
    );
    world.set_attribute(&declined, 5)?;
    let (copy, part) = (world.dup()?, world.split(Some(0), 0)?.unwrap());
    assert_eq!(
        [value_of(&copy, &copied), value_of(&copy, &declined)],
        [Some(2), None]
    );
    assert_eq!(value_of(&part, &copied), None);
    Ok(())
}

fn a_failed_copy_destroys_the_duplicate(world: Comm) -> Result<()> {
    attach(&world, 1)?;
    world.set_attribute(
        &Keyval::new(|_, _| Err(ErrorClass::NoMem.because("")), log_deletion),
        5,
    )?;
    assert_eq!(class_of(world.dup()), Some(ErrorClass::NoMem));
    assert_eq!(deleted(), [2]);
    Ok(())
}

fn a_failed_delete_keeps_the_value(world: Comm) -> Result<()> {
    static FAILS: AtomicBool = AtomicBool::new(true);
    let delete = |_: &Comm, _: &i32| match FAILS.load(Ordering::Relaxed) {
        true => Err(ErrorClass::Io.because("")),
        false => Ok(()),
    };
    let (comm, keyval) = (world.dup()?, Keyval::new(|_, _| Ok(None), delete));
    comm.set_attribute(&keyval, 1)?;
    let attempts = [
        comm.delete_attribute(&keyval),
        comm.set_attribute(&keyval, 2),
        comm.clone().free(),
    ];
    assert_eq!(attempts.map(class_of), [Some(ErrorClass::Io); 3]);
    assert_eq!(value_of(&comm, &keyval), Some(1));
    FAILS.store(false, Ordering::Relaxed);
    comm.free()
}

fn a_callback_may_free_a_communicator(world: Comm) -> Result<()> {
    let (outer, inner) = (world.dup()?, world.dup()?);
    attach(&inner, 1)?;
    let frees_inner = Keyval::new(
        |_, _| Ok(None),
        |outer: &Comm, inner: &Comm| {
            outer.barrier().run()?;
            inner.clone().free()
        },
    );
    outer.set_attribute(&frees_inner, inner)?;
    outer.free()?;
    assert_eq!(deleted(), [1]);
    Ok(())
}

fn datatypes_and_windows_have_attributes_too(world: Comm) -> Result<()> {
    let pair = Datatype::of::<i32>().contiguous(2)?;
    attach(&pair, 1)?;
    pair.dup()?.free()?;
    let window = Window::allocate(&world, Extent::new(0, 1)?, &Info::default())?;
    attach(&window, 7)?;
    window.free()?;
    assert_eq!(deleted(), [2, 7]);
    Ok(())
}

#[test]
fn finalize_deletes_the_attributes_of_self_newest_first_while_mpi_works() {
    let test = concat!(
        module_path!(),
        "::finalize_deletes_the_attributes_of_self_newest_first_while_mpi_works"
    );
    on_ranks(2, test, || {
        mpi::init(ThreadLevel::Single)?;
        let own = Comm::self_comm()?;
        let communicates = Keyval::new(
            |_, _| Ok(None),
            |own: &Comm, value| {
                Comm::world()?.barrier().run()?;
                log_deletion(own, value)
            },
        );
        own.set_attribute(&communicates, 1)?;
        attach(&own, 2)?;
        mpi::finalize()?;
        assert_eq!(deleted(), [2, 1]);
        assert_eq!(class_of(own.barrier().run()), Some(ErrorClass::Other));
        Ok(())
    });
}
