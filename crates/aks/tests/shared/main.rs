//! The tables against Microsoft's own description of the API.
#![cfg(test)]

mod node_sizes;
mod preflight;
mod recordings;

use std::path::PathBuf;

use poolwright_aks::{CLUSTER, POOL};
use poolwright_model::Json;
use poolwright_model::table::{Kind, rows};

fn shared(path: &str) -> PathBuf {
    let default = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../../shared");
    std::env::var_os("POOLWRIGHT_SHARED").map_or_else(default, PathBuf::from).join("aks").join(path)
}

fn read(path: PathBuf) -> Json {
    serde_json::from_slice(&std::fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))).unwrap()
}

fn specification(name: &str) -> Json {
    read(shared("spec").join(name))
}

fn has(root: &Json, schema: &Json, path: &str) -> bool {
    let (key, rest) = path.split_once('.').unwrap_or((path, ""));
    let referred = schema["$ref"].as_str().and_then(|link| root.pointer(link.strip_prefix('#')?));
    let parts = ["oneOf", "allOf"].into_iter().flat_map(|kind| schema[kind].as_array().into_iter().flatten());
    let field = schema["properties"].get(key).or(schema.get("additionalProperties"));
    path.is_empty()
        || field.is_some_and(|field| has(root, field, rest))
        || parts.chain(referred).chain(schema.get("items")).any(|part| has(root, part, path))
}

#[test]
fn every_field_is_in_the_specification() {
    // The current specification leaves out read-only fields.
    let current = specification("resource-schema-2025-10-01.json");
    let older = specification("managedClusters-2024-02-01.json");
    let mut missing = Vec::new();
    for (spec, graft) in [(&CLUSTER, ""), (&POOL, "@defaultPool.")] {
        for row in rows(spec.args) {
            let Some(field) = row.field.map(|field| format!("{graft}{field}")) else { continue };
            let (kind, path) = match field.split('.').collect::<Vec<_>>()[..] {
                [.., last] if last.starts_with('@') => continue,
                ["@credentials", ..] => continue,
                ["@defaultPool", ref rest @ ..] => ("ManagedClusterAgentPoolProfile", rest.join(".")),
                ["@maintenance", _, ref rest @ ..] => {
                    let path = rest.join(".").replace("recurrence.dayOfMonth", "schedule.absoluteMonthly.dayOfMonth");
                    let path = path.replace("recurrence.frequency", "schedule").replace(".interval", ".intervalMonths");
                    ("MaintenanceConfigurationProperties", path.replace("recurrence", "schedule.relativeMonthly"))
                }
                _ => ("ManagedCluster", field.clone()),
            };
            let cluster = &current["resourceDefinitions"]["managedClusters"];
            let is_known = has(&current, current["definitions"].get(kind).unwrap_or(cluster), &path)
                || (matches!(row.arg.kind, Kind::Output) && has(&older, &older["definitions"][kind], &path));
            missing.extend((!is_known).then(|| format!("{}: {field}", row.argument)));
        }
    }
    assert_eq!(missing, [""; 0]);
    assert!(!has(&current, &current["resourceDefinitions"]["managedClusters"], "properties.networkProfile.typo"));
}
