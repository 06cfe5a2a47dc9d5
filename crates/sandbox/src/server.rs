//! The HTTPS server that passes each request to the simulated clouds.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::request::Parts;
use http::{Request, StatusCode};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject as _;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt as _;

use crate::fault::Effect;
use crate::message::{Call, Reply};
use crate::pki::TlsIdentity;
use crate::world::World;
use crate::{lock, token_review};

/// A response extension that makes the server close the connection instead of replying.
#[derive(Clone)]
struct HangUp;

pub(crate) fn router(world: Arc<Mutex<World>>) -> Router {
    Router::new()
        .route(token_review::ROUTE, axum::routing::post(token_review::answer))
        .fallback(answer)
        .with_state(world)
}

async fn answer(State(world): State<Arc<Mutex<World>>>, mut request: Parts, body: Bytes) -> Response {
    // A request made in process may have its host only in its URI.
    if let Some(host) = request.uri.authority().and_then(|authority| authority.as_str().parse().ok()) {
        request.headers.entry(http::header::HOST).or_insert(host);
    }
    let target = request.uri.path_and_query().map_or("/", |target| target.as_str());
    let call = Call::new(request.method, target, request.headers, body);
    let effect = lock(&world).take_fault(&call);
    let Some(Effect::Delay { seconds }) = effect else { return deliver(&world, &call, effect).await };
    // In a task of its own, the request arrives even if its client has hung up by then.
    let delayed = tokio::spawn(async move {
        tokio::time::sleep(Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)).await;
        deliver(&world, &call, None).await
    });
    delayed.await.unwrap_or_else(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response())
}

async fn deliver(world: &Mutex<World>, call: &Call, effect: Option<Effect>) -> Response {
    let (reply, hooks) = lock(world).receive(call, effect);
    for hook in hooks {
        if tokio::task::spawn_blocking(hook).await.is_err() {
            return (StatusCode::INTERNAL_SERVER_ERROR, "a hook panicked").into_response();
        }
    }
    match reply {
        Some(reply) => encode(reply),
        None => (StatusCode::BAD_GATEWAY, axum::Extension(HangUp)).into_response(),
    }
}

fn encode(mut reply: Reply) -> Response {
    let body = match reply.body {
        Value::Null => Body::empty(),
        Value::String(text) => text.into(),
        json => {
            reply.headers.insert("content-type", "application/json; charset=utf-8".to_owned());
            json.to_string().into()
        }
    };
    let mut response = Response::builder().status(reply.status);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    response.body(body).unwrap_or_else(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response())
}

pub(crate) fn tls(identity: &TlsIdentity) -> Result<TlsAcceptor> {
    let certificate = CertificateDer::from_pem_slice(identity.certificate.as_bytes())?;
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes())?;
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)?;
    Ok(Arc::new(config).into())
}

pub(crate) async fn serve(listener: TcpListener, tls: TlsAcceptor, router: Router) {
    accept_each(listener, move |stream| connection(stream, tls.clone(), router.clone())).await;
}

async fn connection(stream: TcpStream, tls: TlsAcceptor, router: Router) -> Result<()> {
    let service = service_fn(move |request: Request<Incoming>| {
        let router = router.clone();
        async move {
            let Ok(response) = router.oneshot(request).await;
            match response.extensions().get() {
                Some(HangUp) => Err("hanging up"),
                None => Ok(response),
            }
        }
    });
    let stream = TokioIo::new(tls.accept(stream).await?);
    Ok(hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await?)
}

/// Runs `handle` on each connection. Their errors are ignored, and dropping the future ends them all.
pub(crate) async fn accept_each<F>(listener: TcpListener, handle: impl Fn(TcpStream) -> F)
where
    F: Future<Output: Send> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                stream.set_nodelay(true).ok();
                connections.spawn(handle(stream));
            }
            // Out of file descriptors, most likely.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
        while connections.try_join_next().is_some() {}
    }
}
