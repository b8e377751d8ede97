//! Ports. A client queues at the coordinator, and the server that takes it answers by message.

use std::time::Duration;

use smpi_mpi_core::message::{ContextId, Pattern, SendMode};
use smpi_mpi_core::registry::{Caller, Party, RegistryReply, RegistryRequest};
use smpi_mpi_core::time::Span;
use smpi_mpi_core::{Error, ErrorClass, ProcessId, Result};

use super::{decode_party, encode_party, job_id};
use crate::mpi::lifecycle::{daemon, enter};
use crate::mpi::{Comm, Info};
use crate::{Completion, Daemon, Patience, Quorum, RequestId};

/// The standard wants a connection attempt to time out in the end. This is MPICH's limit too.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(180);
/// Between polls for the answer, if the clock is the real one.
const REAL_PAUSE: Duration = Duration::from_millis(1);

/// Gives the name of the new port.
pub fn open_port() -> Result<String> {
    let _call = enter("MPI_Open_port")?;
    let daemon = daemon()?;
    let port = format!("smpi-{:016x}-{:x}", job_id(daemon), daemon.mint_context().0);
    daemon.ask_registry(RegistryRequest::OpenPort { port: port.clone() });
    Ok(port)
}

/// Refuses the clients that still wait at it.
pub fn close_port(port: &str) -> Result<()> {
    let _call = enter("MPI_Close_port")?;
    let (daemon, port) = (daemon()?, port.to_owned());
    let request = RegistryRequest::ClosePort { port: port.clone() };
    let RegistryReply::Callers(callers) = daemon.ask_registry(request) else {
        return Err(not_open(&port));
    };
    for Caller { root, party } in callers {
        let refusal = encode_party(Err(not_open(&port)));
        send(daemon, root, party.context, refusal);
    }
    Ok(())
}

fn not_open(port: &str) -> Error {
    ErrorClass::Port.because(format!("no port {port:?} is open in this job"))
}

/// The context that the client proposed serves only for the server's answer and its receipt.
fn send(daemon: &Daemon, to: ProcessId, context: ContextId, payload: Vec<u8>) {
    daemon.abandon(daemon.send(to, context, 0, SendMode::Buffered, false, payload));
}

fn receive(daemon: &Daemon, source: Option<ProcessId>, context: ContextId) -> RequestId {
    daemon.receive(Pattern {
        context,
        source,
        tag: None,
    })
}

impl Comm {
    /// Collective: waits for a client. `port` is called only at the root.
    pub fn accept(&self, root: usize, port: impl FnOnce() -> Result<String>) -> Result<Self> {
        let _call = enter("MPI_Comm_accept")?;
        self.link(root, |ours| accept_client(self.daemon(), port()?, ours))
    }

    /// Collective: waits for a server to accept. `server` is called only at the root, and gives the
    /// port and the hints.
    pub fn connect(
        &self,
        root: usize,
        server: impl FnOnce() -> Result<(String, Info)>,
    ) -> Result<Self> {
        let _call = enter("MPI_Comm_connect")?;
        self.link(root, |ours| {
            let (port, hints) = server()?;
            connect_to_server(self.daemon(), port, ours, timeout(&hints)?)
        })
    }
}

fn accept_client(daemon: &Daemon, port: String, ours: Party) -> Result<Party> {
    let request = RegistryRequest::Accept { port: port.clone() };
    let RegistryReply::Partner(Some(Caller { root, party })) = daemon.ask_registry(request) else {
        return Err(not_open(&port));
    };
    let context = ours.context;
    send(daemon, root, party.context, encode_party(Ok(ours)));
    daemon.complete(receive(daemon, Some(root), party.context));
    Ok(Party { context, ..party })
}

fn timeout(hints: &Info) -> Result<Duration> {
    let Some(text) = hints.get("timeout") else {
        return Ok(DEFAULT_TIMEOUT);
    };
    let seconds = text.trim().parse().ok();
    let timeout = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    timeout.ok_or_else(|| {
        ErrorClass::InfoValue.because(format!(
            "timeout is {text:?}, but must be a number of seconds"
        ))
    })
}

fn connect_to_server(
    daemon: &Daemon,
    port: String,
    party: Party,
    timeout: Duration,
) -> Result<Party> {
    let context = party.context;
    let connect = RegistryRequest::Connect {
        port: port.clone(),
        party,
    };
    let is_open = daemon.ask_registry(connect) == RegistryReply::Granted;
    daemon.note_lookup(is_open);
    if !is_open {
        return Err(not_open(&port));
    }
    let request = receive(daemon, None, context);
    if !completes_within(daemon, request, timeout)
        && daemon.ask_registry(RegistryRequest::Withdraw { port, context })
            == RegistryReply::Number(1)
    {
        daemon.cancel(request);
    }
    match daemon.complete(request) {
        Completion::Received { envelope, payload } => {
            let payload = daemon.bytes_of(payload);
            decode_party(&payload).inspect(|_| send(daemon, envelope.source, context, Vec::new()))
        }
        _ => Err(ErrorClass::Port.because(format!(
            "nobody accepted the connection within {}",
            Span::from(timeout)
        ))),
    }
}

/// A simulated poll ends when the message arrives, so polling costs no accuracy.
fn completes_within(daemon: &Daemon, request: RequestId, timeout: Duration) -> bool {
    let deadline = daemon.now() + timeout.as_secs_f64();
    while !daemon.wait(&[request], Quorum::All, Patience::Poll) {
        if daemon.now() >= deadline {
            return false;
        }
        if !daemon.clock_is_simulated() {
            std::thread::sleep(REAL_PAUSE);
        }
    }
    true
}
