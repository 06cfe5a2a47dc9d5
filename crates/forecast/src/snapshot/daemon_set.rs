//! What a DaemonSet's pods do not show: its node affinity, and while it has no pods, what they would ask for.

use serde::Deserialize;
use serde::de::Error;
use serde_json::{Value, json};

use super::api::Object;
use super::pod::PodObject;
use super::{Snapshot, State};

#[derive(Default, Deserialize)]
pub(super) struct DaemonSetSpec {
    template: Option<PodTemplate>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct DaemonSetStatus {
    desired_number_scheduled: u32,
}

/// The pod that the API server would make of a template.
struct PodTemplate(PodObject);

impl<'de> Deserialize<'de> for PodTemplate {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut template = Value::Object(Deserialize::deserialize(deserializer)?);
        if template["metadata"].is_null() {
            template["metadata"] = json!({});
        }
        for list in ["/spec/containers", "/spec/initContainers"] {
            let containers = template.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
            containers.for_each(request_lone_limits);
        }
        serde_json::from_value(template).map(Self).map_err(D::Error::custom)
    }
}

fn request_lone_limits(container: &mut Value) {
    let Some(Value::Object(resources)) = container.get_mut("resources") else { return };
    let amounts = ["limits", "requests"].into_iter().filter_map(|key| resources.get(key)?.as_object());
    let requests = amounts.flat_map(Clone::clone).collect();
    resources.insert("requests".to_owned(), Value::Object(requests));
}

impl Snapshot {
    pub(super) fn add_daemon_set(&mut self, Object { metadata, spec, status }: Object<DaemonSetSpec, DaemonSetStatus>) {
        let Some(PodTemplate(mut pod)) = spec.template else { return };
        if let Some(affinity) = pod.spec.affinity.node_affinity.required.take() {
            self.daemon_affinity.insert((metadata.namespace.clone(), metadata.name.clone()), affinity);
        }
        // A DaemonSet that wants pods and has none is blocked by something, and would be blocked on a new node too.
        if status.desired_number_scheduled == 0 && pod.spec.node_name.is_empty() {
            let pod = self.read_pod(pod.of_daemon_set(metadata.namespace, metadata.name), State::Pending);
            self.idle_daemons.push(pod);
        }
    }
}
