//! A loopback proxy that refuses every request and records where it was going.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use anyhow::{Context as _, Result};
use http::{Request, Response, StatusCode, header};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::clouds::KINDS;
use crate::lock;
use crate::server::accept_each;

/// Keeps a process that honours the proxy variables from reaching anything but loopback. Stops when dropped.
pub struct Fence {
    address: SocketAddr,
    refused: Arc<Mutex<Vec<String>>>,
    listener: JoinHandle<()>,
}

impl Fence {
    /// Listens on a free loopback port, on the current tokio runtime.
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot listen on loopback")?;
        let address = listener.local_addr()?;
        let refused = Arc::<Mutex<Vec<String>>>::default();
        let record = refused.clone();
        let listener = tokio::spawn(accept_each(listener, move |stream| {
            let record = record.clone();
            let service = service_fn(move |request| {
                lock(&record).push(describe(&request));
                std::future::ready(refusal())
            });
            hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service)
        }));
        Ok(Self { address, refused, listener })
    }

    /// The variables that put a process behind the fence.
    pub fn environment(&self) -> Vec<(String, String)> {
        let proxy = format!("http://{}", self.address);
        let mut variables = Vec::new();
        for (name, value) in [
            ("HTTP_PROXY", proxy.as_str()),
            ("HTTPS_PROXY", &proxy),
            ("ALL_PROXY", &proxy),
            ("NO_PROXY", "127.0.0.1,localhost"),
        ] {
            variables.push((name.to_owned(), value.to_owned()));
            variables.push((name.to_lowercase(), value.to_owned()));
        }
        let of_clouds = KINDS.iter().flat_map(|kind| (kind.metadata_variables)(self.address));
        variables.extend(of_clouds.map(|(name, value)| (name.to_owned(), value)));
        variables
    }

    /// Each refused request, as `CONNECT host:443` or `GET host/path`, then its user agent in brackets.
    pub fn refused(&self) -> Vec<String> {
        lock(&self.refused).clone()
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

/// The query is left out, as it can hold a secret.
fn describe<B>(request: &Request<B>) -> String {
    let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let host = request.uri().authority().map_or(header(header::HOST), |authority| authority.as_str());
    format!("{} {host}{} ({})", request.method(), request.uri().path(), header(header::USER_AGENT))
}

fn refusal() -> http::Result<Response<String>> {
    Response::builder()
        .status(StatusCode::FORBIDDEN)
        .header(header::CONNECTION, "close")
        .body("The Poolwright sandbox lets no request leave this machine.\n".to_owned())
}
