//! Requests and replies, as the clouds and the tests see them.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::{HeaderMap, Method, header};
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::Value;

use crate::clouds::CloudId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Read,
    Write,
    SignIn,
    /// A Kubernetes API request to a cluster that has no control plane. No cloud sees it.
    Kubernetes,
}

impl Purpose {
    pub(crate) fn of(method: &Method) -> Self {
        if method.is_safe() { Self::Read } else { Self::Write }
    }
}

/// A decoded request. All clouds share one port, and differ in the path.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub cloud: CloudId,
    pub purpose: Purpose,
    pub method: Method,
    /// Percent-decoded, with its leading slash.
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub headers: HeaderMap,
    /// Null if the request has no body. A form becomes an object of strings, and other text that is not JSON a string.
    pub body: Value,
    /// The path with its query, and the body, as they were sent. A signature covers these.
    target: String,
    pub payload: Bytes,
    /// Made by [`crate::Sandbox::call`], and so needs no credentials.
    pub trusted: bool,
}

impl Call {
    pub(crate) fn new(method: Method, target: &str, headers: HeaderMap, payload: Bytes) -> Self {
        let body = &payload[..];
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let path = percent_decode_str(path).decode_utf8_lossy().into_owned();
        let is_form = headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/x-www-form-urlencoded"));
        let body = if body.is_empty() {
            Value::Null
        } else if is_form {
            url::form_urlencoded::parse(body).into_owned().collect()
        } else {
            serde_json::from_slice(body).unwrap_or_else(|_| String::from_utf8_lossy(body).into())
        };
        let query = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let (cloud, purpose) = (CloudId::default(), Purpose::Kubernetes);
        let target = target.to_owned();
        let mut call = Self { cloud, purpose, method, path, query, headers, body, target, payload, trusted: false };
        if !["api", "apis", "version"].contains(&call.first_segment().as_str()) {
            (call.cloud, call.purpose) = CloudId::claiming(&mut call).unwrap_or((cloud, Purpose::Read));
        }
        call
    }

    pub(crate) fn raw_path(&self) -> &str {
        self.target.split_once('?').map_or(&self.target, |(path, _)| path)
    }

    pub(crate) fn raw_query(&self) -> &str {
        self.target.split_once('?').map_or("", |(_, query)| query)
    }

    /// The first segment of the path, in lower case.
    pub(crate) fn first_segment(&self) -> String {
        self.segments().first().map(|segment| segment.to_ascii_lowercase()).unwrap_or_default()
    }

    pub(crate) fn segments(&self) -> Vec<&str> {
        self.path.split('/').filter(|segment| !segment.is_empty()).collect()
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(crate) fn bearer(&self) -> Option<&str> {
        self.header("authorization")?.strip_prefix("Bearer ")
    }

    /// Whether the request asks for a change. Sign-ins and reads of credentials or policies are POSTs that do not.
    pub(crate) fn is_write(&self) -> bool {
        self.purpose == Purpose::Write
    }

    pub(crate) fn is_sign_in(&self) -> bool {
        self.purpose == Purpose::SignIn
    }
}

/// A cloud's answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// Names are in lower case.
    pub headers: BTreeMap<&'static str, String>,
    /// Null is sent as no body, and a string as bare text.
    pub body: Value,
}

impl Reply {
    pub(crate) fn new(status: u16, body: Value) -> Self {
        Self { status, headers: BTreeMap::new(), body }
    }

    pub(crate) fn ok(body: Value) -> Self {
        Self::new(200, body)
    }

    pub(crate) fn with_header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.insert(name, value.to_string());
        self
    }

    /// Whether the status is 2xx.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

/// One entry of the request log.
#[derive(Clone, Debug, Serialize)]
pub struct Exchange {
    /// The cloud's key in `objects.json`, such as `azure`.
    pub cloud: &'static str,
    /// Whether the request was part of signing in: for a token, or for Azure's metadata.
    pub sign_in: bool,
    /// The HTTP method, in upper case.
    pub method: String,
    /// The decoded path. A call to EC2, IAM or STS is shown as `/ec2/DescribeSubnets`, with its form as a nested body.
    pub path: String,
    /// The decoded query parameters.
    pub query: BTreeMap<String, String>,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    /// The request's body. Null if it had none, and an object of strings if it was a form.
    pub body: Value,
    /// Whether the request asked for a change, whatever the answer.
    pub write: bool,
    /// None if the connection was dropped.
    pub status: Option<u16>,
    /// The reply's body. Null if it had none, or if the connection was dropped.
    pub response: Value,
}

impl Exchange {
    pub(crate) fn new(call: &Call, reply: Option<&Reply>) -> Self {
        let headers = call.headers.iter();
        Self {
            cloud: call.cloud.kind().name,
            sign_in: call.is_sign_in(),
            method: call.method.to_string(),
            path: call.path.clone(),
            query: call.query.clone(),
            headers: headers
                .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()))
                .collect(),
            body: call.body.clone(),
            write: call.is_write(),
            status: reply.map(|reply| reply.status),
            response: reply.map(|reply| reply.body.clone()).unwrap_or_default(),
        }
    }
}
