//! Taking one pod off its Node.

use http::Method;
use poolwright_drain::{EvictionOutcome, Removal};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::client::{ApiRequest, RetryPolicy, escape};
use crate::{Cluster, Error};

impl Cluster {
    /// Evicts the pod, or deletes it if the removal is forced. It is tried once, with the pod's uid as a precondition,
    /// so it never hits a later pod of that name.
    pub async fn remove_pod(&self, removal: &Removal) -> EvictionOutcome {
        let (namespace, name) = (&removal.workload.namespace, &removal.name);
        let path = format!("/api/v1/namespaces/{}/pods/{}", escape(namespace), escape(name));
        let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": removal.uid}});
        let request = if removal.is_forced {
            ApiRequest::write(Method::DELETE, path, options)
        } else {
            let metadata = json!({"namespace": namespace, "name": name});
            let eviction =
                json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
            ApiRequest::write(Method::POST, format!("{path}/eviction"), eviction)
        };
        match self.send::<IgnoredAny>(&request.with(RetryPolicy::ONCE)).await {
            Ok(_) => EvictionOutcome::Accepted,
            Err(error) => answer(error),
        }
    }
}

fn answer(error: Error) -> EvictionOutcome {
    match error {
        Error::NotFound(_) => EvictionOutcome::Accepted,
        // The uid precondition failed: the pod is gone, and a newer pod has its name.
        Error::Refused { code: 409, message } if message.contains("UID") => EvictionOutcome::Accepted,
        // An authorizer names the right that is missing. An admission policy may answer 403 too, in its own words.
        Error::Forbidden(message) if message.contains(r#"cannot create resource "pods/eviction""#) => {
            EvictionOutcome::Forbidden
        }
        // The request may have been carried out behind a gateway that gave up on it.
        Error::Refused { code: 502 | 504, .. } => EvictionOutcome::Unanswered,
        Error::Forbidden(message) | Error::Refused { message, .. } => {
            // The API server names the budget only in prose: "The disruption budget web needs 3 healthy pods ...".
            let budget = message.split_once("The disruption budget ").and_then(|(_, rest)| rest.split(' ').next());
            budget.map_or_else(
                || EvictionOutcome::Denied(message.as_str().into()),
                |name| EvictionOutcome::BlockedByBudget(name.into()),
            )
        }
        Error::Unauthorized { .. } | Error::SignIn(_) | Error::Settings(_) => {
            EvictionOutcome::Denied(error.to_string().into())
        }
        Error::Unreachable { .. } | Error::Tls { .. } | Error::Slow { .. } | Error::Malformed { .. } => {
            EvictionOutcome::Unanswered
        }
    }
}
