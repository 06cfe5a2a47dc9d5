//! Kubernetes Events about a pool.

use http::Method;
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::client::{ApiRequest, RetryPolicy};
use crate::{Cluster, Error};

/// A Kubernetes Event about a pool.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// The pool's name, which becomes `involvedObject.name`.
    pub pool: String,
    /// One word in camel case, such as `DrainBlocked`.
    pub reason: &'static str,
    /// What `kubectl get events` shows.
    pub message: String,
    /// Whether its type is `Warning` rather than `Normal`.
    pub is_warning: bool,
    /// When it happened. The Event's name is made from this, so an Event that is sent again is not recorded twice.
    pub time: Timestamp,
}

impl Cluster {
    /// Creates the Event. A pool is not a Kubernetes object, so its Events go in the namespace
    /// `default`, like a Node's.
    pub async fn record_event(&self, event: &Event) -> Result<(), Error> {
        let time = event.time.strftime("%FT%TZ").to_string();
        let body = json!({
            "apiVersion": "v1",
            "kind": "Event",
            // Lists are sorted by name, so this keeps the Events of one second in order.
            "metadata": {"name": format!("poolwright.{:x}", event.time.as_nanosecond())},
            "involvedObject": {"kind": "NodePool", "name": event.pool},
            "reason": event.reason,
            "message": event.message,
            "type": if event.is_warning { "Warning" } else { "Normal" },
            "source": {"component": "poolwright"},
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        });
        let request = ApiRequest::write(Method::POST, "/api/v1/namespaces/default/events".to_owned(), body);
        match self.send::<IgnoredAny>(&request.with(RetryPolicy::BEST_EFFORT)).await {
            Err(error) if error.has_code(409) => Ok(()),
            sent => sent.map(drop),
        }
    }
}
