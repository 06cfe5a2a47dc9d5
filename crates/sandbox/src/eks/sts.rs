//! STS: who a key belongs to, and the sessions of assumed roles.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::errors::{Error, Result};
use super::iam::Roles;
use super::ids::{self, Arn};
use super::signature::sha256;
use super::{AWS_ACCESS_KEY_ID, AWS_ACCOUNT, AWS_SECRET_ACCESS_KEY};
use crate::fields::Fields;
use crate::message::Call;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Sts {
    /// A session length that a test can set. It overrides the duration that a caller asks for.
    session_seconds: Option<u32>,
}

pub(super) enum Caller {
    /// The holder of the keys in the environment.
    User,
    Session(Session),
}

/// An assumed role's session. The token is this struct in base64 and the keys derive from the token, so a session needs
/// no storage and stays valid across runs.
#[derive(Serialize, Deserialize)]
pub(super) struct Session {
    account: String,
    role: String,
    name: String,
    expires: Timestamp,
    nonce: String,
}

impl Caller {
    pub(super) fn account(&self) -> &str {
        match self {
            Self::User => AWS_ACCOUNT,
            Self::Session(session) => &session.account,
        }
    }

    pub(super) fn arn(&self) -> String {
        match self {
            Self::User => format!("arn:aws:iam::{AWS_ACCOUNT}:user/sandbox"),
            Self::Session(Session { account, role, name, .. }) => {
                format!("arn:aws:sts::{account}:assumed-role/{role}/{name}")
            }
        }
    }

    pub(super) fn has_expired(&self) -> bool {
        matches!(self, Self::Session(session) if session.expires <= Timestamp::now())
    }

    fn id(&self) -> String {
        match self {
            Self::User => "AIDASANDBOXUSER000001".to_owned(),
            Self::Session(Session { role, name, .. }) => format!("{}:{name}", super::iam::role_id(role)),
        }
    }
}

/// The owner of an access key, and its secret.
pub(super) fn identify(key: &str, session_token: Option<&str>) -> Result<(Caller, String)> {
    let of_session = |token: &str| {
        let session = serde_json::from_slice(&BASE64_STANDARD.decode(token).ok()?).ok()?;
        let (own_key, secret) = keys_of(token);
        (own_key == key).then_some((Caller::Session(session), secret))
    };
    let found = match session_token {
        Some(token) => of_session(token),
        None => (key == AWS_ACCESS_KEY_ID).then(|| (Caller::User, AWS_SECRET_ACCESS_KEY.to_owned())),
    };
    let message = "The security token included in the request is invalid.";
    found.ok_or_else(|| Error::new(403, "UnrecognizedClientException", message))
}

/// A session's access key and secret. The secret starts with the user's, so that one search for leaks finds both.
fn keys_of(token: &str) -> (String, String) {
    let digest = sha256(token.as_bytes());
    (format!("SESSION{}", digest[..13].to_uppercase()), format!("{AWS_SECRET_ACCESS_KEY}/{}", &digest[44..]))
}

impl Sts {
    pub(super) fn serve(&self, action: &str, call: &Call, caller: &Caller, roles: &Roles) -> Result<Value> {
        match action {
            "GetCallerIdentity" => Ok(json!({"Account": caller.account(), "Arn": caller.arn(), "UserId": caller.id()})),
            "AssumeRole" => {
                let hours = if matches!(caller, Caller::User) { 12 } else { 1 };
                self.assume(call, "AWS", hours * 3600, roles)
            }
            _ => Err(Error::unknown_action(action)),
        }
    }

    /// Any token will do, as the sandbox has no identity provider to ask.
    pub(super) fn assume_with_web_identity(&self, call: &Call, roles: &Roles) -> Result<Value> {
        if call.body.text("WebIdentityToken").len() < 4 {
            return Err(Error::new(400, "InvalidIdentityToken", "The web identity token is missing or too short."));
        }
        self.assume(call, "Federated", 12 * 3600, roles)
    }

    fn assume(&self, call: &Call, principal: &str, max_seconds: i64, roles: &Roles) -> Result<Value> {
        let invalid = |message: &str| Error::new(400, "ValidationError", message);
        let (role_arn, name) = (call.body.text("RoleArn"), call.body.text("RoleSessionName"));
        let (account, role) = Arn::parse(role_arn)
            .and_then(|arn| Some((arn.account.to_owned(), arn.role_name()?.to_owned())))
            .ok_or_else(|| invalid("RoleArn is not the ARN of a role."))?;
        if !(2..=64).contains(&name.len()) || !super::iam::is_name(name) {
            return Err(invalid("RoleSessionName must have 2 to 64 letters, digits or any of _+=,.@-."));
        }
        let asked = if call.body.has("DurationSeconds") { call.body.number("DurationSeconds") } else { 3600 };
        if !(900..=max_seconds).contains(&asked) {
            return Err(invalid(&format!("DurationSeconds must be from 900 to {max_seconds}.")));
        }
        if roles.trusted_by(role_arn, principal).is_some_and(|trusted| trusted.is_empty()) {
            return Err(Error::denied(format!("The caller is not authorized to assume {role_arn}.")));
        }

        let life = SignedDuration::from_secs(self.session_seconds.map_or(asked, i64::from));
        let expires = Timestamp::now().checked_add(life).unwrap_or(Timestamp::MAX);
        let session = Session { account, role, name: name.to_owned(), expires, nonce: ids::hex(8) };
        let token = BASE64_STANDARD.encode(json!(session).to_string());
        let ((key, secret), caller) = (keys_of(&token), Caller::Session(session));
        Ok(json!({
            "AssumedRoleUser": {"Arn": caller.arn(), "AssumedRoleId": caller.id()},
            "Credentials": {
                "AccessKeyId": key, "SecretAccessKey": secret, "SessionToken": token,
                "Expiration": format!("{expires:.0}"),
            },
        }))
    }
}
