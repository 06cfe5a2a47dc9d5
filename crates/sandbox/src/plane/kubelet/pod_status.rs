//! The statuses that the kubelet stand-in reports for a pod.

use serde_json::{Value, json};

use super::pod_worker::NEVER_READY_ANNOTATION;
use crate::fields::Fields;
use crate::plane::objects::{Container, Pod, now};

pub(in crate::plane) const CONTAINER_CREATING: &str = "ContainerCreating";
/// These two messages mark a Ready condition as the sandbox's. A condition that another client wrote is left alone.
const CRASHING_MESSAGE: &str = "the sandbox keeps this pod's containers from running";
const UNREACHABLE_MESSAGE: &str = "the sandbox has stopped the kubelet of this pod's node";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum PodState {
    Creating,
    ImagePullBackOff,
    /// One of the sandbox's annotations has a value that cannot be read. With the message to show.
    Misconfigured(String),
    Ready,
    CrashLoopBackOff,
    /// The pod was running when its Node went NotReady.
    Unreachable,
}

impl PodState {
    /// The state that a Running pod shows. None if someone else has made it unready.
    pub(super) fn of_running(pod: &Pod) -> Option<Self> {
        let ready = pod.condition("Ready")?;
        match (ready.status.as_str(), ready.message.as_str()) {
            ("True", _) => Some(Self::Ready),
            (_, CRASHING_MESSAGE) => Some(Self::CrashLoopBackOff),
            (_, UNREACHABLE_MESSAGE) => Some(Self::Unreachable),
            _ => None,
        }
    }

    pub(super) fn waiting_reason(&self) -> Option<&'static str> {
        match self {
            Self::Creating => Some(CONTAINER_CREATING),
            Self::ImagePullBackOff => Some("ImagePullBackOff"),
            Self::Misconfigured(_) => Some("CreateContainerConfigError"),
            Self::CrashLoopBackOff => Some("CrashLoopBackOff"),
            Self::Ready | Self::Unreachable => None,
        }
    }

    /// A strategic merge patch of the pod's status, conditional on the pod's `resourceVersion`.
    pub(super) fn patch(&self, pod: &Pod) -> Value {
        json!({"metadata": {"resourceVersion": pod.metadata.resource_version}, "status": self.status(pod)})
    }

    fn status(&self, pod: &Pod) -> Value {
        let (phase, not_ready) = match self {
            // With no kubelet to report on the containers, only the Ready condition changes.
            Self::Unreachable => {
                return json!({"conditions": [condition("Ready", Some(("NodeNotReady", UNREACHABLE_MESSAGE)))]});
            }
            Self::Ready => ("Running", None),
            Self::CrashLoopBackOff => ("Running", Some(CRASHING_MESSAGE)),
            _ => ("Pending", Some("the pod's containers have not started")),
        };
        let not_ready = not_ready.map(|message| ("ContainersNotReady", message));
        let containers = pod.spec.containers.iter().map(|container| self.container_status(container));
        let mut status = json!({
            "phase": phase,
            "conditions": [
                condition("PodScheduled", None), condition("Initialized", None),
                condition("ContainersReady", not_ready), condition("Ready", not_ready),
            ],
            "containerStatuses": containers.collect::<Value>(),
        });
        status.put("startTime", pod.status.start_time.is_none().then(now));
        status
    }

    fn container_status(&self, Container { name, image, .. }: &Container) -> Value {
        let message = match self {
            Self::ImagePullBackOff => format!("Back-off pulling image {image:?}: this node cannot reach the registry"),
            Self::CrashLoopBackOff => format!("container {name} keeps exiting, as {NEVER_READY_ANNOTATION} asks"),
            Self::Misconfigured(message) => message.clone(),
            _ => String::new(),
        };
        let state = match self.waiting_reason() {
            Some(reason) => json!({"waiting": {"reason": reason, "message": message}}),
            None => json!({"running": {"startedAt": now()}}),
        };
        let is_ready = *self == Self::Ready;
        json!({
            "name": name, "image": image, "imageID": "", "state": state, "ready": is_ready, "started": is_ready,
            "restartCount": u8::from(*self == Self::CrashLoopBackOff),
        })
    }
}

/// A pod condition, which is true unless `why_false` gives a reason and a message. Nulls clear earlier ones.
fn condition(kind: &str, why_false: Option<(&str, &str)>) -> Value {
    let (reason, message) = why_false.unzip();
    let status = if why_false.is_some() { "False" } else { "True" };
    json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": now()})
}
