//! A TLS server that records each request and answers as a test tells it to.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use poolwright_model::Json;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use serde_json::json;
use tokio::net::TcpListener;

use crate::Access;

pub(super) const DNS_NAME: &str = "api.cluster.test";

#[derive(Clone, Debug)]
pub(super) struct Seen {
    pub method: String,
    pub target: String,
    pub headers: http::HeaderMap,
    pub body: Json,
    pub has_certificate: bool,
}

impl Seen {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

pub(super) struct Server {
    pub port: u16,
    authority: CertifiedIssuer<'static, KeyPair>,
    seen: Arc<Mutex<Vec<Seen>>>,
}

pub(super) fn node(version: u32, taints: Json) -> Json {
    json!({"metadata": {"name": "n1", "resourceVersion": version.to_string()}, "spec": {"taints": taints}})
}

impl Server {
    /// Answers every request with one Node.
    pub(super) async fn plain() -> Self {
        Self::start(|_, _| (200, node(1, json!([])))).await
    }

    /// `answer` gets the request and the number of those before it.
    pub(super) async fn start(answer: impl Fn(&Seen, usize) -> (u16, Json) + Send + Sync + 'static) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, "authority");
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let acceptor = acceptor(&authority);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), authority, seen: Arc::default() };

        let (answer, seen) = (Arc::new(answer), server.seen.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let Ok(stream) = acceptor.accept(stream).await else { continue };
                let has_certificate = stream.get_ref().1.peer_certificates().is_some();
                let (answer, seen) = (answer.clone(), seen.clone());
                let service = hyper::service::service_fn(move |request| {
                    let (answer, seen) = (answer.clone(), seen.clone());
                    async move {
                        let request = record(request, has_certificate).await;
                        let mut seen = seen.lock().unwrap();
                        let (code, body) = answer(&request, seen.len());
                        seen.push(request);
                        let body = Full::new(Bytes::from(body.to_string()));
                        Ok::<_, Infallible>(http::Response::builder().status(code).body(body).unwrap())
                    }
                });
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service),
                );
            }
        });
        server
    }

    pub(super) fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    pub(super) fn ca(&self) -> String {
        self.authority.pem()
    }

    /// Settings with this server's address and CA, and no credentials.
    pub(super) fn access(&self) -> Access {
        Access { host: Some(self.url()), ca_certificate: Some(self.ca()), ..Access::default() }
    }

    /// A client certificate that this server accepts, and its key.
    pub(super) fn client_identity(&self) -> (String, String) {
        let key = KeyPair::generate().unwrap();
        (CertificateParams::default().signed_by(&key, &self.authority).unwrap().pem(), key.serialize_pem())
    }

    pub(super) fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub(super) fn authorizations(&self) -> Vec<String> {
        self.seen().iter().map(|seen| seen.header("authorization").unwrap_or_default().to_owned()).collect()
    }
}

fn acceptor(authority: &CertifiedIssuer<'static, KeyPair>) -> tokio_rustls::TlsAcceptor {
    let key = KeyPair::generate().unwrap();
    let names = CertificateParams::new(["127.0.0.1".to_owned(), DNS_NAME.to_owned()]).unwrap();
    let certificate = names.signed_by(&key, authority).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(authority.der().clone()).unwrap();
    let crypto = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), crypto.clone())
        .allow_unauthenticated()
        .build()
        .unwrap();
    let config = rustls::ServerConfig::builder_with_provider(crypto).with_safe_default_protocol_versions().unwrap();
    let config = config.with_client_cert_verifier(clients);
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    Arc::new(config.with_single_cert(vec![certificate.der().clone()], key).unwrap()).into()
}

async fn record(request: http::Request<Incoming>, has_certificate: bool) -> Seen {
    let (head, body) = request.into_parts();
    let body = serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default();
    Seen { method: head.method.to_string(), target: head.uri.to_string(), headers: head.headers, body, has_certificate }
}
