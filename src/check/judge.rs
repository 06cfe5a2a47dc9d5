//! Runs the providers' rules on each change, and explains each replacement.

use poolwright_model::{Action, Stored, Surroundings, Update, Value};

use super::clusters::Cluster;
use super::report::{Finding, REPLACEMENT};
use super::resource::{Doing, Resource};

pub fn all<'a>(resources: &'a [Resource<'a>], clusters: &[Cluster<'a>]) -> Vec<Finding<'a>> {
    let needs_values = |cluster: &Cluster| cluster.pools.iter().any(|pool| pool.doing != Doing::Nothing);
    let values = super::in_parallel(clusters, |cluster| needs_values(cluster).then(|| cluster.values()).flatten());
    let pools = clusters.iter().zip(&values).flat_map(|(cluster, values)| {
        cluster.pools.iter().map(move |pool| (*pool, cluster.resource.zip(values.as_ref())))
    });
    let others = resources.iter().filter(|resource| resource.family.is_none() || resource.is_cluster());
    let mut changed: Vec<_> = pools.chain(others.map(|resource| (resource, None))).collect();
    changed.retain(|(resource, _)| resource.doing != Doing::Nothing);
    let found = super::in_parallel(&changed, |&(resource, cluster)| {
        let mut findings = broken_rules(resource, cluster);
        findings.extend(replacement(resource, cluster));
        findings
    });
    found.into_iter().flatten().collect()
}

fn broken_rules<'a>(resource: &'a Resource<'a>, cluster: Option<(&Resource, &Value)>) -> Vec<Finding<'a>> {
    if resource.doing == Doing::Delete && cluster.is_some_and(|(cluster, _)| cluster.goes()) {
        return Vec::new();
    }
    let (spec, nothing) = (resource.spec, Stored::default());
    // A replacement is judged as the create that it is.
    let prior = if matches!(resource.doing, Doing::Replace { .. }) { &nothing } else { &resource.prior };
    let judge = |config: &Value| {
        let surroundings = Surroundings { live: None, cluster: cluster.map(|(_, values)| values.clone()) };
        let mut findings = if config.is_null() { Vec::new() } else { spec.validate(config) };
        findings.extend(spec.plan(prior, config, surroundings).findings);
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
    findings.into_iter().map(report).collect()
}

fn replacement<'a>(resource: &'a Resource<'a>, cluster: Option<(&Resource, &Value)>) -> Option<Finding<'a>> {
    let (Some(_), Doing::Replace { creates_first }) = (resource.family, resource.doing) else { return None };
    let (noun, loss) = match (resource.is_cluster(), creates_first) {
        (true, _) => ("cluster", "Everything in it is lost."),
        (false, true) => ("pool", "Its nodes go once the new ones are up."),
        (false, false) => ("pool", "Its nodes go before the new ones are up."),
    };
    let forcing: Vec<_> = resource.forcing.iter().map(|argument| argument_of(resource, argument)).collect();
    let cause = match &*resource.entry.action_reason {
        "replace_because_tainted" => "The resource is tainted, which replaces".to_owned(),
        "replace_by_request" => "`-replace` replaces".to_owned(),
        "replace_by_triggers" => "`replace_triggered_by` replaces".to_owned(),
        _ if forcing.is_empty() => "The plan replaces".to_owned(),
        _ => format!("Changing `{}` replaces", forcing.join("`, `")),
    };
    let is_providers_choice = matches!(&*resource.entry.action_reason, "" | "replace_because_cannot_update");
    let instead = match resource.plan(cluster.map(|(_, values)| values.clone())).action() {
        _ if resource.is_ours || !is_providers_choice || forcing.is_empty() => "",
        Action::Keep | Action::Update(None | Some(Update::AtCreate)) => " Poolwright would leave it running as it is.",
        Action::Update(Some(Update::InPlace)) => " Poolwright would make this change in place.",
        Action::Update(Some(Update::RecreatesNodes)) => {
            " Poolwright would make this change in place, and the cloud would recreate the nodes in turn."
        }
        Action::Update(Some(Update::Rotate)) => {
            " Poolwright would rotate the nodes through a temporary pool instead, and keep their capacity."
        }
        _ => "",
    };
    Some(REPLACEMENT.at(resource, forcing.first().map(String::as_str), format!("{cause} the {noun}. {loss}{instead}")))
}

/// Stops at a map, whose keys are the user's values.
fn argument_of(resource: &Resource, path: &str) -> String {
    let mut table = Some(resource.spec.args);
    let names = path.split('.').map_while(|name| {
        table = table?.iter().find(|arg| arg.names().any(|it| it == name)).and_then(|arg| arg.ty.table());
        Some(name)
    });
    names.collect::<Vec<_>>().join(".")
}
