//! The job's identity: one self-signed certificate that every process presents. No other is trusted.

use std::fmt::Display;
use std::sync::Arc;

use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use rustls::RootCertStore;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use rustls::server::WebPkiClientVerifier;
use serde::{Deserialize, Serialize};

use crate::Error;

/// The name in the certificate, to give when connecting.
pub const SERVER_NAME: &str = "smpi";

#[derive(Clone, Serialize, Deserialize)]
pub struct Credentials {
    certificate: Vec<u8>,
    key: Vec<u8>,
}

fn unusable(cause: impl Display) -> Error {
    Error::Identity(cause.to_string())
}

/// The cheapest choices: the provider would prefer a key exchange that costs three times as much.
#[expect(
    deprecated,
    reason = "a key that lives for one job needs no post-quantum exchange"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider {
        kx_groups: vec![ring::kx_group::X25519],
        cipher_suites: vec![ring::cipher_suite::TLS13_AES_128_GCM_SHA256],
        ..ring::default_provider()
    })
}

impl Credentials {
    pub fn fresh() -> Self {
        let generate = || -> Result<Self, rcgen::Error> {
            let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
            // The default validity spans centuries, so the machines' clocks need not agree.
            let certificate =
                rcgen::CertificateParams::new([SERVER_NAME.to_owned()])?.self_signed(&key)?;
            Ok(Self {
                certificate: certificate.der().to_vec(),
                key: key.serialize_der(),
            })
        };
        generate().expect("the system provides random numbers")
    }

    pub fn server_config(&self) -> Result<quinn::ServerConfig, Error> {
        let verifier = WebPkiClientVerifier::builder_with_provider(self.roots()?, provider())
            .build()
            .map_err(unusable)?;
        let mut tls = rustls::ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .and_then(|builder| {
                builder
                    .with_client_cert_verifier(verifier)
                    .with_single_cert(self.chain(), self.key())
            })
            .map_err(unusable)?;
        tls.send_tls13_tickets = 0;
        let mut config = quinn::ServerConfig::with_crypto(Arc::new(
            QuicServerConfig::try_from(tls).map_err(unusable)?,
        ));
        config.migration(false);
        Ok(config)
    }

    pub fn client_config(&self) -> Result<quinn::ClientConfig, Error> {
        let roots = self.roots()?;
        let mut tls = rustls::ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .and_then(|builder| {
                builder
                    .with_root_certificates(roots)
                    .with_client_auth_cert(self.chain(), self.key())
            })
            .map_err(unusable)?;
        tls.resumption = rustls::client::Resumption::disabled();
        Ok(quinn::ClientConfig::new(Arc::new(
            QuicClientConfig::try_from(tls).map_err(unusable)?,
        )))
    }

    fn roots(&self) -> Result<Arc<RootCertStore>, Error> {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate[..].into()).map_err(unusable)?;
        Ok(Arc::new(roots))
    }

    fn chain(&self) -> Vec<CertificateDer<'static>> {
        vec![self.certificate.clone().into()]
    }

    fn key(&self) -> PrivateKeyDer<'static> {
        PrivatePkcs8KeyDer::from(self.key.clone()).into()
    }
}
