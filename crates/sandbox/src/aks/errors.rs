//! Azure's error formats.

use serde_json::json;

use crate::cloud::InjectedError;
use crate::fields::Fields;
use crate::message::{Call, Reply};

/// An error in Resource Manager's format.
pub(super) fn arm(status: u16, code: &str, message: impl AsRef<str>) -> Reply {
    Reply::new(status, json!({"error": {"code": code, "message": message.as_ref()}}))
}

/// An error in AKS's own format.
pub(super) fn aks(status: u16, code: &str, message: impl AsRef<str>) -> Reply {
    Reply::new(status, json!({"code": code, "details": null, "message": message.as_ref(), "subcode": ""}))
}

/// A 400 that names the field at fault.
pub(super) fn field_error(target: &str, code: &str, message: impl AsRef<str>) -> Reply {
    let mut reply = aks(400, code, message);
    reply.body.put("target", target);
    reply
}

pub(super) fn oauth(status: u16, error: &str, description: impl AsRef<str>) -> Reply {
    Reply::new(status, json!({"error": error, "error_description": description.as_ref()}))
}

pub(super) fn no_route(call: &Call) -> Reply {
    // Not a 404, which a client would take to mean that its object is gone.
    arm(400, "NoRegisteredProviderFound", format!("The sandbox does not serve {} {}.", call.method, call.path))
}

pub(super) fn busy(operation: &str) -> Reply {
    aks(409, "OperationNotAllowed", format!("Operation is not allowed because there's an in progress {operation}."))
}

pub(super) fn throttled() -> Reply {
    aks(429, "Throttled", "The request limit has been exceeded. Retry later.")
}

pub(super) fn injected(call: &Call, refusal: InjectedError) -> Reply {
    match refusal {
        InjectedError::Status(status) if call.is_sign_in() => {
            oauth(status, "temporarily_unavailable", format!("The sandbox was told to answer {status}."))
        }
        InjectedError::Status(429) => throttled(),
        InjectedError::Status(status) => {
            let reason = http::StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
            let code = if status == 403 { "AuthorizationFailed" } else { reason.unwrap_or("Error") };
            arm(status, &code.replace(' ', ""), format!("The sandbox was told to answer {status}."))
        }
        InjectedError::Busy => busy("update managed cluster operation"),
        InjectedError::Quota => aks(
            400,
            "ErrCode_InsufficientVCPUQuota",
            "Insufficient regional vcpu quota left for this location. left regional vcpu quota 0.",
        ),
        InjectedError::ExpiredToken => arm(401, "ExpiredAuthenticationToken", "The access token has expired."),
    }
}
