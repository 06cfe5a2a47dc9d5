//! The errors of the Kubernetes client.

use std::time::Duration;

use kube::config::KubeconfigError;

/// Why a request to Kubernetes failed. Each message is a clause that names the cause and holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The settings or the kubeconfig cannot be used.
    #[error("{0}")]
    Settings(String),
    /// No credentials could be obtained, for example because an exec plugin failed.
    #[error("signing in to Kubernetes failed: {0}")]
    SignIn(String),
    /// The connection failed or was dropped.
    #[error("{server} cannot be reached ({cause}); a private cluster needs a route or a proxy from here")]
    Unreachable {
        /// The API server's URL.
        server: String,
        /// The innermost error of the HTTP client.
        cause: String,
    },
    /// A certificate was rejected, by us or by the server.
    #[error("the TLS handshake with {server} failed ({cause}); check the CA certificate and the server name")]
    Tls {
        /// The API server's URL.
        server: String,
        /// The TLS library's message.
        cause: String,
    },
    /// The request timed out.
    #[error("{server} took more than {} s to answer", limit.as_secs())]
    Slow {
        /// The API server's URL.
        server: String,
        /// The time limit that was exceeded.
        limit: Duration,
    },
    /// The API server answered 401.
    #[error("{server} did not accept the credentials (401); they may have expired or be for another cluster")]
    Unauthorized {
        /// The API server's URL.
        server: String,
    },
    /// A 403, with the API server's message, which names the user and the missing permission.
    #[error("access is forbidden (403): {0}")]
    Forbidden(String),
    /// The API server says that this very object does not exist.
    #[error("{0}")]
    NotFound(String),
    /// Any other error status, including a 404 that names no object.
    #[error("the API server answered {code}: {message}")]
    Refused {
        /// The HTTP status.
        code: u16,
        /// The message of the `Status` object, or else the status's standard reason.
        message: String,
    },
    /// A successful reply could not be parsed.
    #[error("{server} does not answer like a Kubernetes API server: {cause}")]
    Malformed {
        /// The API server's URL.
        server: String,
        /// The parser's message.
        cause: String,
    },
}

impl Error {
    /// Whether the same request may well succeed a moment later.
    pub fn is_transient(&self) -> bool {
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

pub(crate) fn unusable(subject: &str, error: &KubeconfigError) -> Error {
    Error::Settings(match error {
        // The parser's own message quotes the file, credentials included.
        KubeconfigError::Parse(error) => {
            let place = error.location().map(|place| format!(" at line {}", place.line())).unwrap_or_default();
            format!("{subject} is malformed{place}; `kubectl config view` shows why")
        }
        KubeconfigError::ReadConfig(cause, _) => {
            format!("{subject} cannot be read: {cause}; give the path of a file, not its contents")
        }
        other => format!("{subject} cannot be used: {other}"),
    })
}
