//! The tables against GKE's own specification and a count of what people use, both kept outside this repository.

#![cfg(test)]

mod node_sizes;
mod preflight;
mod recordings;

use std::path::{Path, PathBuf};

use poolwright_gke::{CLUSTER, POOL};
use poolwright_model::table::{Kind, rows};
use poolwright_model::{Codec, Json, Limit, Spec, Type};

fn shared_path(path: &str) -> PathBuf {
    let beside_repository = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared");
    std::env::var_os("POOLWRIGHT_SHARED").map_or_else(beside_repository, PathBuf::from).join(path)
}

fn shared(path: &str) -> String {
    let path = shared_path(path);
    std::fs::read_to_string(&path)
        .unwrap_or_else(|error| panic!("cannot read {}: {error}. Set POOLWRIGHT_SHARED.", path.display()))
}

struct Discovery(Json);

impl Discovery {
    fn read() -> Self {
        Self(serde_json::from_str(&shared("gke/spec/container.v1.json")).unwrap())
    }

    /// The description of the field at a dotted path, and that of its items.
    fn field(&self, message: &str, path: &str) -> Option<(&Json, &Json)> {
        let mut fields = &self.0["schemas"][message]["properties"];
        let mut found = None;
        for name in path.split('.') {
            let field = fields.get(name)?;
            let item = field.get("items").or(field.get("additionalProperties")).unwrap_or(field);
            fields = &self.0["schemas"][item["$ref"].as_str().unwrap_or_default()]["properties"];
            found = Some((field, item));
        }
        found
    }
}

const MESSAGES: [(&Spec, &str); 2] = [(&CLUSTER, "Cluster"), (&POOL, "NodePool")];

#[test]
fn every_path_is_a_field_of_the_same_type() {
    let (discovery, mut faults, mut checked) = (Discovery::read(), Vec::new(), 0);
    for (spec, message) in MESSAGES {
        for row in rows(spec.args) {
            let Some(path) = row.field.filter(|path| !path.is_empty() && !path.contains('@')) else { continue };
            let Some((whole, field)) = discovery.field(message, &path) else {
                faults.push(format!("{}: there is no {path}", row.argument));
                continue;
            };
            let expected = match (row.arg.ty, row.arg.api.codec) {
                (_, Codec::Custom { .. }) => field["type"].as_str(),
                (ty, _) if ty.table().is_some() => None,
                (Type::Bool, _) => Some("boolean"),
                (Type::Int, Codec::Plain) => Some("integer"),
                (Type::Float, _) => Some("number"),
                _ => Some("string"),
            };
            let is_array = row.arg.ty.is_repeated() || matches!(row.arg.ty, Type::List(_) | Type::Set(_));
            let is_reshaped = matches!(row.arg.api.codec, Codec::Custom { .. });
            if field["type"].as_str() != expected || (!is_reshaped && is_array != (whole["type"] == "array")) {
                faults.push(format!("{}: {path} is of type {}", row.argument, whole["type"]));
            }
            if let (Some(Limit::OneOf(ours)), Some(theirs), Codec::Plain) =
                (row.arg.requirement.map(|must| must.limit), field["enum"].as_array(), row.arg.api.codec)
                && let Some(value) = ours.iter().find(|value| !theirs.contains(&(**value).into()))
            {
                faults.push(format!("{}: {path} has no value {value}", row.argument));
            }
            checked += 1;
        }
    }
    assert_eq!(faults, [""; 0]);
    assert!(checked > 700, "only {checked} paths were checked");
}

#[test]
fn every_tag_is_a_field_of_the_update_request() {
    let discovery = Discovery::read();
    for (spec, request) in [(&CLUSTER, "ClusterUpdate"), (&POOL, "UpdateNodePoolRequest")] {
        let is_pools = |argument: &str| ["node_pool.", "node_config."].iter().any(|block| argument.starts_with(block));
        for row in rows(spec.args).iter().filter(|row| request != "ClusterUpdate" || !is_pools(&row.argument)) {
            let Some(tag) = row.arg.api.via.filter(|tag| !tag.starts_with(':')) else { continue };
            assert!(discovery.field(request, tag).is_some(), "{}: {request} has no {tag}", row.argument);
            assert!(!matches!(row.arg.kind, Kind::Output), "{} is never sent", row.argument);
        }
    }
}

#[test]
fn every_argument_that_people_use_is_known() {
    let usage = shared("usage.tsv");
    for (spec, _) in MESSAGES {
        let mut known = Vec::new();
        for row in rows(spec.args) {
            let within = row.argument.strip_suffix(row.arg.name).unwrap();
            known.extend(row.arg.names().map(|name| format!("{within}{name}")));
        }
        let used = usage.lines().filter_map(|line| line.strip_prefix(spec.type_name)?.split('\t').nth(1));
        let used: Vec<_> =
            used.filter(|path| !path.contains([':', '('])).map(|path| path.trim_end_matches('!')).collect();
        assert!(used.len() > 100);
        let unknown: Vec<_> = used.into_iter().filter(|path| !known.iter().any(|known| known == path)).collect();
        assert_eq!(unknown, [""; 0]);
    }
}
