//! Ports. A client queues at the coordinator, and the server that takes it answers by message.

use std::time::Duration;

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::message::{ContextId, Pattern, SendMode};
use smpi_mpi_core::registry::{Caller, Party, Petition, Ruling};
use smpi_mpi_core::time::Span;
use smpi_rank_daemon::{Completion, Patience, Quorum, RequestId};

use super::{Side, decode_verdict, encode_verdict, job_mark};
use crate::api::one_sided::poll_in_vain;
use crate::prelude::*;

/// The standard wants a connection attempt to time out in the end. This is MPICH's limit too.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(180);
/// Between looks for the answer, where time is real.
const REAL_PAUSE: Duration = Duration::from_millis(1);

pub fn open_port(daemon: &'static Daemon, _: Info, name: TextOut) -> Result<()> {
    let port = format!(
        "smpi-{:016x}-{:x}",
        job_mark(daemon),
        daemon.mint_context().0
    );
    name.set(&port)?;
    daemon.petition(Petition::OpenPort { port });
    Ok(())
}

pub fn close_port(daemon: &'static Daemon, port: String) -> Result<()> {
    let petition = Petition::ClosePort { port: port.clone() };
    let Ruling::Callers(callers) = daemon.petition(petition) else {
        return Err(not_open(&port));
    };
    for Caller { root, party } in callers {
        let refusal = encode_verdict(Err(not_open(&port)));
        send(daemon, root, party.context, refusal);
    }
    Ok(())
}

fn not_open(port: &str) -> Error {
    ErrorClass::Port.because(format!("no port {port:?} is open in this job"))
}

/// The context that the client proposed serves only for the server's answer and its receipt.
fn send(daemon: &Daemon, to: ProcessId, context: ContextId, payload: Vec<u8>) {
    daemon.abandon(daemon.send(to, context, 0, SendMode::Buffered, false, payload.into()));
}

fn receive(daemon: &Daemon, source: Option<ProcessId>, context: ContextId) -> RequestId {
    daemon.receive(Pattern {
        context,
        source,
        tag: None,
    })
}

pub fn comm_accept(
    port: Result<String>,
    _: Ignored,
    side: Side,
    result: Out<Option<Comm>>,
) -> Result<()> {
    let daemon = side.comm.daemon();
    result.set(None);
    result.set(Some(side.link(|ours| answer(daemon, port?, ours))?));
    Ok(())
}

fn answer(daemon: &Daemon, port: String, ours: Party) -> Result<Party> {
    let petition = Petition::Meet { port: port.clone() };
    let Ruling::Partner(Some(Caller { root, party })) = daemon.petition(petition) else {
        return Err(not_open(&port));
    };
    let context = ours.context;
    send(daemon, root, party.context, encode_verdict(Ok(ours)));
    daemon.complete(receive(daemon, Some(root), party.context));
    Ok(Party { context, ..party })
}

pub fn comm_connect(
    port: Result<String>,
    hints: Result<Info>,
    side: Side,
    result: Out<Option<Comm>>,
) -> Result<()> {
    let daemon = side.comm.daemon();
    result.set(None);
    let server = |ours| call(daemon, port?, ours, timeout(&hints?)?);
    result.set(Some(side.link(server)?));
    Ok(())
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

fn call(daemon: &Daemon, port: String, party: Party, timeout: Duration) -> Result<Party> {
    let context = party.context;
    let knock = Petition::Knock {
        port: port.clone(),
        party,
    };
    if daemon.petition(knock) != Ruling::Granted {
        // Programs retry until the port is open.
        poll_in_vain(daemon);
        return Err(not_open(&port));
    }
    let request = receive(daemon, None, context);
    if !completes_within(daemon, request, timeout)
        && daemon.petition(Petition::Withdraw { port, context }) == Ruling::Number(1)
    {
        daemon.cancel(request);
    }
    match daemon.complete(request) {
        Completion::Received { envelope, payload } => {
            decode_verdict(&payload).inspect(|_| send(daemon, envelope.source, context, Vec::new()))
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
