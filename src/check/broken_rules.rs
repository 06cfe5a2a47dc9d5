//! Runs the providers' rules on one change of a saved plan.

use poolwright_model::Value;

use super::report::{Finding, Judged};
use super::resource::{Doing, Resource};

pub fn of(resource: &Resource, cluster: Option<(&Resource, &Value)>) -> Judged {
    if resource.doing == Doing::Delete && cluster.is_some_and(|(cluster, _)| cluster.goes()) {
        return Judged::default();
    }
    let (spec, cluster_values) = (resource.spec, cluster.map(|(_, values)| values));
    let judge = |config: &Value| {
        if matches!(resource.doing, Doing::Create | Doing::Replace { .. }) {
            return spec.judge_create(config, cluster_values);
        }
        let mut findings = if config.is_null() { Vec::new() } else { spec.validate(config) };
        findings.extend(resource.plan_with(config, cluster_values.cloned()).findings);
        findings
    };
    let mut findings = judge(&resource.intent.least);
    if !findings.is_empty() && resource.intent.most != resource.intent.least {
        let others = judge(&resource.intent.most);
        findings.retain(|it| others.iter().any(|other| other.code == it.code && other.path == it.path));
    }

    let is_discreet = !resource.secrets.is_empty() || cluster.is_some_and(|(cluster, _)| !cluster.secrets.is_empty());
    let report = |found: poolwright_model::Finding| {
        // A suggestion is a near miss of the value, and so gives it away.
        let cure = || found.cure.split(" Did you mean").next().unwrap_or_default();
        let message = if is_discreet { format!("{} {}", found.discreet, cure()) } else { found.message() };
        Finding::new(found.code, found.severity, resource, found.path, message)
    };
    Judged { findings: findings.into_iter().map(report).collect(), undecided: Vec::new() }
}
