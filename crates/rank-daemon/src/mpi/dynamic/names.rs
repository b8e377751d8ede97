//! Service names, which the whole job shares.

use smpi_mpi_core::registry::{RegistryReply, RegistryRequest};
use smpi_mpi_core::{ErrorClass, Result, ensure};

use crate::mpi::lifecycle::{daemon, enter};

/// In bytes.
const LONGEST_PORT_NAME: usize = 1023;

pub fn publish_name(name: &str, port: &str) -> Result<()> {
    let _call = enter("MPI_Publish_name")?;
    ensure!(
        port.len() <= LONGEST_PORT_NAME,
        Port,
        "the port's name has {} bytes, but may have at most {LONGEST_PORT_NAME}",
        port.len()
    );
    let reply = daemon()?.ask_registry(RegistryRequest::Publish {
        name: name.into(),
        port: port.into(),
    });
    ensure!(
        reply == RegistryReply::Text(None),
        Service,
        "{name:?} is published already"
    );
    Ok(())
}

pub fn unpublish_name(name: &str, port: &str) -> Result<()> {
    let _call = enter("MPI_Unpublish_name")?;
    let reply = daemon()?.ask_registry(RegistryRequest::Unpublish {
        name: name.into(),
        port: port.into(),
    });
    ensure!(
        reply == RegistryReply::Number(1),
        Service,
        "{name:?} is not published with the port {port:?}"
    );
    Ok(())
}

/// Gives the port.
pub fn lookup_name(name: &str) -> Result<String> {
    let _call = enter("MPI_Lookup_name")?;
    let daemon = daemon()?;
    let reply = daemon.ask_registry(RegistryRequest::Lookup { name: name.into() });
    daemon.note_lookup(matches!(reply, RegistryReply::Text(Some(_))));
    let RegistryReply::Text(Some(port)) = reply else {
        return Err(ErrorClass::Name.because(format!("{name:?} is not published in this job")));
    };
    Ok(port)
}
