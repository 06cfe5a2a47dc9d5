//! The port that a cluster's clients are given. It relays to the API server, except during an outage.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::conditions::Outage;
use crate::ports;
use crate::server::accept_each;

/// Runs until it is dropped. `listener` is bound to `port`.
pub(super) async fn serve(
    mut listener: TcpListener,
    port: u16,
    api_server: SocketAddr,
    mut outage: watch::Receiver<Outage>,
) {
    loop {
        let for_relays = outage.clone();
        tokio::select! {
            biased;
            () = begins(&mut outage) => {}
            () = accept_each(listener, |client| relay(client, api_server, for_relays.clone())) => {}
        }
        // A socket that is bound and does not listen refuses connections, and keeps the port from being given away.
        let mut reserved = ports::bind(port).ok();
        ends(&mut outage).await;
        listener = loop {
            match reserved.take().map_or_else(|| ports::bind(port), Ok).and_then(ports::listen_on) {
                Ok(listener) => break listener,
                // A process that is being spawned holds a copy of the old listener for a moment.
                Err(_) => sleep(Duration::from_millis(50)).await,
            }
        };
    }
}

/// Checks for an outage before it passes any bytes, so that nothing gets through once one has been declared.
async fn relay(mut client: TcpStream, api_server: SocketAddr, mut outage: watch::Receiver<Outage>) -> Result<()> {
    let mut server = TcpStream::connect(api_server).await?;
    server.set_nodelay(true)?;
    tokio::select! {
        biased;
        () = begins(&mut outage) => Ok(()),
        copied = tokio::io::copy_bidirectional(&mut client, &mut server) => Ok(copied.map(drop)?),
    }
}

async fn begins(outage: &mut watch::Receiver<Outage>) {
    if outage.wait_for(|outage| !outage.remaining().is_zero()).await.is_err() {
        std::future::pending::<()>().await;
    }
}

async fn ends(outage: &mut watch::Receiver<Outage>) {
    loop {
        let remaining = outage.borrow_and_update().remaining();
        tokio::select! {
            () = sleep(remaining) => return,
            Ok(()) = outage.changed() => {}
        }
    }
}
