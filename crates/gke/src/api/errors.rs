//! Classifies Google's error replies: busy, out of date, or not found.

use poolwright_cloud::{Error, FailureKind, Refusal};

use crate::json::items;

/// How many times a write is retried after another writer changed the object since we read it.
pub(crate) const MAX_CONFLICTS: usize = 10;

/// Whether an etag, a label fingerprint or a resource version was out of date.
pub(crate) fn is_stale(error: &Error) -> bool {
    error.refusal().is_some_and(|refusal| {
        let message = refusal.message.to_lowercase();
        refusal.code == "ABORTED" || ["fingerprint", "resource version"].iter().any(|guard| message.contains(guard))
    })
}

/// Tells a busy cluster or a rate limit from a lasting refusal. GKE uses `FAILED_PRECONDITION` both for a running
/// operation and for lasting refusals, so the message decides.
pub(super) fn classify(refusal: &Refusal) -> FailureKind {
    const BUSY: [&str; 3] = ["incompatible operation", "is currently", "try again"];
    const PASSING: [&str; 3] = ["CLUSTER_ALREADY_HAS_OPERATION", "rateLimitExceeded", "RATE_LIMIT_EXCEEDED"];
    let mut details = items(&refusal.error["errors"]).iter().chain(items(&refusal.error["details"]));
    let names_an_operation = refusal.message.to_lowercase().contains("operation")
        && BUSY.iter().any(|words| refusal.message.contains(words));
    let is_busy =
        refusal.code == "FAILED_PRECONDITION" && (names_an_operation || refusal.message.contains("is currently being"));
    if is_busy || details.any(|detail| PASSING.iter().any(|reason| detail["reason"] == *reason)) {
        FailureKind::Busy
    } else {
        FailureKind::by_status(refusal)
    }
}

/// Whether a 404 comes from the API and not from a proxy. Every Google API wraps its errors and repeats the HTTP status
/// in them. Compute adds a `reason`, and the others a `status`.
pub(super) fn is_own_404(refusal: &Refusal) -> bool {
    let has_reason = items(&refusal.error["errors"]).iter().any(|error| error["reason"] == "notFound");
    refusal.is_wrapped && refusal.error["code"] == 404 && (refusal.code == "NOT_FOUND" || has_reason)
}
