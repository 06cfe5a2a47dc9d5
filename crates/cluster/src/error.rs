//! Why a cluster did not do what was asked.

use std::time::Duration;

/// Each message is a clause that names the cause and holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The settings or the kubeconfig cannot be used.
    #[error("{0}")]
    Settings(String),
    #[error("signing in to Kubernetes failed: {0}")]
    SignIn(String),
    #[error("{server} cannot be reached ({cause}); a private cluster needs a route or a proxy from here")]
    Unreachable { server: String, cause: String },
    #[error("the TLS handshake with {server} failed ({cause}); check the CA certificate and the server name")]
    Tls { server: String, cause: String },
    #[error("{server} took more than {} s to answer", limit.as_secs())]
    Slow { server: String, limit: Duration },
    #[error("{server} did not accept the credentials (401); they may have expired or be for another cluster")]
    Unauthorized { server: String },
    /// The API server's own words, which name the user and the right that is missing.
    #[error("access is forbidden (403): {0}")]
    Forbidden(String),
    /// The API server says that this very object does not exist.
    #[error("{0}")]
    NotFound(String),
    #[error("the API server answered {code}: {message}")]
    Refused { code: u16, message: String },
    #[error("{server} does not answer like a Kubernetes API server: {cause}")]
    Garbled { server: String, cause: String },
}

impl Error {
    /// Whether the same request may well succeed a moment later.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Slow { .. } | Self::Refused { code: 429 | 500 | 502..=504, .. })
    }

    pub(crate) fn has_code(&self, wanted: u16) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == wanted)
    }
}

/// The innermost cause, as the outer ones only name layers of the HTTP client.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// Another program's text as one short line that is safe for a terminal.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").chars().take(600).collect()
}
