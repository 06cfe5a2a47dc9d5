//! Faults that tests inject.

use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::message::Call;

/// What happens to a request that a [`Fault`] matches.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Effect {
    /// The request is refused in the cloud's error format.
    Status {
        /// The HTTP status.
        status: u16,
        /// The `Retry-After` header, in seconds.
        retry_after: Option<u64>,
    },
    /// The request gets exactly this reply. On EKS, a `__type` in the body is also sent as `x-amzn-errortype`.
    Reply {
        /// The HTTP status.
        status: u16,
        /// Null is sent as no body, and a string as bare text.
        body: Value,
    },
    /// The request is answered with an HTML page, as by a gateway.
    NotJson {
        /// The HTTP status.
        status: u16,
    },
    /// The connection closes and nothing is done.
    Drop,
    /// The request is carried out, but the client gets an error or a closed connection.
    LostReply {
        /// The HTTP status of the error. None closes the connection.
        status: Option<u16>,
    },
    /// The request is accepted and its operation fails. Whatever it was creating or deleting stays behind.
    FailOperation,
    /// The request is accepted and its operation is cancelled.
    CancelOperation,
    /// The request is refused as if another operation were running. [`crate::Sandbox::occupy`] starts a real one.
    Busy,
    /// The request's token is refused from now on. AWS's long-lived keys have no token, and are refused only once.
    ExpiredToken,
    /// Another client writes the object just before the request arrives.
    StaleEtag,
    /// The request is refused for lack of CPU quota.
    Quota,
    /// The request is carried out, and GKE or EKS keeps the cluster busy after the operation ends.
    Reconcile {
        /// How much longer the cluster stays busy.
        #[serde(deserialize_with = "seconds")]
        seconds: f64,
    },
    /// The request is delayed while others go on. It reaches the cloud even if its client has hung up by then.
    Delay {
        /// How long the request is held back.
        #[serde(deserialize_with = "seconds")]
        seconds: f64,
    },
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let seconds = f64::deserialize(deserializer)?;
    Duration::try_from_secs_f64(seconds).map(|_| seconds).map_err(D::Error::custom)
}

/// An effect and the requests it applies to: by default, the next request that is not a sign-in.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    effect: Effect,
    method: Option<String>,
    path: Option<String>,
    #[serde(default)]
    skip: usize,
    #[serde(default = "once")]
    times: usize,
}

fn once() -> usize {
    1
}

impl Fault {
    /// A fault that hits the next request that `effect` can apply to, once.
    pub fn new(effect: Effect) -> Self {
        Self { effect, method: None, path: None, skip: 0, times: once() }
    }

    /// Limits the fault to requests with this method whose path contains `path`, ignoring case.
    pub fn on(self, method: &str, path: &str) -> Self {
        Self { method: Some(method.to_owned()), path: Some(path.to_owned()), ..self }
    }

    /// Lets this many matching requests through first.
    pub fn skip(self, skip: usize) -> Self {
        Self { skip, ..self }
    }

    /// Makes the fault hit this many matching requests.
    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    fn matches(&self, call: &Call) -> bool {
        let needs_write = matches!(
            self.effect,
            Effect::FailOperation
                | Effect::CancelOperation
                | Effect::Reconcile { .. }
                | Effect::Busy
                | Effect::StaleEtag
                | Effect::Quota
        );
        let path_matches = match self.path.as_deref() {
            None | Some("") => !call.is_sign_in(),
            Some(path) => call.path.to_lowercase().contains(&path.to_lowercase()),
        };
        self.times > 0
            && path_matches
            && (call.is_write() || !needs_write)
            && self.method.as_ref().is_none_or(|method| method.eq_ignore_ascii_case(call.method.as_str()))
    }
}

/// The faults still to come, oldest first.
#[derive(Default)]
pub(crate) struct Faults(pub Vec<Fault>);

impl Faults {
    pub(crate) fn take(&mut self, call: &Call) -> Option<Effect> {
        let mut effect = None;
        for fault in self.0.iter_mut().filter(|fault| fault.matches(call)) {
            if fault.skip > 0 {
                fault.skip -= 1;
            } else if effect.is_none() {
                fault.times -= 1;
                effect = Some(fault.effect.clone());
            }
        }
        self.0.retain(|fault| fault.times > 0);
        effect
    }
}
