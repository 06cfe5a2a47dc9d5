//! Each rule fires on one input, keeps quiet on its near twin, and waits on unknown values.

mod cluster;
mod pool;

use std::collections::BTreeSet;

use poolwright_model::{Finding, Json, Spec, Stored, Surroundings, Table, Type, Value};
use serde_json::json;

/// A configuration that breaks one rule, and the one change to it that mends it.
struct Case {
    code: &'static str,
    config: Json,
    mend: Json,
    prior: Json,
    cluster: Json,
    cluster_mend: Json,
}

/// Keys are dotted paths. A list stands for repeated blocks.
fn case(code: &'static str, config: Json, mend: Json) -> Case {
    Case { code, config, mend, prior: Json::Null, cluster: Json::Null, cluster_mend: Json::Null }
}

impl Case {
    /// Makes it an update of this.
    fn after(self, prior: Json) -> Self {
        Self { prior, ..self }
    }

    fn within(self, cluster: Json) -> Self {
        Self { cluster, ..self }
    }

    fn mended_by_cluster(self, cluster_mend: Json) -> Self {
        Self { cluster_mend, ..self }
    }

    /// The same case for the arguments of a nested block.
    fn under(self, block: &str) -> Self {
        let moved = |json: Json| match json {
            Json::Object(entries) => {
                entries.into_iter().map(|(path, value)| (format!("{block}.{path}"), value)).collect()
            }
            other => other,
        };
        Self { config: moved(self.config), mend: moved(self.mend), prior: moved(self.prior), ..self }
    }
}

fn values(table: Table, layers: &[&Json]) -> Value {
    let mut nested = json!({});
    for (path, value) in layers.iter().filter_map(|layer| layer.as_object()).flatten() {
        *path.split('.').fold(&mut nested, |parent, name| &mut parent[name]) = value.clone();
    }
    let entries = nested.as_object().unwrap().iter().map(|(name, json)| {
        let arg = table.iter().find(|arg| arg.name == name).unwrap_or_else(|| panic!("there is no argument {name}"));
        let value = match (arg.ty.table(), json) {
            (Some(inner), Json::Array(items)) => items.iter().map(|item| values(inner, &[item])).collect(),
            (Some(inner), Json::Object(_)) if !matches!(arg.ty, Type::Single(_)) => {
                Value::List(vec![values(inner, &[json])])
            }
            _ => json.into(),
        };
        (name, value)
    });
    Value::object(entries)
}

fn findings(spec: &Spec, config: &Value, prior: &Value, cluster: Option<Value>) -> Vec<Finding> {
    let prior = Stored { state: prior.clone(), private: Default::default() };
    let mut findings = spec.validate(config);
    findings.extend(spec.plan(&prior, config, Surroundings { live: None, cluster }).findings);
    findings
}

/// The same shape, with each value that is not a block or a collection unknown.
fn blurred(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::List(items) if !items.is_empty() => items.iter().map(blurred).collect(),
        Value::Map(entries) => Value::object(entries.iter().map(|(name, value)| (name, blurred(value)))),
        _ => Value::Unknown,
    }
}

/// Returns the codes that the cases cover.
fn verify(spec: &Spec, base: &Json, cases: impl IntoIterator<Item = Case>) -> BTreeSet<&'static str> {
    let mut faults = Vec::new();
    let mut covered = BTreeSet::new();
    for case in cases {
        let code = format!("gke/{}", case.code);
        let prior = if case.prior.is_null() { Value::Null } else { values(spec.args, &[base, &case.prior]) };
        let cluster = (!case.cluster.is_null()).then(|| values(crate::CLUSTER.args, &[&case.cluster]));
        let twin_cluster = cluster.as_ref().map(|_| values(crate::CLUSTER.args, &[&case.cluster, &case.cluster_mend]));
        let fires = |config: &Value, cluster: &Option<Value>| {
            findings(spec, config, &prior, cluster.clone()).iter().any(|finding| finding.code == code)
        };
        let broken = values(spec.args, &[base, &case.config]);
        let unknown = Value::object(broken.entries().map(|(name, _)| (name, Value::Unknown)));
        let verdicts = [
            (!fires(&broken, &cluster), "does not fire"),
            (fires(&values(spec.args, &[base, &case.config, &case.mend]), &twin_cluster), "fires on its twin"),
            (fires(&unknown, &cluster), "fires on unknown arguments"),
            (fires(&blurred(&broken), &cluster), "fires on unknown values in known blocks"),
            (cluster.is_some() && fires(&broken, &Some(Value::Unknown)), "fires in an unknown cluster"),
        ];
        faults.extend(verdicts.iter().filter(|(wrong, _)| *wrong).map(|(_, fault)| format!("{code} {fault}")));
        covered.insert(case.code);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    covered
}

fn codes(spec: &Spec, under: impl Fn(&str) -> bool) -> BTreeSet<&'static str> {
    let rules = spec.rules.iter().filter(|set| under(set.under)).flat_map(|set| set.rules);
    rules.map(|rule| rule.code.trim_start_matches("gke/")).collect()
}

#[test]
fn every_rule_of_a_pool_has_its_case() {
    let base = json!({"name": "p", "cluster": "c", "location": "europe-west4"});
    let node_config = pool::node_config().into_iter().map(|case| case.under("node_config"));
    let covered =
        verify(&crate::POOL, &base, pool::standalone().into_iter().chain(pool::any_pool()).chain(node_config));
    assert_eq!(covered, codes(&crate::POOL, |_| true));
}

#[test]
fn every_rule_of_a_cluster_has_its_case() {
    let base = json!({"name": "c", "project": "shop", "location": "europe-west4", "initial_node_count": 1});
    let uncovered = &codes(&crate::CLUSTER, |_| true) - &verify(&crate::CLUSTER, &base, cluster::cases());
    assert!(uncovered.is_subset(&codes(&crate::POOL, |_| true)), "{uncovered:?}");
}

#[test]
fn the_pools_inside_a_cluster_meet_the_same_rules() {
    let alone = |cases: Vec<Case>| cases.into_iter().filter(|case| case.cluster.is_null());
    let default_pool = json!({"name": "c", "location": "europe-west4", "initial_node_count": 1});
    verify(&crate::CLUSTER, &default_pool, alone(pool::node_config()).map(|case| case.under("node_config")));

    let inline = json!({"name": "c", "location": "europe-west4", "node_pool.name": "p"});
    let cases = alone(pool::node_config()).map(|case| case.under("node_config")).chain(alone(pool::any_pool()));
    verify(&crate::CLUSTER, &inline, cases.map(|case| case.under("node_pool")));
}

#[test]
fn rules_name_only_arguments_that_exist() {
    for spec in [&crate::POOL, &crate::CLUSTER] {
        let known: BTreeSet<_> = poolwright_model::table::rows(spec.args).into_iter().map(|row| row.argument).collect();
        for set in spec.rules {
            for argument in set.rules.iter().flat_map(|rule| rule.arguments) {
                let path = poolwright_model::document::join(set.under, argument);
                assert!(known.contains(&path), "{} has no {path}", spec.type_name);
            }
        }
    }
}
