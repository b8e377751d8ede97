//! Service names, which the whole job shares.

use smpi_mpi_core::registry::{Petition, Ruling};

use crate::api::one_sided::poll_in_vain;
use crate::prelude::*;

pub fn publish_name(daemon: &'static Daemon, name: String, _: Info, port: String) -> Result<()> {
    let limit = constants::MAX_PORT_NAME as usize - 1;
    ensure!(
        port.len() <= limit,
        Port,
        "the port's name has {} bytes, but may have at most {limit}",
        port.len()
    );
    let petition = Petition::Publish {
        name: name.clone(),
        port,
    };
    ensure!(
        daemon.petition(petition) == Ruling::Text(None),
        Service,
        "{name:?} is published already"
    );
    Ok(())
}

pub fn unpublish_name(daemon: &'static Daemon, name: String, _: Info, port: String) -> Result<()> {
    let petition = Petition::Unpublish {
        name: name.clone(),
        port: port.clone(),
    };
    ensure!(
        daemon.petition(petition) == Ruling::Number(1),
        Service,
        "{name:?} is not published with the port {port:?}"
    );
    Ok(())
}

pub fn lookup_name(daemon: &'static Daemon, name: String, _: Info, port: TextOut) -> Result<()> {
    let Ruling::Text(Some(found)) = daemon.petition(Petition::Lookup { name: name.clone() }) else {
        // Programs retry until the server has published.
        poll_in_vain(daemon);
        return Err(ErrorClass::Name.because(format!("{name:?} is not published in this job")));
    };
    port.set(&found).map(drop)
}
