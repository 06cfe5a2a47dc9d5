//! Loopback ports that stay the same from run to run, because saved plans and state contain clusters' addresses.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use tokio::net::{TcpListener, TcpSocket};

use crate::lock;
use crate::store::Store;

const PORTS_FILE: &str = "ports.json";

#[derive(Default, Serialize, Deserialize)]
struct Remembered {
    ports: BTreeMap<String, u16>,
}

pub(crate) struct Ports {
    store: Arc<Store>,
    remembered: Mutex<Remembered>,
}

impl Ports {
    pub(crate) fn load(store: Arc<Store>) -> Result<Self> {
        Ok(Self { remembered: Mutex::new(store.load(PORTS_FILE)?.unwrap_or_default()), store })
    }

    /// Listens on the port that `owner` last had, or on a new one if that is taken.
    pub(crate) fn listen(&self, owner: &str) -> Result<(TcpListener, SocketAddr)> {
        let mut remembered = lock(&self.remembered);
        let last = remembered.ports.get(owner).copied().unwrap_or(0);
        let listener = listen(last).or_else(|_| listen(0)).context("cannot listen on loopback")?;
        let address = listener.local_addr()?;
        if remembered.ports.insert(owner.to_owned(), address.port()) != Some(address.port()) {
            self.store.save(PORTS_FILE, &*remembered)?;
        }
        Ok((listener, address))
    }
}

fn listen(port: u16) -> io::Result<TcpListener> {
    listen_on(bind(port)?)
}

pub(crate) fn bind(port: u16) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    Ok(socket)
}

pub(crate) fn listen_on(socket: TcpSocket) -> io::Result<TcpListener> {
    socket.listen(1024)
}
