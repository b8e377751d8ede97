//! The handles that are still alive at `MPI_Finalize`.

use std::collections::BTreeMap;
use std::sync::Mutex;

use smpi_rank_daemon::mpi::check::{self, Class, Origin};
use smpi_rank_daemon::mpi::{Comm, Datatype, File, Group, Message, Op, Request, Window, lock};

use super::registry::without_generation;
use super::{Handle, InfoObject, Object};

/// Calls whose handles are not the program's to free.
const BORROWED_FROM: [&str; 2] = ["MPI_Comm_get_parent", "MPI_Type_create_f90"];

/// Only under `smpi check`.
static ORIGINS: Mutex<BTreeMap<i32, Origin>> = Mutex::new(BTreeMap::new());

pub fn note_origin(handle: i32) {
    let origin = Origin::of_this_call();
    lock(&ORIGINS).insert(without_generation(handle), origin);
}

/// Reports each handle for which `judge` gives a class and a text.
fn report<T: Object>(judge: impl Fn(&mut T) -> Option<(Class, &'static str)>) {
    for handle in Handle::<T>::all() {
        let origin = lock(&ORIGINS)
            .get(&without_generation(handle.raw()))
            .cloned();
        let is_borrowed = |it: &Origin| {
            BORROWED_FROM
                .iter()
                .any(|name| it.function().starts_with(name))
        };
        if let Ok(Some((class, text))) = handle.with(&judge)
            && !origin.as_ref().is_some_and(is_borrowed)
        {
            let sides = Vec::from_iter(origin.iter().map(|origin| (origin, "creates it")));
            check::report(class, || text.into(), &sides);
        }
    }
}

/// An ordinary run reports only requests, and does not know where they came from.
pub fn report_leftovers() {
    report(|request: &mut Request<'static>| match request.is_active() {
        true => Some((Class::UnfinishedRequest, "a request is never completed")),
        false => check::is_on().then_some((Class::Leak, "a persistent request is never freed")),
    });
    if check::is_on() {
        let leak = |text| Some((Class::Leak, text));
        report(|_: &mut Comm| leak("a communicator is never freed"));
        report(|it: &mut Datatype| {
            leak("a datatype is never freed").filter(|_| !it.is_predefined())
        });
        report(|_: &mut File| leak("a file is never closed"));
        report(|_: &mut Group| leak("a group is never freed"));
        report(|_: &mut InfoObject| leak("an info object is never freed"));
        report(|_: &mut Op| leak("an operator is never freed"));
        report(|_: &mut Window| leak("a window is never freed"));
        report(|_: &mut Message| Some((Class::LostMessage, "a probed message is never received")));
    }
}
