//! The Unix socket, signals, and noticing the engine's death.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::Error;

/// A socket in a folder that only this user can enter, so other users are kept out even without TLS.
pub(crate) struct Socket {
    listener: UnixListener,
    path: PathBuf,
    _directory: TempDir,
}

impl Socket {
    pub(crate) fn bind() -> Result<Self, Error> {
        let parent = std::env::var_os("PLUGIN_UNIX_SOCKET_DIR").map_or_else(std::env::temp_dir, PathBuf::from);
        let bind = || {
            let directory =
                tempfile::Builder::new().prefix("pw").permissions(Permissions::from_mode(0o700)).tempdir_in(&parent)?;
            let path = directory.path().join("s");
            Ok(Self { listener: UnixListener::bind(&path)?, path, _directory: directory })
        };
        bind().map_err(|source| Error::Socket { directory: parent.display().to_string(), source })
    }

    /// The network and the address, as the handshake spells them.
    pub(crate) fn address(&self) -> String {
        format!("unix|{}", self.path.display())
    }

    pub(crate) async fn accept(&self) -> io::Result<UnixStream> {
        Ok(self.listener.accept().await?.0)
    }
}

/// Ctrl-C and SIGTERM, which reach us through the engine's process group.
pub(crate) struct Interrupts {
    interrupt: Signal,
    terminate: Signal,
}

impl Interrupts {
    pub(crate) fn listen() -> io::Result<Self> {
        Ok(Self { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())? })
    }

    pub(crate) async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}

/// Completes when the engine has died, as further changes would then never reach the state.
///
/// Linux's parent-death signal is no use here: it follows the thread that started us, which Go may retire at any time.
pub(crate) fn parent_gone() -> impl Future<Output = ()> {
    let engine = parent_id();
    async move {
        while parent_id() == engine {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}
