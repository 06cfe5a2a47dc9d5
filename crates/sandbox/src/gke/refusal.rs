//! Google's error replies.

use serde_json::{Value, json};

pub(super) type Result<T> = std::result::Result<T, Refusal>;

#[derive(Debug)]
pub(super) struct Refusal {
    pub code: u16,
    status: &'static str,
    reason: &'static str,
    pub message: String,
}

impl Refusal {
    pub(super) fn new(code: u16, message: impl Into<String>) -> Self {
        let (status, reason) = match code {
            400 => ("INVALID_ARGUMENT", "badRequest"),
            401 => ("UNAUTHENTICATED", "authError"),
            403 => ("PERMISSION_DENIED", "forbidden"),
            404 => ("NOT_FOUND", "notFound"),
            409 => ("ALREADY_EXISTS", "alreadyExists"),
            429 => ("RESOURCE_EXHAUSTED", "rateLimitExceeded"),
            501 => ("UNIMPLEMENTED", "notImplemented"),
            503 => ("UNAVAILABLE", "backendError"),
            _ => ("INTERNAL", "backendError"),
        };
        Self { code, status, reason, message: message.into() }
    }

    pub(super) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(400, message)
    }

    /// A request that fails JSON decoding, before GKE's own validation.
    pub(super) fn malformed(message: impl Into<String>) -> Self {
        Self { reason: "invalid", ..Self::new(400, message) }
    }

    pub(super) fn precondition(message: impl Into<String>) -> Self {
        Self { status: "FAILED_PRECONDITION", reason: "failedPrecondition", ..Self::new(400, message) }
    }

    /// The etag sent is stale.
    pub(super) fn aborted(message: impl Into<String>) -> Self {
        Self { status: "ABORTED", reason: "aborted", ..Self::new(409, message) }
    }

    pub(super) fn body(&self) -> Value {
        let detail = match self.reason {
            "invalid" => json!({"message": self.message, "reason": self.reason}),
            _ => json!({"domain": "global", "message": self.message, "reason": self.reason}),
        };
        json!({"error": {"code": self.code, "message": self.message, "status": self.status, "errors": [detail]}})
    }
}

/// Answers 400 with the formatted message when the condition holds.
macro_rules! refuse_if {
    ($condition:expr, $($message:tt)+) => {
        if $condition {
            return Err($crate::gke::refusal::Refusal::bad_request(format!($($message)+)));
        }
    };
}
pub(super) use refuse_if;
