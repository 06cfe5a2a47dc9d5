//! Checks that each rule fires on one input, not on a nearly equal valid one (its *twin*), and not on unknown values.

use std::collections::BTreeSet;

use crate::{ConfigBounds, Json, LiveContext, Spec, Stored, Table, Type, Value, document};

/// A configuration that breaks one rule, and the one change to it that mends it.
pub struct Case {
    /// Without the provider's prefix.
    pub code: &'static str,
    /// The arguments that break the rule.
    pub config: Json,
    /// Laid over `config`, these satisfy it.
    pub mend: Json,
    /// The prior state, or null for a create.
    pub prior: Json,
    /// The values of the pool's cluster, or null.
    pub cluster: Json,
    cluster_mend: Json,
}

/// Keys are dotted paths. A list stands for repeated blocks.
pub fn case(code: &'static str, config: Json, mend: Json) -> Case {
    Case { code, config, mend, prior: Json::Null, cluster: Json::Null, cluster_mend: Json::Null }
}

impl Case {
    /// Makes the case an update of this prior state.
    pub fn after(self, prior: Json) -> Self {
        Self { prior, ..self }
    }

    /// Gives the pool a cluster with these values.
    pub fn within(self, cluster: Json) -> Self {
        Self { cluster, ..self }
    }

    /// Satisfies the rule by a change to the cluster's values.
    pub fn mended_by_cluster(self, cluster_mend: Json) -> Self {
        Self { cluster_mend, ..self }
    }

    /// Whether the rule fires only when the cluster's values are known.
    pub fn needs_cluster(&self) -> bool {
        !self.cluster.is_null()
    }

    /// The same case for the arguments of a nested block.
    pub fn under(self, block: &str) -> Self {
        let moved = |json: Json| match json {
            Json::Object(entries) => {
                entries.into_iter().map(|(path, value)| (format!("{block}.{path}"), value)).collect()
            }
            other => other,
        };
        Self { config: moved(self.config), mend: moved(self.mend), prior: moved(self.prior), ..self }
    }

    /// What is wrong with the rule, when the case is laid over `base` and its cluster is of the type `cluster`.
    pub fn faults(&self, spec: &Spec, cluster: &Spec, base: &Json) -> Vec<String> {
        let code = format!("{}/{}", spec.provider, self.code);
        let faults = self.try_all(&code, spec, cluster, base).unwrap_or_else(|unusable| vec![unusable]);
        faults.iter().map(|fault| format!("{code} {fault}")).collect()
    }

    fn try_all(&self, code: &str, spec: &Spec, cluster: &Spec, base: &Json) -> Result<Vec<String>, String> {
        let state = if self.prior.is_null() { Value::Null } else { values(spec.args, &[base, &self.prior])? };
        let prior = Stored { state, private: Default::default() };
        let around = |layers: &[&Json]| self.needs_cluster().then(|| values(cluster.args, layers)).transpose();
        let (cluster, twin_cluster) = (around(&[&self.cluster])?, around(&[&self.cluster, &self.cluster_mend])?);
        let fires = |config: &Value, cluster: &Option<Value>| {
            let planned = spec.plan(&prior, config, LiveContext { live: None, cluster: cluster.clone() });
            spec.validate(config).iter().chain(&planned.findings).any(|finding| finding.code == code)
        };
        let broken = values(spec.args, &[base, &self.config])?;
        let twin = values(spec.args, &[base, &self.config, &self.mend])?;
        let saved = |most: &Value, least: &Value, cluster: &Option<Value>| {
            let evaluation = spec.evaluate_saved(&prior.state, ConfigBounds { most, least }, cluster.as_ref());
            (evaluation.findings.iter().any(|finding| finding.code == code), evaluation.undecided.contains(code))
        };
        let unknown = Value::object(broken.entries().map(|(name, _)| (name.to_owned(), Value::Unknown)));
        let checks = [
            (!fires(&broken, &cluster), "does not fire"),
            (fires(&twin, &twin_cluster), "fires on its twin"),
            (fires(&unknown, &cluster), "fires on unknown arguments"),
            (fires(&all_unknown(&broken), &cluster), "fires on unknown values in known blocks"),
            (cluster.is_some() && fires(&broken, &Some(Value::Unknown)), "fires in an unknown cluster"),
            (
                cluster.is_some() && fires(&broken, &twin_cluster.as_ref().map(all_unknown)),
                "fires on a cluster's unknown values",
            ),
            (
                !saved(&broken, &only_arguments_of(code, spec, &broken), &cluster).0,
                "is hidden by doubt about other arguments",
            ),
            (
                each_part_unknown(&broken).iter().any(|it| saved(it, it, &cluster) == (false, false)),
                "passes a saved plan's unknown in silence",
            ),
            (
                each_part_unknown(&twin).iter().any(|it| saved(it, it, &twin_cluster).0),
                "fires on a saved plan's unknown",
            ),
        ];
        Ok(checks.iter().filter(|(wrong, _)| *wrong).map(|(_, fault)| (*fault).to_owned()).collect())
    }
}

/// A type's values from dotted paths, of which later layers win. A name that starts with `@` is no argument.
pub fn values(table: Table, layers: &[&Json]) -> Result<Value, String> {
    let mut nested = Json::Object(Default::default());
    for (path, value) in layers.iter().filter_map(|layer| layer.as_object()).flatten() {
        *document::entry(&mut nested, path) = value.clone();
    }
    let entries = nested.as_object().into_iter().flatten().map(|(name, json)| {
        let ty = table.iter().find(|arg| arg.name == name).map(|arg| arg.ty);
        let value = match (ty.and_then(|ty| ty.table()), json) {
            _ if ty.is_none() && !name.starts_with('@') => {
                return Err(format!("has a case that sets the unknown {name}"));
            }
            (Some(inner), Json::Array(items)) => {
                Value::List(items.iter().map(|item| values(inner, &[item])).collect::<Result<_, _>>()?)
            }
            (Some(inner), Json::Object(_)) if !matches!(ty, Some(Type::Single(_))) => {
                Value::List(vec![values(inner, &[json])?])
            }
            _ => json.into(),
        };
        Ok((name.clone(), value))
    });
    Ok(Value::object(entries.collect::<Result<Vec<_>, _>>()?))
}

/// The same shape, with each value that is not a block or a collection unknown.
fn all_unknown(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::List(items) if !items.is_empty() => items.iter().map(all_unknown).collect(),
        Value::Map(entries) => Value::object(entries.iter().map(|(name, value)| (name.clone(), all_unknown(value)))),
        _ => Value::Unknown,
    }
}

/// A copy for each part of a value, at any depth, in which that part is unknown.
fn each_part_unknown(value: &Value) -> Vec<Value> {
    let variants = |part: &Value| each_part_unknown(part).into_iter().chain([Value::Unknown]);
    let mut copies = Vec::new();
    match value {
        Value::List(items) => {
            for (position, item) in items.iter().enumerate() {
                // No engine has a block's body unknown by itself.
                for variant in variants(item).filter(|it| !it.is_unknown() || !matches!(item, Value::Map(_))) {
                    let mut copy = items.clone();
                    copy[position] = variant;
                    copies.push(Value::List(copy));
                }
            }
        }
        Value::Map(entries) => {
            for (name, entry) in entries {
                for variant in variants(entry) {
                    let mut copy = entries.clone();
                    copy.insert(name.clone(), variant);
                    copies.push(Value::Map(copy));
                }
            }
        }
        _ => {}
    }
    copies
}

/// Those of a resource's arguments and blocks that the rules with this code name.
fn only_arguments_of(code: &str, spec: &Spec, config: &Value) -> Value {
    let named = spec.rules.iter().flat_map(|set| {
        let rules = set.rules.iter().filter(|rule| rule.code == code);
        rules.flat_map(|rule| rule.arguments).map(|argument| document::join(set.under, argument))
    });
    let named: Vec<_> = named.collect();
    let is_named = |name: &str| named.iter().any(|path| path.split('.').next() == Some(name));
    Value::object(config.entries().filter(|(name, _)| is_named(name)).map(|(name, it)| (name.to_owned(), it.clone())))
}

/// The codes of a type's rules, without the provider's prefix.
pub fn codes(spec: &Spec) -> BTreeSet<&'static str> {
    let rules = spec.rules.iter().flat_map(|set| set.rules);
    rules.map(|rule| rule.code.split_once('/').map_or(rule.code, |(_, code)| code)).collect()
}
