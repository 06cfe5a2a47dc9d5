//! Runs the providers' rules on one change of a saved plan.

use std::collections::HashSet;

use poolwright_model::{Value, Verdicts};

use super::intent::Reading;
use super::report::{Finding, Judged, Undecided};
use super::resource::{Doing, Resource};

pub fn of(resource: &Resource, cluster: Option<(&Resource, &Value)>) -> Judged {
    if resource.doing == Doing::Delete && cluster.is_some_and(|(cluster, _)| cluster.goes()) {
        return Judged::default();
    }
    let Verdicts { mut findings, mut undecided } = judge(resource, cluster, Reading::Likely);
    // The wary reading only keeps findings true. Its own undecided rules would be all those on omitted blocks.
    let has_two_readings = resource.has_two_readings() || cluster.is_some_and(|(it, _)| it.has_two_readings());
    if has_two_readings && !findings.is_empty() {
        let certain = judge(resource, cluster, Reading::Wary).findings;
        let certain: HashSet<_> = certain.iter().map(|it| (&it.code, &it.path)).collect();
        undecided.extend(findings.extract_if(.., |it| !certain.contains(&(&it.code, &it.path))).map(|it| it.code));
    }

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

fn judge(resource: &Resource, cluster: Option<(&Resource, &Value)>, reading: Reading) -> Verdicts {
    let cluster = match cluster {
        Some((cluster, values)) => Some(cluster.values_when_new(reading).unwrap_or(values)),
        // A pool that stood in for its absent cluster would seem to be one with every feature off.
        None => (!resource.is_cluster()).then_some(&Value::Null),
    };
    let (spec, config) = (resource.spec, resource.config(reading));
    // The plan's own action counts: our provider might replace where this one updates, or the other way round.
    match resource.doing {
        Doing::Create | Doing::Replace { .. } => spec.judge_saved(&Value::Null, config, cluster),
        Doing::Update => spec.judge_saved(&resource.prior.state, config, cluster),
        Doing::Delete => {
            Verdicts { findings: resource.our_plan(&Value::Null, cluster.cloned()).findings, ..Verdicts::default() }
        }
        Doing::Nothing => Verdicts::default(),
    }
}
