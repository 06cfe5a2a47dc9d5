//! How the engine and a provider find each other: variables on the way in, and one line on the way out.

use std::env;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use tokio_rustls::TlsAcceptor;

use crate::Error;

/// Not a secret: it only tells a launch by an engine from one by a person.
const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

pub fn check_launch() -> Result<(), Error> {
    if env::var("TF_PLUGIN_MAGIC_COOKIE").as_deref() != Ok(MAGIC_COOKIE) {
        return Err(Error::NotLaunchedByEngine);
    }
    match env::var("PLUGIN_PROTOCOL_VERSIONS") {
        Ok(offered) if !offered.split(',').any(|version| version == "6") => Err(Error::Protocol(offered)),
        _ => Ok(()),
    }
}

/// A certificate made for this launch, which the engine learns from the handshake and pins.
#[derive(Clone)]
pub struct Tls {
    pub acceptor: TlsAcceptor,
    certificate: CertificateDer<'static>,
}

impl Tls {
    /// The engine speaks TLS exactly when it sends a certificate of its own.
    pub fn if_requested() -> Result<Option<Self>, Error> {
        if env::var_os("PLUGIN_CLIENT_CERT").is_none_or(|certificate| certificate.is_empty()) {
            return Ok(None);
        }
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
        let certificate = made.cert.der().clone();
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        let mut config =
            rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(vec![certificate.clone()], key.into())?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        config.send_tls13_tickets = 0;
        Ok(Some(Self { acceptor: Arc::new(config).into(), certificate }))
    }
}

pub fn line(address: &str, tls: Option<&Tls>) -> String {
    let certificate = tls.map(|tls| STANDARD_NO_PAD.encode(&tls.certificate)).unwrap_or_default();
    format!("1|6|{address}|grpc|{certificate}")
}
