//! This machine's addresses. They come from its interfaces and routes, never from its name.

use std::fs;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use anyhow::{Context, Result, ensure};
use if_addrs::Interface;
use ipnet::IpNet;

/// Equal for processes that share a loopback interface.
pub fn network_stack() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = fs::read_link("/proc/self/ns/net").ok()?;
    let system = rustix::system::uname();
    // The name is included because clones of a running virtual machine have the same boot id.
    Some(format!(
        "{:?} {} {}",
        system.nodename(),
        boot.trim(),
        namespace.display()
    ))
}

/// The addresses at which other machines might reach us.
pub fn candidates(chosen: Option<&str>) -> Result<Vec<IpAddr>> {
    let mut interfaces = if_addrs::get_if_addrs().context("cannot list the network interfaces")?;
    interfaces.retain(|interface| !interface.is_link_local());
    let fits = |interface: &&Interface| match chosen.map(str::trim) {
        None => !interface.is_loopback(),
        Some(chosen) => {
            interface.name == chosen
                || chosen.parse() == Ok(interface.ip())
                || chosen
                    .parse()
                    .is_ok_and(|subnet: IpNet| subnet.contains(&interface.ip()))
        }
    };
    let addresses: Vec<_> = interfaces.iter().filter(fits).map(Interface::ip).collect();
    let known: Vec<_> = interfaces
        .iter()
        .map(|it| format!("{} ({})", it.name, it.ip()))
        .collect();
    let wanted = chosen.map_or("other machines can reach".into(), |chosen| {
        format!("matches `{chosen}`")
    });
    ensure!(
        !addresses.is_empty(),
        "this machine has no interface that {wanted}, only {}",
        known.join(", ")
    );
    Ok(addresses)
}

/// The address that the routing table would have us send from. Nothing is sent.
pub fn source_for(destination: SocketAddr) -> io::Result<IpAddr> {
    let any: IpAddr = if destination.is_ipv4() {
        Ipv4Addr::UNSPECIFIED.into()
    } else {
        Ipv6Addr::UNSPECIFIED.into()
    };
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect(destination)?;
    Ok(socket.local_addr()?.ip())
}
