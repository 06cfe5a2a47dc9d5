//! The server side of plugin protocol 6, which Terraform and OpenTofu speak to a provider. It knows no cloud.

mod convert;
mod grpc;
mod handshake;
mod logger;
mod os;
mod proto;
mod service;
mod tls;
mod wire;

use std::io::{self, Write};
use std::sync::Arc;

use poolwright_model::Provider;

use crate::grpc::Router;

/// Why a provider could not start, or stopped serving.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The magic cookie is missing from the environment.
    #[error(
        "this file is a provider, which Terraform or OpenTofu starts by itself; run `poolwright --help` for commands"
    )]
    NotLaunchedByEngine,
    /// `PLUGIN_PROTOCOL_VERSIONS`, whose value this holds, does not list 6.
    #[error(
        "the engine offers plugin protocols {0}, and this provider needs 6; use Terraform 1.3 or later, or OpenTofu"
    )]
    Protocol(String),
    /// The Unix socket could not be bound, often because its path is too long.
    #[error("cannot open a socket in {directory}: {source}; set TMPDIR to a short path that you can write to")]
    Socket {
        /// `PLUGIN_UNIX_SOCKET_DIR`, or else the temporary folder.
        directory: String,
        /// The error from making the folder or binding the socket.
        source: io::Error,
    },
    /// The certificate that the engine passed for mutual TLS cannot be parsed.
    #[error("PLUGIN_CLIENT_CERT is not a certificate in PEM; the engine sets it, so check what wraps this provider")]
    ClientCertificate,
    /// The provider's own certificate could not be generated.
    #[error("cannot make a certificate for the engine: {0}")]
    Certificate(#[from] rcgen::Error),
    /// rustls refused the provider's own certificate or key.
    #[error("cannot set up TLS for the engine: {0}")]
    Tls(#[from] rustls::Error),
    /// The runtime, a signal handler, standard output or the listener failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Serves the engine that started this process, until it asks for a shutdown or is gone.
pub fn serve(provider: impl FnOnce() -> Arc<dyn Provider>) -> Result<(), Error> {
    handshake::check_launch()?;
    logger::install();
    // Sign-in libraries build TLS clients of their own.
    poolwright_net::install_crypto_provider();
    // The work is waiting on the network, so more threads would only slow each launch.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let served = runtime.block_on(async {
        let router = Arc::new(Router::new(provider()));
        let orphaned = os::parent_gone();
        let mut interrupts = os::Interrupts::listen()?;
        let socket = os::Socket::bind()?;
        let tls = tls::Tls::if_requested()?;
        writeln!(io::stdout(), "{}", handshake::line(&socket.address(), tls.as_ref()))?;

        tokio::pin!(orphaned);
        loop {
            tokio::select! {
                stream = socket.accept() => drop(tokio::spawn(router.clone().serve(stream?, tls.clone()))),
                // The engine gets the same signal, and waits for our replies so that it can save them.
                () = interrupts.next() => router.stop(),
                () = router.shutdown_requested() => return Ok(()),
                () = &mut orphaned => return Ok(()),
            }
        }
    });
    runtime.shutdown_background();
    served
}
