//! Why a call failed, in words for the user.

use std::fmt;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use poolwright_model::{Diagnostic, Json};

/// Why a call to a cloud failed. Each message is a full sentence for the user.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The API answered with an error of its own.
    #[error("{0}")]
    Refused(Box<Refusal>),
    /// No credentials could be obtained, for this reason.
    #[error("Could not sign in: {0}")]
    SignIn(String),
    /// No connection could be made, so nothing was sent.
    #[error("Could not reach {host}: {cause}. Check the provider's endpoint, the network and any proxy.")]
    Unreachable {
        /// The scheme, host and port that were tried.
        host: String,
        /// The network's error.
        cause: String,
    },
    /// The request was sent and no reply came. If it was a write, it may have taken effect.
    #[error("{call} got no reply: {cause}.")]
    NoReply {
        /// The method and the path.
        call: String,
        /// How the connection ended.
        cause: String,
    },
    /// The reply is not what the API sends, so it says nothing about the object.
    #[error("{call} got an unexpected reply: {problem}.")]
    Unexpected {
        /// The method and the path.
        call: String,
        /// A clause that says what is wrong with the reply.
        problem: String,
    },
    /// A polling URL or a next link is on another host, so it was not followed.
    #[error("A reply pointed to {named}, but credentials are sent only to the configured endpoint, {configured}.")]
    ForeignHost {
        /// The origin that the reply named.
        named: String,
        /// The origin of the client's endpoint.
        configured: String,
    },
    /// A request could not be built for this address.
    #[error("{0} is not a valid address.")]
    BadUrl(String),
    /// The cloud accepted an operation, and it ended failed or cancelled.
    #[error("{0}")]
    OperationFailed(String),
    /// The job's timeout ran out.
    #[error(
        "Gave up after {:#} while waiting for {waiting_for}. The `timeouts` block sets this limit.",
        seconds(*limit)
    )]
    TimedOut {
        /// The job's timeout.
        limit: Duration,
        /// Completes "waiting for ...".
        waiting_for: String,
    },
    /// The user interrupted the engine.
    #[error("Stopped on request while waiting for {waiting_for}.")]
    Stopped {
        /// Completes "waiting for ...".
        waiting_for: String,
    },
}

fn seconds(duration: Duration) -> jiff::SignedDuration {
    jiff::SignedDuration::from_secs(duration.as_secs().try_into().unwrap_or(i64::MAX))
}

impl Error {
    /// The API's own error, if that is what this is.
    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Refused(refusal) => Some(refusal),
            _ => None,
        }
    }

    /// Whether the API itself answered with this status. A proxy's error page does not count.
    pub fn has_status(&self, status: u16) -> bool {
        self.refusal().is_some_and(|refusal| refusal.status == status)
    }

    /// Whether the API itself answered 404, which alone means that an object is gone.
    pub fn is_not_found(&self) -> bool {
        self.has_status(404)
    }

    /// Whether we stopped waiting, as opposed to the cloud giving an answer.
    pub fn is_interruption(&self) -> bool {
        matches!(self, Self::Stopped { .. } | Self::TimedOut { .. })
    }

    /// An error diagnostic with this error as its detail.
    pub fn diagnostic(&self, summary: impl Into<String>) -> Diagnostic {
        Diagnostic::error(summary, self.to_string())
    }
}

/// Finds the code and the message in a failed reply's headers and body. `None` if the API itself did not send it.
pub type ErrorReader = fn(&HeaderMap, &[u8]) -> Option<(String, String)>;

/// An error that the API itself sent.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// The method and the path.
    pub call: String,
    /// The reply's HTTP status.
    pub status: StatusCode,
    /// Such as `OperationNotAllowed` or `FAILED_PRECONDITION`. May be empty.
    pub code: String,
    /// The API's explanation, without control characters.
    pub message: String,
    /// The whole error object, without its `error` wrapper.
    pub error: Json,
    /// Whether the error object was wrapped in an `error` key.
    pub is_wrapped: bool,
}

impl Refusal {
    /// Builds a refusal from the code and the message that an [`ErrorReader`] found.
    pub(crate) fn new(call: &str, status: StatusCode, (code, message): (String, String), error: Json) -> Self {
        let (code, message) = (printable(&code), printable(&message));
        Self { call: call.to_owned(), status, code, message, error, is_wrapped: false }
    }

    /// Reads `{code, message}`, bare or under `error`, or OAuth's `{error, error_description}`. A textual `status` wins
    /// over a numeric `code`.
    pub(crate) fn parse(call: &str, status: StatusCode, body: &Json) -> Option<Self> {
        let error = body.get("error").filter(|error| error.is_object()).unwrap_or(body);
        let code = error["code"].as_str().or(error["status"].as_str());
        let message = error["message"].as_str().or(error["error_description"].as_str());
        (code.is_some() || message.is_some()).then(|| Self {
            call: call.to_owned(),
            status,
            code: printable(code.unwrap_or_default()),
            message: printable(message.unwrap_or_default()),
            error: error.clone(),
            is_wrapped: body["error"].is_object(),
        })
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { call, status, code, message, .. } = self;
        let code = if code.is_empty() { status.canonical_reason().unwrap_or_default() } else { code };
        write!(f, "{message}\n\n{call} was answered with {} {code}.", status.as_u16())
    }
}

/// Removes control characters, so that a server's text cannot send escape sequences to the terminal.
fn printable(text: &str) -> String {
    text.chars().filter(|c| !c.is_control() || *c == '\n').collect()
}

/// An error and its causes on one line.
pub fn causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
