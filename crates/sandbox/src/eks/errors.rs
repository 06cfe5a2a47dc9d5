//! AWS's error formats: one for EKS, one for EC2, and one for IAM and STS.

use serde_json::json;

use super::kind::Api;
use super::query;
use crate::cloud::InjectedError;
use crate::message::Reply;
use crate::uuids;

pub(super) const TYPE_HEADER: &str = "x-amzn-errortype";

pub(super) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub(super) struct Error {
    status: u16,
    code: &'static str,
    pub message: String,
}

impl Error {
    pub(super) fn new(status: u16, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into() }
    }

    pub(super) fn parameter(message: impl Into<String>) -> Self {
        Self::new(400, "InvalidParameterException", message)
    }

    pub(super) fn request(message: impl Into<String>) -> Self {
        Self::new(400, "InvalidRequestException", message)
    }

    pub(super) fn not_found(message: impl Into<String>) -> Self {
        Self::new(404, "ResourceNotFoundException", message)
    }

    pub(super) fn in_use(message: impl Into<String>) -> Self {
        Self::new(409, "ResourceInUseException", message)
    }

    pub(super) fn denied(message: impl Into<String>) -> Self {
        Self::new(403, "AccessDeniedException", message)
    }

    pub(super) fn bad_signature(message: impl Into<String>) -> Self {
        Self::new(403, "InvalidSignatureException", message)
    }

    pub(super) fn expired_token() -> Self {
        Self::new(403, "ExpiredTokenException", "The security token included in the request is expired")
    }

    pub(super) fn unknown_action(action: &str) -> Self {
        Self::new(400, "InvalidAction", format!("The sandbox does not serve the action {action}."))
    }

    pub(super) fn injected(api: Api, refusal: InjectedError) -> Self {
        match refusal {
            InjectedError::Status(status) => {
                let code = match status {
                    401 => "UnrecognizedClientException",
                    403 => "AccessDeniedException",
                    404 => "ResourceNotFoundException",
                    409 => "ResourceInUseException",
                    429 => "ThrottlingException",
                    503 => "ServiceUnavailableException",
                    500.. => "ServerException",
                    _ => "ClientException",
                };
                Self::new(status, code, format!("The sandbox was told to answer {status}."))
            }
            InjectedError::Busy if api == Api::Eks => Self::in_use("Another update is in progress."),
            InjectedError::Busy => Self::new(409, "ConcurrentModification", "Another change is in progress."),
            InjectedError::Quota => {
                Self::new(400, "ResourceLimitExceededException", "The account has reached a quota.")
            }
            InjectedError::ExpiredToken => Self::expired_token(),
        }
    }

    /// The status and code in `api`. Shared errors are created with EKS's code, which the query APIs spell differently.
    fn code_in(&self, api: Api) -> (u16, &'static str) {
        match (api, self.code) {
            (Api::Eks, code) => (self.status, code),
            (Api::Ec2, "InvalidSignatureException" | "UnrecognizedClientException") => (401, "AuthFailure"),
            (Api::Ec2, "ExpiredTokenException") => (400, "RequestExpired"),
            (Api::Ec2, "AccessDeniedException") => (403, "UnauthorizedOperation"),
            (Api::Ec2, "ThrottlingException") => (self.status, "RequestLimitExceeded"),
            (Api::Ec2, "ServerException") => (self.status, "InternalError"),
            (_, "InvalidSignatureException") => (403, "SignatureDoesNotMatch"),
            (_, "UnrecognizedClientException") => (self.status, "InvalidClientTokenId"),
            (_, "ServerException") => (self.status, "InternalFailure"),
            (_, code) => (self.status, code.strip_suffix("Exception").filter(|_| !code.contains('.')).unwrap_or(code)),
        }
    }

    pub(super) fn reply(&self, api: Api) -> Reply {
        let ((status, code), message) = (self.code_in(api), &self.message);
        match api {
            Api::Eks => Reply::new(status, json!({"message": message})).with_header(TYPE_HEADER, code),
            Api::Ec2 => {
                let body =
                    json!({"Errors": {"Error": {"Code": code, "Message": message}}, "RequestID": uuids::random()});
                query::document(status, api, "Response", &body)
            }
            Api::Iam | Api::Sts => {
                let blame = if status < 500 { "Sender" } else { "Receiver" };
                let body =
                    json!({"Error": {"Type": blame, "Code": code, "Message": message}, "RequestId": uuids::random()});
                query::document(status, api, "ErrorResponse", &body)
            }
        }
    }
}

/// Refuses a parameter unless `holds`.
pub(super) fn require(holds: bool, message: impl Into<String>) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::parameter(message)) }
}
