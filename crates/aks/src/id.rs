//! Resource ids. Azure compares them without regard to case. They are printed in azurerm's spelling.

use std::fmt;
use std::str::FromStr;

use poolwright_cloud::segment;

pub(crate) const NAMESPACE: &str = "Microsoft.ContainerService";

const GROUP: &str = "/subscriptions/{subscription}/resourceGroups/{group}";
const CLUSTER: &str = "/providers/Microsoft.ContainerService/managedClusters/{cluster}";
const POOL: &str = "/agentPools/{pool}";

#[derive(Clone, Debug)]
pub(crate) struct GroupId {
    pub subscription: String,
    pub name: String,
}

#[derive(Clone, Debug)]
pub(crate) struct ClusterId {
    pub group: GroupId,
    pub name: String,
}

#[derive(Clone, Debug)]
pub(crate) struct PoolId {
    pub cluster: ClusterId,
    pub name: String,
}

impl GroupId {
    /// The id as the path of a URL.
    pub(crate) fn path(&self) -> String {
        format!("/subscriptions/{}/resourceGroups/{}", segment(&self.subscription), segment(&self.name))
    }
}

impl ClusterId {
    pub(crate) fn path(&self) -> String {
        format!("{}/providers/{NAMESPACE}/managedClusters/{}", self.group.path(), segment(&self.name))
    }

    /// Equal for two spellings of one id.
    pub(crate) fn key(&self) -> String {
        self.to_string().to_lowercase()
    }

    pub(crate) fn pool(&self, name: &str) -> PoolId {
        PoolId { cluster: self.clone(), name: name.to_owned() }
    }
}

impl PoolId {
    pub(crate) fn path(&self) -> String {
        format!("{}/agentPools/{}", self.cluster.path(), segment(&self.name))
    }
}

/// The segments of `text` at the positions where `form` has a `{placeholder}`.
fn names<const N: usize>(text: &str, form: &[&str]) -> Result<[String; N], String> {
    let form = form.concat();
    let parts = || form.split('/').zip(text.split('/'));
    let fits = form.split('/').count() == text.split('/').count()
        && parts().all(
            |(fixed, part)| if fixed.starts_with('{') { !part.is_empty() } else { fixed.eq_ignore_ascii_case(part) },
        );
    let names: Vec<_> =
        parts().filter(|(fixed, _)| fits && fixed.starts_with('{')).map(|(_, name)| name.into()).collect();
    names.try_into().map_err(|_| format!("the id must have the form {form}"))
}

impl FromStr for GroupId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        names(text, &[GROUP]).map(|[subscription, name]| Self { subscription, name })
    }
}

impl FromStr for ClusterId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let [subscription, group, name] = names(text, &[GROUP, CLUSTER])?;
        Ok(Self { group: GroupId { subscription, name: group }, name })
    }
}

impl FromStr for PoolId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let [subscription, group, cluster, name] = names(text, &[GROUP, CLUSTER, POOL])?;
        Ok(Self { cluster: ClusterId { group: GroupId { subscription, name: group }, name: cluster }, name })
    }
}

impl fmt::Display for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/subscriptions/{}/resourceGroups/{}", self.subscription, self.name)
    }
}

impl fmt::Display for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/providers/{NAMESPACE}/managedClusters/{}", self.group, self.name)
    }
}

impl fmt::Display for PoolId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/agentPools/{}", self.cluster, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_read_in_any_case_and_printed_in_one() {
        let id =
            "/subscriptions/s/resourceGroups/G/providers/Microsoft.ContainerService/managedClusters/c/agentPools/p";
        assert_eq!(id.replace("resourceGroups", "resourcegroups").parse::<PoolId>().unwrap().to_string(), id);
        for wrong in ["", "p", &id[1..], &id[..id.len() - 1], &format!("{id}/x"), &id.replace("agentPools", "pools")] {
            assert!(wrong.parse::<PoolId>().unwrap_err().ends_with("/agentPools/{pool}"), "{wrong}");
        }
        assert!(id.parse::<ClusterId>().is_err());
    }
}
