//! Classifies Google's error replies: busy, out of date, or not found.

use poolwright_cloud::{Error, Refusal, Verdict};

use crate::json::items;

/// How often others may get in between our read and our write before we give up.
pub const CONFLICTS: usize = 10;

/// Whether an etag, a label fingerprint or a resource version was out of date.
pub fn is_stale(error: &Error) -> bool {
    error.refusal().is_some_and(|refusal| {
        let message = refusal.message.to_lowercase();
        refusal.code == "ABORTED" || ["fingerprint", "resource version"].iter().any(|guard| message.contains(guard))
    })
}

/// GKE reports another operation as a failed precondition, like many refusals that last.
pub fn classify(refusal: &Refusal) -> Verdict {
    const BUSY: [&str; 3] = ["incompatible operation", "is currently", "try again"];
    const PASSING: [&str; 3] = ["CLUSTER_ALREADY_HAS_OPERATION", "rateLimitExceeded", "RATE_LIMIT_EXCEEDED"];
    let mut details = items(&refusal.error["errors"]).iter().chain(items(&refusal.error["details"]));
    let names_an_operation = refusal.message.to_lowercase().contains("operation")
        && BUSY.iter().any(|words| refusal.message.contains(words));
    let is_busy =
        refusal.code == "FAILED_PRECONDITION" && (names_an_operation || refusal.message.contains("is currently being"));
    if is_busy || details.any(|detail| PASSING.iter().any(|reason| detail["reason"] == *reason)) {
        Verdict::Busy
    } else {
        Verdict::by_status(refusal)
    }
}

/// Every Google API wraps its errors and repeats the status in them. Compute gives a `reason`, and the others a `status`.
pub fn is_own_404(refusal: &Refusal) -> bool {
    let has_reason = items(&refusal.error["errors"]).iter().any(|error| error["reason"] == "notFound");
    refusal.is_wrapped && refusal.error["code"] == 404 && (refusal.code == "NOT_FOUND" || has_reason)
}
