//! Runs the providers' rules on one change of a saved plan.

use std::collections::HashSet;

use poolwright_model::{Evaluation, Value};

use super::intent::Reading;
use super::report::{Assessment, ReportedFinding, Undecided};
use super::resource::{PlannedAction, PlannedResource};

pub(crate) fn of(resource: &PlannedResource, cluster: Option<(&PlannedResource, &Value)>) -> Assessment {
    if resource.action == PlannedAction::Delete && cluster.is_some_and(|(cluster, _)| cluster.is_destroyed()) {
        return Assessment::default();
    }
    let Evaluation { mut findings, mut undecided } = evaluate(resource, cluster, Reading::Likely);
    // The conservative reading only confirms findings. Its undecided rules are dropped, as they would include every
    // rule on an omitted block.
    let has_two_readings = resource.has_two_readings() || cluster.is_some_and(|(it, _)| it.has_two_readings());
    if has_two_readings && !findings.is_empty() {
        let certain = evaluate(resource, cluster, Reading::Conservative).findings;
        let certain: HashSet<_> = certain.iter().map(|it| (&it.code, &it.path)).collect();
        undecided.extend(findings.extract_if(.., |it| !certain.contains(&(&it.code, &it.path))).map(|it| it.code));
    }

    let must_redact = !resource.secrets.is_empty() || cluster.is_some_and(|(cluster, _)| !cluster.secrets.is_empty());
    let report = |found| ReportedFinding::of_rule(found, resource, must_redact);
    Assessment {
        findings: findings.into_iter().map(report).collect(),
        undecided: undecided.into_iter().map(|code| Undecided { code, origin: resource.origin() }).collect(),
    }
}

fn evaluate(resource: &PlannedResource, cluster: Option<(&PlannedResource, &Value)>, reading: Reading) -> Evaluation {
    let cluster = match cluster {
        Some((cluster, values)) => Some(cluster.values_when_new(reading).unwrap_or(values)),
        // A pool whose cluster is not in the plan gets null. With `None`, rules would read the pool's own values as the
        // cluster's, and see every feature as off.
        None => (!resource.is_cluster()).then_some(&Value::Null),
    };
    let (spec, config) = (resource.spec, resource.config(reading));
    // Follow the saved plan's action, as our provider might replace where upstream updates, or the reverse.
    match resource.action {
        PlannedAction::Create | PlannedAction::Replace { .. } => spec.evaluate_saved(&Value::Null, config, cluster),
        PlannedAction::Update => spec.evaluate_saved(&resource.prior.state, config, cluster),
        PlannedAction::Delete => {
            Evaluation { findings: resource.our_plan(&Value::Null, cluster.cloned()).findings, ..Evaluation::default() }
        }
        PlannedAction::NoOp => Evaluation::default(),
    }
}
