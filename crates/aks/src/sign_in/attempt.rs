//! The time limit and the errors of one attempt to get a token.

use std::time::Duration;

use poolwright_cloud::{Error, Reply};

pub(super) const TIME_LIMIT: Duration = Duration::from_secs(60);

pub(super) fn failure(cause: impl Into<String>) -> Error {
    Error::SignIn(cause.into())
}

pub(super) fn text_in(reply: &Reply, field: &str) -> Result<String, Error> {
    reply.body[field].as_str().map(str::to_owned).ok_or_else(|| reply.unexpected(format!("it holds no {field}")))
}
