//! Runs the providers' rules on one change of a saved plan.

use poolwright_model::{Bounds, Value, Verdicts};

use super::report::{Finding, Judged, Undecided};
use super::resource::{Doing, Resource};

pub fn of(resource: &Resource, cluster: Option<(&Resource, &Value)>) -> Judged {
    if resource.doing == Doing::Delete && cluster.is_some_and(|(cluster, _)| cluster.goes()) {
        return Judged::default();
    }
    let cluster_values = match cluster {
        Some((cluster, values)) => Some(cluster.values_when_new().unwrap_or(values)),
        // A pool that stood in for its absent cluster would seem to be one with every feature off.
        None => (!resource.is_cluster()).then_some(&Value::Null),
    };
    let config = Bounds { most: &resource.intent.possible, least: &resource.intent.least };
    // The plan's own action counts: our provider might replace where this one updates, or the other way round.
    let Verdicts { findings, undecided } = match resource.doing {
        Doing::Create | Doing::Replace { .. } => resource.spec.judge_saved(&Value::Null, config, cluster_values),
        Doing::Update => resource.spec.judge_saved(&resource.prior.state, config, cluster_values),
        Doing::Delete => {
            let findings = resource.plan_with(&Value::Null, cluster_values.cloned()).findings;
            Verdicts { findings, ..Verdicts::default() }
        }
        Doing::Nothing => Verdicts::default(),
    };

    let is_discreet = !resource.secrets.is_empty() || cluster.is_some_and(|(cluster, _)| !cluster.secrets.is_empty());
    let report = |found: poolwright_model::Finding| {
        // A suggestion is a near miss of the value, and so gives it away.
        let cure = || found.cure.split(" Did you mean").next().unwrap_or_default();
        let message = if is_discreet { format!("{} {}", found.discreet, cure()) } else { found.message() };
        Finding::new(found.code, found.severity, resource, found.path, message)
    };
    Judged {
        findings: findings.into_iter().map(report).collect(),
        undecided: undecided.into_iter().map(|code| Undecided { code, origin: resource.origin() }).collect(),
    }
}
