//! Endpoints on loopback: order, and who may connect.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use quinn::crypto::rustls::QuicClientConfig;
use smpi_mpi_core::ProcessId;
use smpi_proto::{
    Credentials, Event, QuicTransport, Role, SERVER_NAME, Transport, bind_udp, codec,
};

const SERVER: ProcessId = ProcessId(0);
const CLIENT: ProcessId = ProcessId(1);

fn endpoint(credentials: &Credentials, name: ProcessId, role: Role) -> QuicTransport<u32> {
    QuicTransport::new(
        bind_udp(Ipv4Addr::LOCALHOST.into(), None).unwrap(),
        credentials,
        name,
        role,
    )
    .unwrap()
}

/// Serves the endpoints until their events satisfy `enough`.
fn pump<const N: usize>(
    mut endpoints: [&mut QuicTransport<u32>; N],
    enough: impl Fn(&[Vec<Event<u32>>; N]) -> bool,
) -> [Vec<Event<u32>>; N] {
    let mut events = std::array::from_fn(|_| Vec::new());
    let give_up = Instant::now() + Duration::from_secs(60);
    while !enough(&events) {
        let now = Instant::now();
        assert!(now < give_up, "stuck with {events:?}");
        for (endpoint, events) in endpoints.iter_mut().zip(&mut events) {
            endpoint.receive(now);
            endpoint.handle_timeouts(now);
            endpoint.flush(now);
            events.extend(std::iter::from_fn(|| endpoint.poll_event()));
        }
        std::thread::yield_now();
    }
    events
}

#[test]
fn peers_that_dial_each_other_at_once_keep_the_order() {
    let job = Credentials::fresh();
    let (mut a, mut b) = (
        endpoint(&job, SERVER, Role::Peer),
        endpoint(&job, CLIENT, Role::Peer),
    );
    let payload = |number: u32| Bytes::from(vec![number as u8; (number as usize).pow(5)]);
    for number in 0..20 {
        a.send(CLIENT, Some(b.address()), &number, payload(number));
        b.send(SERVER, Some(a.address()), &number, payload(number));
    }
    let events = pump([&mut a, &mut b], |events| {
        events.iter().all(|events| events.len() == 20)
    });
    let sent_by = |from| {
        (0..20)
            .map(|message| Event::Frame {
                from,
                message,
                payload: payload(message),
            })
            .collect::<Vec<_>>()
    };
    assert!(events == [sent_by(CLIENT), sent_by(SERVER)]);
}

#[test]
fn another_job_and_a_second_claim_to_a_rank_are_refused() {
    let job = Credentials::fresh();
    let mut server = endpoint(&job, SERVER, Role::Server);
    let mut call = |credentials: &Credentials, message: u32| {
        let mut client = endpoint(credentials, CLIENT, Role::Client);
        client.send(SERVER, Some(server.address()), &message, Bytes::new());
        pump([&mut server, &mut client], |events| {
            events.iter().any(|events| !events.is_empty())
        })
    };
    let [heard, told] = call(&Credentials::fresh(), 1);
    assert!(heard.is_empty() && matches!(told[..], [Event::Lost { .. }]));
    assert!(matches!(
        call(&job, 2)[0][..],
        [Event::Frame { message: 2, .. }]
    ));
    let [heard, told] = call(&job, 3);
    assert!(
        heard.is_empty()
            && matches!(&told[..], [Event::Lost { cause, .. }] if cause.contains("already"))
    );
}

/// Connects with quinn, sends the bytes, and returns why the server closed the connection.
#[tokio::main(flavor = "current_thread")]
async fn send_raw(config: quinn::ClientConfig, server: SocketAddr, bytes: Vec<u8>) -> String {
    let client = quinn::Endpoint::client((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let connection = client
        .connect_with(config, server, SERVER_NAME)
        .unwrap()
        .await
        .unwrap();
    if let Ok(mut stream) = connection.open_uni().await {
        let _ = stream.write_all(&bytes).await;
    }
    connection.closed().await.to_string()
}

fn refusal(job: &Credentials, config: quinn::ClientConfig, bytes: Vec<u8>) -> String {
    let mut server = endpoint(job, SERVER, Role::Server);
    let address = server.address();
    let client = std::thread::spawn(move || send_raw(config, address, bytes));
    let [events] = pump([&mut server], |_| client.is_finished());
    assert!(
        !events
            .iter()
            .any(|event| matches!(event, Event::Frame { .. }))
    );
    client.join().unwrap()
}

#[test]
#[expect(deprecated, reason = "the provider is the one that the product uses")]
fn knowing_the_certificate_without_its_key_is_not_enough() {
    let job = Credentials::fresh();
    let mut stored = Vec::new();
    codec::encode(&job, &mut stored);
    let mut roots = rustls::RootCertStore::empty();
    roots
        .add(codec::decode::<Vec<u8>>(&stored).unwrap().0.into())
        .unwrap();
    let tls = rustls::ClientConfig::builder()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let config = quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).unwrap()));
    let reason = refusal(&job, config, smpi_proto::stream::greeting(CLIENT).to_vec());
    assert!(reason.contains("no certificates"), "{reason}");
}

#[test]
fn a_bad_frame_closes_the_connection_with_its_cause() {
    let job = Credentials::fresh();
    let oversized = [&smpi_proto::stream::greeting(CLIENT)[..], &[255; 4]].concat();
    let reason = refusal(&job, job.client_config().unwrap(), oversized);
    assert!(reason.contains("over the limit"), "{reason}");
}
