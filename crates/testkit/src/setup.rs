//! What kind of sandbox a test gets.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use poolwright_sandbox::{Conditions, Limits, Options, Programs};
use serde::Deserialize;

use crate::kit;

/// The options of a test's sandbox, and the `[setup]` table of a scenario.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setup {
    /// Gives each cloud cluster a real control plane.
    pub control_planes: bool,
    /// Starts one control plane that is in no cloud and has no Nodes, and names it in `KUBE_CONFIG_PATH`.
    pub bare_control_plane: bool,
    /// Control planes start sooner and are lighter, but nothing schedules, replaces or evicts pods.
    pub without_controllers: bool,
    /// How long each cloud operation takes.
    pub operation_seconds: f64,
    /// Limits request rates as the clouds document.
    pub throttle: bool,
    /// See [`Conditions::pod_start`].
    pub pod_start_seconds: f64,
    /// See [`Conditions::pod_stop`].
    pub pod_stop_seconds: f64,
    /// See [`Conditions::node_join`].
    pub node_join_seconds: f64,
    /// See [`Conditions::autoscaler`].
    pub autoscaler: bool,
    /// See [`Conditions::scale_down_after`].
    pub scale_down_seconds: Option<f64>,
    /// The clouds' initial catalogue, quotas and permissions.
    pub limits: Limits,
    /// The names of EKS clusters to make at the start, in the default region.
    pub eks_clusters: Vec<String>,
    /// The folder that keeps the sandbox's objects. A scenario cannot set it, as its engines run concurrently.
    #[serde(skip)]
    pub dir: Option<PathBuf>,
}

impl Setup {
    pub(crate) fn options(&self) -> Result<Options> {
        Ok(Options {
            dir: self.dir.clone(),
            operation_time: duration("operation_seconds", self.operation_seconds)?,
            throttle: self.throttle,
            programs: self.control_planes.then(|| self.programs()).transpose()?,
            conditions: self.conditions()?,
            limits: self.limits.clone(),
        })
    }

    pub(crate) fn programs(&self) -> Result<Programs> {
        let all = kit().control_plane_programs()?;
        Ok(if self.without_controllers { all.without_controllers() } else { all })
    }

    /// Refuses a condition that would have no effect.
    fn conditions(&self) -> Result<Conditions> {
        let mut conditions = Conditions {
            pod_start: duration("pod_start_seconds", self.pod_start_seconds)?,
            pod_stop: duration("pod_stop_seconds", self.pod_stop_seconds)?,
            node_join: duration("node_join_seconds", self.node_join_seconds)?,
            autoscaler: self.autoscaler,
            ..Conditions::default()
        };
        if let Some(seconds) = self.scale_down_seconds {
            ensure!(self.autoscaler, "scale_down_seconds needs autoscaler");
            conditions.scale_down_after = duration("scale_down_seconds", seconds)?;
        }
        let has_slow_pods = !(conditions.pod_start.is_zero() && conditions.pod_stop.is_zero());
        ensure!(!has_slow_pods || self.control_planes || self.bare_control_plane, "slow pods need a control plane");
        ensure!(conditions.node_join.is_zero() || self.control_planes, "node_join_seconds needs control_planes");
        let has_scheduler = self.control_planes && !self.without_controllers;
        ensure!(!self.autoscaler || has_scheduler, "autoscaler needs control_planes with their controllers");
        Ok(conditions)
    }
}

fn duration(field: &str, seconds: f64) -> Result<Duration> {
    Duration::try_from_secs_f64(seconds).with_context(|| format!("{field} cannot be {seconds}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conditions(text: &str) -> Result<Conditions> {
        toml::from_str::<Setup>(text)?.conditions()
    }

    #[test]
    fn a_scenario_sets_conditions_only_where_they_have_an_effect() {
        let text = "control_planes = true\npod_start_seconds = 3\npod_stop_seconds = 0.5\nautoscaler = true";
        let (pod_start, pod_stop) = (Duration::from_secs(3), Duration::from_millis(500));
        let expected = Conditions { pod_start, pod_stop, autoscaler: true, ..Conditions::default() };
        assert_eq!(conditions(text).unwrap(), expected);
        for (text, complaint) in [
            ("pod_stop_seconds = 1", "need a control plane"),
            ("control_planes = true\npod_start_seconds = -1", "pod_start_seconds cannot be -1"),
            ("bare_control_plane = true\nnode_join_seconds = 1", "needs control_planes"),
            ("control_planes = true\nwithout_controllers = true\nautoscaler = true", "their controllers"),
            ("control_planes = true\nscale_down_seconds = 1", "needs autoscaler"),
            ("dir = 'kept'", "unknown field"),
        ] {
            let error = conditions(text).unwrap_err().to_string();
            assert!(error.contains(complaint), "{text}: {error}");
        }
    }
}
