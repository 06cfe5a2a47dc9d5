//! Takes one pod from scheduled to Ready, and from deleted to gone, at the pace that the conditions set.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::node_lifecycle::is_kubelet_down;
use super::pod_status::PodState;
use super::{NodeState, RETRY_DELAY, Writer};
use crate::conditions::Conditions;
use crate::plane::objects::{Node, Pod};

/// A pod with this annotation is left alone, so that it can stay pending or terminating.
const UNMANAGED_ANNOTATION: &str = "sandbox.poolwright/unmanaged";
/// Overrides [`Conditions::pod_start`] for one pod, in seconds.
pub const START_ANNOTATION: &str = "sandbox.poolwright/start-seconds";
/// Overrides [`Conditions::pod_stop`] for one pod, in seconds.
pub const STOP_ANNOTATION: &str = "sandbox.poolwright/stop-seconds";
/// A pod is Running but in `CrashLoopBackOff` for as long as it has this annotation.
pub const NEVER_READY_ANNOTATION: &str = "sandbox.poolwright/never-ready";

enum Action {
    PlaneStatus(PodState),
    /// The pod's containers have stopped, so its object can be deleted.
    Remove,
    /// Look again after this long, or sooner if something changes.
    Wait(Duration),
}

const IDLE: Action = Action::Wait(Duration::MAX);

pub(super) async fn run(
    writer: Writer,
    mut pod: watch::Receiver<Arc<Pod>>,
    mut node: watch::Receiver<NodeState>,
    mut conditions: watch::Receiver<Conditions>,
) {
    let mut timers = Timers::default();
    loop {
        let latest = pod.borrow_and_update().clone();
        let action = timers.decide(&latest, node.borrow_and_update().as_deref(), &conditions.borrow_and_update());
        let until_event = |()| Duration::MAX;
        let wait = match action {
            Action::PlaneStatus(state) => {
                writer.patch(&format!("{}/status", latest.path()), state.patch(&latest)).await.map(until_event)
            }
            Action::Remove => {
                let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": latest.metadata.uid}});
                writer.delete(&latest.path(), options).await.map(until_event)
            }
            Action::Wait(time) => Ok(time),
        };
        tokio::select! {
            changed = pod.changed() => if changed.is_err() { return },
            Ok(()) = node.changed() => {}
            Ok(()) = conditions.changed() => {}
            () = sleep(wait.unwrap_or(RETRY_DELAY)) => {}
        }
    }
}

#[derive(Default)]
struct Timers {
    starting_since: Option<Instant>,
    stopping_since: Option<Instant>,
}

impl Timers {
    fn decide(&mut self, pod: &Pod, node: Option<&Node>, conditions: &Conditions) -> Action {
        if pod.metadata.annotation(UNMANAGED_ANNOTATION).is_some() {
            return IDLE;
        }
        let running = PodState::of_running(pod).filter(|_| pod.status.phase == "Running");
        if node.is_some_and(|node| is_kubelet_down(node, conditions)) {
            *self = Self::default();
            return if running == Some(PodState::Ready) { Action::PlaneStatus(PodState::Unreachable) } else { IDLE };
        }
        if pod.is_terminating() {
            return self.stop(pod, conditions);
        }
        if pod.status.phase == "Pending" {
            return self.start(pod, node, conditions);
        }
        match running {
            // The pods of a Node that was deleted while NotReady do not come back.
            Some(PodState::Unreachable) if node.is_none() => IDLE,
            Some(shown) if shown != started_state(pod) => Action::PlaneStatus(started_state(pod)),
            _ => IDLE,
        }
    }

    fn start(&mut self, pod: &Pod, node: Option<&Node>, conditions: &Conditions) -> Action {
        // A pod in `ImagePullBackOff` stays there after its Node is deleted.
        let was_broken = pod.waiting_reason() == PodState::ImagePullBackOff.waiting_reason();
        let is_broken = node.map_or(was_broken, |node| conditions.is_broken(&node.metadata.labels));
        let since = self.starting_since.take().unwrap_or_else(Instant::now);
        let (state, wait) = match seconds(pod, STOP_ANNOTATION).and(seconds(pod, START_ANNOTATION)) {
            Err(message) => (PodState::Misconfigured(message), IDLE),
            Ok(_) if is_broken => (PodState::ImagePullBackOff, IDLE),
            Ok(own) => {
                self.starting_since = Some(since);
                let remaining = own.unwrap_or(conditions.pod_start).saturating_sub(since.elapsed());
                if remaining.is_zero() {
                    return Action::PlaneStatus(started_state(pod));
                }
                (PodState::Creating, Action::Wait(remaining))
            }
        };
        if pod.waiting_reason() == state.waiting_reason() { wait } else { Action::PlaneStatus(state) }
    }

    fn stop(&mut self, pod: &Pod, conditions: &Conditions) -> Action {
        let grace = Duration::from_secs(pod.metadata.deletion_grace_period_seconds.unwrap_or(0));
        let time = seconds(pod, STOP_ANNOTATION).ok().flatten().unwrap_or(conditions.pod_stop).min(grace);
        let remaining = time.saturating_sub(self.stopping_since.get_or_insert_with(Instant::now).elapsed());
        if remaining.is_zero() { Action::Remove } else { Action::Wait(remaining) }
    }
}

fn started_state(pod: &Pod) -> PodState {
    if pod.metadata.has_flag(NEVER_READY_ANNOTATION) { PodState::CrashLoopBackOff } else { PodState::Ready }
}

/// The time in an annotation, if the pod has it. The error is a message for the pod's status.
fn seconds(pod: &Pod, annotation: &str) -> Result<Option<Duration>, String> {
    let read = |text: &str| {
        let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        time.ok_or_else(|| format!("the annotation {annotation} must be a number of seconds, not {text:?}"))
    };
    pod.metadata.annotation(annotation).map(read).transpose()
}
