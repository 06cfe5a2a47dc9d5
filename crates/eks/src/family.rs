//! How `poolwright check` tells which EKS cluster a resource, or a kubeconfig, belongs to.

use poolwright_cluster::Target;
use poolwright_forecast::Snapshot;
use poolwright_model::Type::Text;
use poolwright_model::Update::{InPlace, Replace};
use poolwright_model::{Arg, Spec, Table, Value};
use poolwright_pool::{ClusterKey, Family, PoolResource};

use crate::format::{FORMAT, GROUP_RESOURCE};
use crate::id::{Arn, prefix_of};
use crate::preflight::saved::COMPANIONS;

const LINK: &str = "cluster_name";

/// How `poolwright check` links node groups to their clusters, and clusters to a kubeconfig.
pub static FAMILY: Family = Family {
    cluster: &PoolResource { spec: &CLUSTER, format: &FORMAT, block: None, pools: |_| Vec::new(), relocation: None },
    default_pool: None,
    pool: &GROUP_RESOURCE,
    link: LINK,
    cluster_of,
    addresses: &["endpoint"],
    recognises,
    // Groups are often planned apart from their cluster, and then nothing has its address.
    is_found_by_name: true,
    inherit_from_cluster: None,
    pod_ranges: None,
    companions: Some(COMPANIONS),
    // Auto Mode is Karpenter, whose NodePools are read from the cluster.
    auto_provisioning: None,
    careful_delete: None,
    abandoning: None,
    also_rotated_upstream: None,
};

/// The cluster's arguments that the rules and `check` read. The type itself is served by hashicorp/aws.
pub(crate) static CLUSTER: Spec = Spec::new("eks", "aws_eks_cluster", 0, CLUSTER_ARGUMENTS, "An EKS cluster.");

#[rustfmt::skip]
const CLUSTER_ARGUMENTS: Table = &[
    Arg::new("name", Text, "name", Replace, "The cluster's name.").required(),
    Arg::new("region", Text, "@region", Replace, "Its region.").kept(),
    Arg::new("role_arn", Text, "roleArn", Replace, "The role of its control plane.").required(),
    Arg::new("version", Text, "version", InPlace, "The Kubernetes version of its control plane.").kept(),
    Arg::output("arn", Text, "arn", "Its ARN."),
    Arg::output("endpoint", Text, "endpoint", "The address of its API server."),
];

fn cluster_of(values: &Value) -> Option<ClusterKey> {
    let name = values.get(if values.get(LINK).is_null() { "name" } else { LINK }).text()?;
    let arn = |argument| values.get(argument).text().and_then(Arn::parse);
    // A group that has no ARN yet is in its role's account, as EKS accepts no role from another.
    let account = arn("arn").or_else(|| arn("node_role_arn")).map(|arn| arn.account);
    Some(ClusterKey::new(account, values.get("region").text().or_else(|| Some(arn("arn")?.region)), name))
}

/// Whether the snapshot is of this cluster. No Node label names it, so this goes by region, generated group names and
/// the kubeconfig's name for the cluster.
fn recognises(key: &ClusterKey, states: &[&Value], target: &Target, snapshot: &Snapshot) -> Option<bool> {
    if snapshot.provider_id().is_some_and(|id| is_elsewhere(key, id)) {
        return Some(false);
    }
    let names = states.iter().filter_map(|state| state.get("node_group_name").text());
    let generated = Vec::from_iter(names.filter(|name| !prefix_of(name).is_empty()));
    let mut live = FORMAT.node_labels.iter().flat_map(|label| snapshot.node_label_values(label));
    if live.any(|name| generated.contains(&name)) {
        return Some(true);
    }
    Some(key.may_be(&named_in_kubeconfig(target.name.as_deref()?)?))
}

/// Whether a Node's `aws:///ZONE/INSTANCE` is in another region than the cluster.
fn is_elsewhere(key: &ClusterKey, provider_id: &str) -> bool {
    let zone = provider_id.strip_prefix("aws:///").and_then(|rest| rest.split_once('/')).map(|(zone, _)| zone);
    zone.zip(key.place.as_ref()).is_some_and(|(zone, region)| !zone.is_empty() && !zone.starts_with(region))
}

/// `aws eks update-kubeconfig` names a cluster by its ARN, and eksctl as `NAME.REGION.eksctl.io`.
fn named_in_kubeconfig(name: &str) -> Option<ClusterKey> {
    if let Some((name, region)) = name.strip_suffix(".eksctl.io").and_then(|rest| rest.split_once('.')) {
        return Some(ClusterKey::new(None, Some(region), name));
    }
    let (arn, (_, name)) = (Arn::parse(name)?, name.split_once(":cluster/")?);
    Some(ClusterKey::new(Some(arn.account), Some(arn.region), name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn key() -> ClusterKey {
        let arn = "arn:aws:eks:eu-west-1:111122223333:nodegroup/shop/web/1";
        cluster_of(&json!({"cluster_name": "shop", "arn": arn}).into()).unwrap()
    }

    #[test]
    fn a_kubeconfig_that_names_a_cluster_in_full_proves_or_disproves_it() {
        for (name, expected) in [
            ("arn:aws:eks:eu-west-1:111122223333:cluster/shop", Some(true)),
            ("arn:aws:eks:eu-west-1:444455556666:cluster/shop", Some(false)),
            ("arn:aws:eks:eu-west-2:111122223333:cluster/shop", Some(false)),
            ("arn:aws:eks:eu-west-1:111122223333:cluster/shop-2", Some(false)),
            ("shop.eu-west-1.eksctl.io", Some(true)),
            ("shop.us-east-1.eksctl.io", Some(false)),
            ("shop", None),
        ] {
            let target = Target { server: "https://localhost".into(), name: Some(name.into()) };
            assert_eq!(recognises(&key(), &[], &target, &Snapshot::default()), expected, "{name}");
        }
    }

    #[test]
    fn only_a_zone_of_another_region_is_elsewhere() {
        let ids = ["aws:///eu-west-2a/i-1", "aws:///eu-west-1a/i-1", "aws:////i-1", "eks-hybrid:///eu-west-1/shop/a"];
        assert_eq!(ids.map(|id| is_elsewhere(&key(), id)), [true, false, false, false]);
    }
}
