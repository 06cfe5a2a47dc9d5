//! Mutual TLS with the engine, which go-plugin calls AutoMTLS.
//!
//! Each side makes a certificate for one launch and accepts only the other's. The engine's arrives in
//! `PLUGIN_CLIENT_CERT`, and ours goes back in the handshake line.

use std::sync::Arc;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme};
use tokio_rustls::TlsAcceptor;

use crate::Error;

/// The provider's side of TLS for one launch.
#[derive(Clone)]
pub(crate) struct Tls {
    pub(crate) acceptor: TlsAcceptor,
    pub(crate) certificate: CertificateDer<'static>,
}

impl Tls {
    /// The engine speaks TLS exactly when it sends a certificate of its own.
    pub(crate) fn if_requested() -> Result<Option<Self>, Error> {
        let pem = std::env::var_os("PLUGIN_CLIENT_CERT").filter(|pem| !pem.is_empty());
        pem.map(|pem| Self::for_client(pem.as_encoded_bytes())).transpose()
    }

    fn for_client(pem: &[u8]) -> Result<Self, Error> {
        let client = CertificateDer::from_pem_slice(pem).ok().filter(|der| ParsedCertificate::try_from(der).is_ok());
        let crypto = poolwright_net::crypto_provider();
        let verifier = PinnedClient {
            certificate: client.ok_or(Error::ClientCertificate)?,
            algorithms: crypto.signature_verification_algorithms,
        };
        let server = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
        let certificate = server.cert.der().clone();
        let key = PrivatePkcs8KeyDer::from(server.signing_key.serialize_der());
        let mut config = ServerConfig::builder_with_provider(crypto.into())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(Arc::new(verifier))
            .with_single_cert(vec![certificate.clone()], key.into())?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        config.send_tls13_tickets = 0;
        Ok(Self { acceptor: Arc::new(config).into(), certificate })
    }
}

/// Accepts only a client that presents this exact certificate and signs the handshake with its key.
///
/// The engine's certificate is self-signed and marked as a CA, which rustls's own verifier refuses from a client.
#[derive(Debug)]
struct PinnedClient {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ClientCertVerifier for PinnedClient {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _now: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        if *presented == self.certificate {
            Ok(ClientCertVerified::assertion())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
