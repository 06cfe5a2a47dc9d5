//! Routes gRPC calls to the service.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use poolwright_model::{Diagnostic, Provider, Stop};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Notify;
use tonic::Status;
use tonic::server::Grpc;
use tonic_prost::ProstCodec;

use crate::proto::{DiagnosticsReply, Empty, Reply};
use crate::service::Service;
use crate::tls::Tls;

/// A plan request holds its value three times, and the engines take replies of up to 64 MiB.
const MAX_REQUEST: usize = 256 << 20;

type Request = http::Request<Incoming>;
type Response = http::Response<tonic::body::Body>;

pub(crate) struct Router {
    service: Service,
    stop: Arc<Notify>,
    shutdown: Notify,
}

impl Router {
    pub(crate) fn new(provider: Arc<dyn Provider>) -> Self {
        let stop = Arc::new(Notify::new());
        let service = Service::new(provider, Stop::when(stop.clone().notified_owned()));
        Self { service, stop, shutdown: Notify::new() }
    }

    pub(crate) fn stop(&self) {
        log::info!("asked to stop");
        self.stop.notify_one();
    }

    pub(crate) async fn shutdown_requested(&self) {
        self.shutdown.notified().await;
    }

    pub(crate) async fn serve(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        tls: Option<Tls>,
    ) {
        match tls {
            None => self.serve_http(stream).await,
            Some(tls) => match tls.acceptor.accept(stream).await {
                Ok(stream) => self.serve_http(stream).await,
                Err(error) => log::warn!("a TLS handshake on the plugin socket failed: {error}"),
            },
        }
    }

    async fn serve_http(self: Arc<Self>, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let service = hyper::service::service_fn(move |request| {
            let router = self.clone();
            async move { Ok::<_, Infallible>(router.route(request).await) }
        });
        let mut server = http2::Builder::new(TokioExecutor::new());
        // `-parallelism` decides how many calls run at once.
        server.max_concurrent_streams(None);
        if let Err(error) = server.serve_connection(TokioIo::new(stream), service).await {
            log::debug!("the connection to the engine ended: {error}");
        }
    }

    async fn route(&self, request: Request) -> Response {
        let service = &self.service;
        let uri = request.uri().clone();
        log::trace!("call {}", uri.path());
        match uri.path().strip_prefix("/tfplugin6.Provider/").unwrap_or(uri.path()) {
            "GetProviderSchema" => answer(request, |Empty {}| async { Ok(service.schemas()) }).await,
            "GetResourceIdentitySchemas" => answer(request, |Empty {}| async { Ok(service.identity_schemas()) }).await,
            "ValidateProviderConfig" => answer(request, |call| async { service.validate_provider(call) }).await,
            "ValidateResourceConfig" => answer(request, |call| async { service.validate_resource(call) }).await,
            "ValidateDataResourceConfig" => answer(request, |call| async { service.validate_data_source(call) }).await,
            "ConfigureProvider" => answer(request, |call| async { service.configure(call) }).await,
            "UpgradeResourceState" => answer(request, |call| async { service.upgrade_state(call) }).await,
            "UpgradeResourceIdentity" => answer(request, |call| async { service.upgrade_identity(call) }).await,
            "MoveResourceState" => answer(request, |call| async { service.move_state(call) }).await,
            "ReadResource" => answer(request, |call| service.read(call)).await,
            "PlanResourceChange" => answer(request, |call| service.plan(call)).await,
            "ApplyResourceChange" => answer(request, |call| service.apply(call)).await,
            "ImportResourceState" => answer(request, |call| service.import(call)).await,
            "ReadDataSource" => answer(request, |call| service.read_data_source(call)).await,
            "StopProvider" => {
                self.stop();
                acknowledge(request).await
            }
            "/plugin.GRPCController/Shutdown" => {
                self.shutdown.notify_one();
                acknowledge(request).await
            }
            _ => Status::unimplemented("").into_http(),
        }
    }
}

/// Runs a call whose failure the engine shows as a diagnostic. A panic fails that call only.
async fn answer<Call, R, F>(request: Request, handle: impl Fn(Call) -> F) -> Response
where
    Call: prost::Message + Default + Send + 'static,
    R: Reply + Send + 'static,
    F: Future<Output = Result<R, Diagnostic>>,
{
    let service = tower::service_fn(|call: tonic::Request<Call>| {
        let work = AssertUnwindSafe(handle(call.into_inner())).catch_unwind();
        async {
            match work.await {
                Ok(reply) => Ok(tonic::Response::new(reply.unwrap_or_else(|problem| R::failed(problem.into())))),
                Err(_) => Err(Status::internal("the provider crashed, which is a bug; TF_LOG=DEBUG shows where")),
            }
        }
    });
    Grpc::new(ProstCodec::<R, Call>::default()).max_decoding_message_size(MAX_REQUEST).unary(service, request).await
}

/// Sends an empty reply. In protobuf, a message with no fields set has the same bytes whatever its type.
async fn acknowledge(request: Request) -> Response {
    answer(request, |Empty {}| async { Ok(DiagnosticsReply::default()) }).await
}
