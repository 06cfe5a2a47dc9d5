//! How clusters and node groups are named, in the state and in the API's paths.

use std::fmt;

use poolwright_cloud::segment;
use poolwright_model::{Diagnostic, Value};

pub(crate) const LONGEST_NAME: usize = 63;
const DEFAULT_PREFIX: &str = "terraform-";
/// The length of what a generated name has after its prefix.
const SUFFIX: usize = 26;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ClusterId {
    pub region: String,
    pub name: String,
}

/// Displays as the state's `id`, which leaves the region out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct GroupId {
    pub cluster: ClusterId,
    pub name: String,
}

pub(crate) struct Arn<'a> {
    pub region: &'a str,
    pub account: &'a str,
}

impl ClusterId {
    /// The cluster of a group with these values, if they are known.
    pub(crate) fn of(values: &Value) -> Option<Self> {
        let (region, name) = (values.get("region").text()?, values.get("cluster_name").text()?);
        Some(Self { region: region.to_owned(), name: name.to_owned() })
    }

    pub(crate) fn group(&self, name: &str) -> GroupId {
        GroupId { cluster: self.clone(), name: name.to_owned() }
    }

    pub(crate) fn path(&self) -> String {
        format!("clusters/{}", segment(&self.name))
    }

    pub(crate) fn groups_path(&self) -> String {
        format!("{}/node-groups", self.path())
    }

    pub(crate) fn key(&self) -> String {
        format!("{}/{}", self.region, self.path())
    }
}

impl GroupId {
    pub(crate) fn of(state: &Value) -> Result<Self, Diagnostic> {
        let id = ClusterId::of(state).zip(state.get("node_group_name").text());
        id.map(|(cluster, name)| cluster.group(name)).ok_or_else(|| {
            let cure = "Remove the resource from the state with `state rm`, and import it again.";
            Diagnostic::error("The state lacks the node group's name, cluster or region", cure)
        })
    }

    pub(crate) fn path(&self) -> String {
        format!("{}/{}", self.cluster.groups_path(), segment(&self.name))
    }

    pub(crate) fn key(&self) -> String {
        format!("{}/{}", self.cluster.region, self.path())
    }
}

impl fmt::Display for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.cluster.name, self.name)
    }
}

impl<'a> Arn<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let ["arn", _, _, region, account, _] = Vec::from_iter(text.splitn(6, ':'))[..] else { return None };
        Some(Self { region, account })
    }
}

/// The values that `CLUSTER:NAME` or `CLUSTER:NAME@REGION` gives.
pub(crate) fn parse_import(id: &str) -> Option<Value> {
    let (id, region) = id.trim().split_once('@').map_or((id.trim(), None), |(id, region)| (id, Some(region)));
    let [cluster, name] = Vec::from_iter(id.split(':'))[..] else { return None };
    let values = [("cluster_name", Some(cluster)), ("node_group_name", Some(name)), ("region", region)];
    let is_whole = values.iter().all(|(_, part)| *part != Some(""));
    is_whole.then(|| Value::object(values.map(|(argument, part)| (argument, part.into()))))
}

/// A name in upstream's format, so that both providers can read the prefix back from it.
pub(crate) fn generated_name(prefix: Option<&str>) -> String {
    let now = jiff::Timestamp::now();
    let (prefix, time) = (prefix.unwrap_or(DEFAULT_PREFIX), now.strftime("%Y%m%d%H%M%S"));
    format!("{prefix}{time}{:04}{:08x}", now.subsec_microsecond() / 100, fastrand::u32(..))
}

/// Empty for a name that was not generated.
pub(crate) fn prefix_of(name: &str) -> &str {
    let parts = name.len().checked_sub(SUFFIX).and_then(|start| name.split_at_checked(start));
    parts.filter(|(_, suffix)| suffix.bytes().all(|byte| byte.is_ascii_hexdigit())).map_or("", |(prefix, _)| prefix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prefix_is_read_back_from_a_generated_name_only() {
        assert_eq!(prefix_of(&generated_name(Some("web-2"))), "web-2");
        assert_eq!(prefix_of(&generated_name(None)), "terraform-");
        assert_eq!(["web", "a-name-of-more-than-26-characters", &"é".repeat(20)].map(prefix_of), [""; 3]);
    }

    #[test]
    fn an_import_id_needs_all_of_its_parts() {
        assert_eq!(parse_import(" shop:web@eu-west-1\n").unwrap().get("region").text(), Some("eu-west-1"));
        assert!(parse_import("shop:web").unwrap().get("region").is_null());
        for id in ["web", "shop:", ":web", "shop:web@", "shop/web", "arn:aws:eks:eu-west-1:1:nodegroup/shop/web/1"] {
            assert_eq!(parse_import(id), None, "{id}");
        }
    }
}
