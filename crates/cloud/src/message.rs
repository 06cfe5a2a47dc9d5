//! Requests and replies.

use std::fmt::Display;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use poolwright_model::Json;
use serde::Deserialize;

use crate::Error;

/// Escapes a name so that it stays one segment of a path.
pub fn segment(name: &str) -> impl Display {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'@').remove(b'(').remove(b')');
    // A URL parser would fold these into the parent's path, even with the dots escaped once.
    let name = match name {
        "" => "%00",
        "." => "%2E",
        ".." => "%2E%2E",
        name => name,
    };
    utf8_percent_encode(name, RESERVED)
}

/// A request for [`crate::Client`], which adds the endpoint and the credentials.
#[derive(Clone)]
pub struct Request {
    pub(crate) method: Method,
    pub(crate) target: String,
    pub(crate) query: Vec<(&'static str, String)>,
    pub(crate) headers: Vec<(&'static str, String)>,
    /// The content type and the body.
    pub(crate) body: Option<(&'static str, Bytes)>,
    /// See [`crate::Client::read_optional`].
    pub(crate) is_optional: bool,
}

impl Request {
    /// `target` is a path under the client's endpoint, its names escaped with [`segment`], or a whole URL from a reply.
    pub fn new(method: Method, target: impl Into<String>) -> Self {
        Self { method, target: target.into(), query: Vec::new(), headers: Vec::new(), body: None, is_optional: false }
    }

    /// A GET. See [`Self::new`] for `target`.
    pub fn get(target: impl Into<String>) -> Self {
        Self::new(Method::GET, target)
    }

    /// A DELETE with no body.
    pub fn delete(target: impl Into<String>) -> Self {
        Self::new(Method::DELETE, target)
    }

    /// A PUT with a JSON body.
    pub fn put(target: impl Into<String>, body: Json) -> Self {
        Self::new(Method::PUT, target).json(body)
    }

    /// A POST with a JSON body, or with none if `body` is null.
    pub fn post(target: impl Into<String>, body: Json) -> Self {
        Self::new(Method::POST, target).json(body)
    }

    /// A PATCH with a JSON body.
    pub fn patch(target: impl Into<String>, body: Json) -> Self {
        Self::new(Method::PATCH, target).json(body)
    }

    /// Sets a JSON body. Null means no body.
    pub fn json(self, body: Json) -> Self {
        Self { body: (!body.is_null()).then(|| ("application/json", body.to_string().into())), ..self }
    }

    /// Sets a URL-encoded form as the body.
    pub fn form(self, fields: &[(&str, &str)]) -> Self {
        let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Self { body: Some(("application/x-www-form-urlencoded", body.into())), ..self }
    }

    /// Adds a query parameter. A name may be given several times.
    pub fn query(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.query.push((name, value.into()));
        self
    }

    /// Adds a header to this request only.
    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

/// A successful reply. It has no `Debug`, as its body can hold credentials.
#[derive(Clone)]
pub struct Reply {
    pub(crate) call: String,
    /// One of the 2xx statuses.
    pub status: StatusCode,
    /// All of the reply's headers.
    pub headers: HeaderMap,
    /// Null if the reply had no body.
    pub body: Json,
    /// The raw body of an optional read, for which `body` stays null.
    pub(crate) unparsed: Bytes,
}

impl Reply {
    /// `None` if the header is missing or is not ASCII.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// How long the `Retry-After` header asks us to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        retry_after(&self.headers)
    }

    /// Deserialises the body. A mismatch is an [`Error::Unexpected`].
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        T::deserialize(&self.body).map_err(|error| self.unexpected(error))
    }

    /// An [`Error::Unexpected`] that names the call which got this reply.
    pub fn unexpected(&self, problem: impl Display) -> Error {
        Error::Unexpected { call: self.call.clone(), problem: problem.to_string() }
    }
}

/// Reads `Retry-After`, which holds seconds or a date.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(http::header::RETRY_AFTER)?.to_str().ok()?.trim();
    text.parse::<u32>().map(|seconds| Duration::from_secs(seconds.into())).ok().or_else(|| {
        let date = jiff::fmt::rfc2822::parse(text).ok()?;
        date.timestamp().duration_since(jiff::Timestamp::now()).try_into().ok()
    })
}
