//! Taking one pod off its Node.

use http::Method;
use poolwright_drain::{Eviction, Removal};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::client::{Patience, Request, escape};
use crate::{Cluster, Error};

impl Cluster {
    /// Evicts the pod, or deletes it if the removal is forced. It is tried once, and never hits a later pod of that name.
    pub async fn remove_pod(&self, removal: &Removal) -> Eviction {
        let (namespace, name) = (&removal.workload.namespace, &removal.name);
        let path = format!("/api/v1/namespaces/{}/pods/{}", escape(namespace), escape(name));
        let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": removal.uid}});
        let request = if removal.is_forced {
            Request::write(Method::DELETE, path, options)
        } else {
            let metadata = json!({"namespace": namespace, "name": name});
            let eviction =
                json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
            Request::write(Method::POST, format!("{path}/eviction"), eviction)
        };
        match self.send::<IgnoredAny>(&request.with(Patience::ONCE)).await {
            Ok(_) => Eviction::Accepted,
            Err(error) => answer(error),
        }
    }
}

fn answer(error: Error) -> Eviction {
    match error {
        Error::NotFound(_) => Eviction::Accepted,
        // The name now belongs to the pod's successor.
        Error::Refused { code: 409, message } if message.contains("UID") => Eviction::Accepted,
        // An authorizer names the right that is missing. An admission policy may answer 403 too, in its own words.
        Error::Forbidden(message) if message.contains(r#"cannot create resource "pods/eviction""#) => {
            Eviction::Forbidden
        }
        // The request may have been carried out behind a gateway that gave up on it.
        Error::Refused { code: 502 | 504, .. } => Eviction::Unanswered,
        Error::Forbidden(message) | Error::Refused { message, .. } => {
            // The API server names the budget only in prose: "The disruption budget web needs 3 healthy pods ...".
            let budget = message.split_once("The disruption budget ").and_then(|(_, rest)| rest.split(' ').next());
            budget.map_or_else(|| Eviction::Denied(message.as_str().into()), |name| Eviction::HeldByBudget(name.into()))
        }
        Error::Unauthorized { .. } | Error::SignIn(_) | Error::Settings(_) => {
            Eviction::Denied(error.to_string().into())
        }
        Error::Unreachable { .. } | Error::Tls { .. } | Error::Slow { .. } | Error::Garbled { .. } => {
            Eviction::Unanswered
        }
    }
}
