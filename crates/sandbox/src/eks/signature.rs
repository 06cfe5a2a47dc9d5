//! Verifies AWS Signature Version 4.

use aws_lc_rs::{digest, hmac};
use jiff::{SignedDuration, Timestamp};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::errors::{Error, Result};
use super::kind::Api;
use super::sts::{self, Caller};
use super::{AWS_REGION, ids};
use crate::message::Call;

pub(super) const ALGORITHM: &str = "AWS4-HMAC-SHA256";
pub(super) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// How far a request's time may be from the clock.
pub(super) const MAX_SKEW: SignedDuration = SignedDuration::from_mins(5);

/// The parts of a signature, from a request's headers or its query.
pub(super) struct Signature<'a> {
    /// `KEY/DAY/REGION/SERVICE/aws4_request`.
    pub credential: &'a str,
    pub date: &'a str,
    pub signed_headers: &'a str,
    pub session_token: Option<&'a str>,
    pub value: &'a str,
}

/// What a signature covers. The path and the query are as they were sent.
pub(super) struct Message<'a> {
    pub method: &'a str,
    pub path: &'a str,
    pub query: &'a str,
    pub headers: &'a http::HeaderMap,
    pub payload: &'a [u8],
}

/// Who signed a request, and for which region.
pub(super) fn check_request(call: &Call, api: Api) -> Result<(Caller, String)> {
    if call.header("authorization").is_none() {
        return Err(Error::new(403, "MissingAuthenticationTokenException", "Missing Authentication Token"));
    }
    let signature = Signature::of(call).ok_or_else(|| incomplete("the Authorization and X-Amz-Date headers"))?;
    let (path, query) = (call.raw_path(), call.raw_query());
    let message = Message { method: call.method.as_str(), path, query, headers: &call.headers, payload: &call.payload };
    let (caller, region) = signature.check(&message, api)?;
    if signature.age()?.abs() > MAX_SKEW {
        let date = signature.date;
        return Err(Error::bad_signature(format!("Signature expired: {date} is over 5 minutes from now.")));
    }
    Ok((caller, region.to_owned()))
}

/// The region that a request's signature names, unchecked.
pub(super) fn region_of(call: &Call) -> Option<String> {
    Signature::of(call)?.credential.split('/').nth(2).map(str::to_owned)
}

impl<'a> Signature<'a> {
    fn of(call: &'a Call) -> Option<Self> {
        let parts = call.header("authorization")?.strip_prefix(ALGORITHM)?;
        let part = |name: &str| parts.split(',').find_map(|part| part.trim().strip_prefix(name)?.strip_prefix('='));
        Some(Self {
            credential: part("Credential")?,
            date: call.header("x-amz-date")?,
            signed_headers: part("SignedHeaders")?,
            session_token: call.header("x-amz-security-token"),
            value: part("Signature")?,
        })
    }

    pub(super) fn age(&self) -> Result<SignedDuration> {
        let time = Timestamp::strptime("%Y%m%dT%H%M%SZ%z", format!("{}+0000", self.date));
        Ok(Timestamp::now().duration_since(time.map_err(|_| incomplete("X-Amz-Date"))?))
    }

    pub(super) fn covers(&self, header: &str) -> bool {
        self.signed_headers.split(';').any(|name| name == header)
    }

    /// Checks all but the time, and returns the caller and the region.
    pub(super) fn check(&self, message: &Message, api: Api) -> Result<(Caller, &'a str)> {
        let [key, day, region, service, "aws4_request"] = self.credential.split('/').collect::<Vec<_>>()[..] else {
            return Err(incomplete("the credential's scope"));
        };
        let (caller, secret) = sts::identify(key, self.session_token)?;
        let host = message.headers.get("host").and_then(|host| host.to_str().ok()).unwrap_or_default();
        let region_of_host = host.split('.').find(|label| ids::is_region(label));
        let is_global = api == Api::Iam || host == "sts.amazonaws.com";
        let expected = if is_global { Some(AWS_REGION) } else { region_of_host };
        let complaint = if service != api.name() {
            format!("Credential should be scoped to correct service: '{}'.", api.name())
        } else if !ids::is_region(region) || expected.is_some_and(|expected| expected != region) {
            format!("Credential should be scoped to a valid region, not '{region}'.")
        } else if self.date.get(..8) != Some(day) {
            "The day in the credential's scope is not that of X-Amz-Date.".to_owned()
        } else if !self.covers("host") {
            "'Host' must be a 'SignedHeader' in the AWS Authorization.".to_owned()
        } else if self.expected(message, &secret) != self.value {
            "The request signature we calculated does not match the signature you provided.".to_owned()
        } else {
            return if caller.has_expired() { Err(Error::expired_token()) } else { Ok((caller, region)) };
        };
        Err(Error::bad_signature(complaint))
    }

    /// The signature that a client with `secret` would have computed.
    pub(super) fn expected(&self, message: &Message, secret: &str) -> String {
        let scope = self.credential.split_once('/').map_or("", |(_, scope)| scope);
        let request = sha256(self.canonical(message).as_bytes());
        let text = format!("{ALGORITHM}\n{}\n{scope}\n{request}", self.date);
        let sign = |key: Vec<u8>, text: &str| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
        };
        hex(&scope.split('/').chain([text.as_str()]).fold(format!("AWS4{secret}").into_bytes(), sign))
    }

    fn canonical(&self, message: &Message) -> String {
        let encode = |text: &str| utf8_percent_encode(text, RESERVED).to_string();
        // The path is already encoded, and every service but S3 encodes it again.
        let path = message.path.split('/').map(encode).collect::<Vec<_>>().join("/");
        let pairs = url::form_urlencoded::parse(message.query.as_bytes()).filter(|(name, _)| name != "X-Amz-Signature");
        let mut pairs: Vec<_> = pairs.map(|(name, value)| (encode(&name), encode(&value))).collect();
        pairs.sort();
        let query = pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&");
        let line = |name: &str| {
            let trim = |value: &http::HeaderValue| {
                String::from_utf8_lossy(value.as_bytes()).split_whitespace().collect::<Vec<_>>().join(" ")
            };
            format!("{name}:{}\n", message.headers.get_all(name).iter().map(trim).collect::<Vec<_>>().join(","))
        };
        let mut names: Vec<_> = self.signed_headers.split(';').collect();
        names.sort_unstable();
        let headers: String = names.iter().map(|name| line(name)).collect();
        [message.method, &path, &query, &headers, &names.join(";"), &sha256(message.payload)].join("\n")
    }
}

fn incomplete(what: &str) -> Error {
    Error::new(400, "IncompleteSignatureException", format!("The signature is malformed: see {what}."))
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    hex(digest::digest(&digest::SHA256, bytes).as_ref())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
