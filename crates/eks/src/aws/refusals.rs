//! Parses AWS's errors, and classifies which are worth a retry.

use http::HeaderMap;
use poolwright_cloud::{FailureKind, Refusal};
use poolwright_model::Json;

use super::xml;

/// EKS's type looks like `ResourceNotFoundException:http://...` in the header, or `namespace#Name` in the body.
pub(super) fn in_json(headers: &HeaderMap, body: &[u8]) -> Option<(String, String)> {
    let body: Json = serde_json::from_slice(body).unwrap_or_default();
    let kind = headers.get("x-amzn-errortype").and_then(|kind| kind.to_str().ok()).or(body["__type"].as_str());
    let code = kind.and_then(|kind| kind.split(':').next()?.rsplit('#').next());
    let message = body["message"].as_str().or(body["Message"].as_str());
    code.or(message).map(|_| (code.unwrap_or_default().to_owned(), message.unwrap_or_default().to_owned()))
}

/// EC2 puts the code and the message in XML.
pub(super) fn in_xml(_: &HeaderMap, body: &[u8]) -> Option<(String, String)> {
    let [code, message] = xml::records(body, &["Errors", "Error"], ["Code", "Message"]).ok()?.into_iter().next()?;
    Some((code?, message.unwrap_or_default()))
}

/// A 409 is not retried here, as only the group's status tells whether waiting would help.
pub(super) fn classify(refusal: &Refusal) -> FailureKind {
    match refusal.code.as_str() {
        "Throttling" | "ThrottlingException" | "TooManyRequestsException" | "RequestLimitExceeded" => FailureKind::Busy,
        _ if refusal.status.is_server_error() => FailureKind::Fault,
        _ => FailureKind::by_status(refusal),
    }
}

/// Whether a 404 means that the object is gone. An unknown route is a 404 too, with another error type.
pub(super) fn is_own_404(refusal: &Refusal) -> bool {
    matches!(refusal.code.as_str(), "ResourceNotFoundException" | "NotFoundException")
}

/// `RequestExpired` and `AuthFailure` are EC2's words for credentials that have expired or are unknown.
pub(super) fn is_about_credentials(refusal: &Refusal) -> bool {
    matches!(
        refusal.code.as_str(),
        "ExpiredToken" | "ExpiredTokenException" | "UnrecognizedClientException" | "RequestExpired" | "AuthFailure"
    )
}
