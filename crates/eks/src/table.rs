//! The arguments of `aws_eks_node_group`.

use poolwright_model::Type::{Block, BlockSet, Blocks, Bool, Int, Objects, Text};
use poolwright_model::Update::{AsParent, InPlace, RecreatesNodes, Replace, Rotate};
use poolwright_model::{
    Arg, Codec, Identity, Json, Limit, Lit, Requirement, Spec, Table, Timeouts, Type, Unset, Value, document, join,
};
use poolwright_pool::ROTATION;

use crate::ami::kubernetes_minor;
use crate::id::Arn;

/// `aws_eks_node_group`: a managed node group.
pub static NODE_GROUP: Spec = Spec {
    rules: crate::rules::GROUP,
    preflight_rules: crate::preflight::RULES,
    identity: Some(Identity {
        version: 0,
        required: &["cluster_name", "node_group_name"],
        optional: &["account_id", "region"],
        implied: Some(|values| {
            let account = values.get("arn").text().and_then(Arn::parse).map(|arn| arn.account.to_owned());
            account.into_iter().for_each(|account| values.set("account_id", account));
        }),
    }),
    timeouts: Timeouts { create: 60, read: 20, update: 60, delete: 60 },
    example: include_str!("node_group.tf"),
    import_ids: &["CLUSTER:NAME", "CLUSTER:NAME@REGION"],
    // Before release 6 of hashicorp/aws, the state had no `region`.
    migrate: Some(|_, state| {
        let region = state["arn"].as_str().and_then(Arn::parse).map(|arn| arn.region.to_owned());
        if state["region"].is_null() && region.is_some() {
            document::set(state, "region", region);
        }
    }),
    name_argument: "node_group_name",
    // With `create_before_destroy`, a replacement moves the pods once, where a rotation moves them twice.
    replaces_instead: |config| config.get("node_group_name").is_empty(),
    ..Spec::new(
        "eks",
        "aws_eks_node_group",
        0,
        join!(GROUP, ROTATION),
        "An EKS managed node group. What rotates a group with a fixed name replaces one whose name is generated.",
    )
};

/// Adding or removing a template resets the values that EKS chose, as they may clash with the new setup.
const WHICH_TEMPLATE: &[&str] = &["launch_template.id", "launch_template.name"];

#[rustfmt::skip]
const GROUP: Table = &[
    Arg::new("cluster_name", Text, "clusterName", Replace, "The cluster that the nodes join.").required(),
    Arg::new("node_group_name", Text, "nodegroupName", Replace, "A fixed name. Without it, a name is generated.")
        .kept().follows(&["node_group_name_prefix"]),
    Arg::new("node_group_name_prefix", Text, "@namePrefix", Replace,
        "What a generated name starts with, before 26 more characters. `terraform-` unless set.")
        .kept(),
    Arg::new("region", Text, "@region", Replace, "The cluster's region. The provider's unless set.").kept(),
    Arg::new("node_role_arn", Text, "nodeRole", Rotate, "The IAM role that the nodes run as.").required(),
    Arg::new("subnet_ids", Type::TEXT_SET, "subnets", Rotate,
        "The subnets that nodes are placed in, which also decide their zones.")
        .required(),
    Arg::new("instance_types", Type::TEXTS, "instanceTypes", Rotate,
        "The EC2 types to use. On demand they are tried in this order; for Spot the order means nothing.")
        .kept().derived_from(WHICH_TEMPLATE),
    Arg::new("capacity_type", Text, "capacityType", Rotate, "How the instances are bought.")
        .kept().must(Requirement::new(Limit::OneOf(&["ON_DEMAND", "SPOT", "CAPACITY_BLOCK"])).code("ami-enum")),
    Arg::new("ami_type", Text, "amiType", Rotate, "The family of the nodes' image, and with it their architecture.")
        .kept().derived_from(WHICH_TEMPLATE).must(Requirement::new(Limit::OneOf(AMI_TYPES)).code("ami-enum")),
    Arg::new("disk_size", Int, "diskSize", Rotate, "The root volume in GiB, for a group with no launch template.")
        .kept().derived_from(WHICH_TEMPLATE).range(1, i64::MAX),
    Arg::new("remote_access", Block(REMOTE_ACCESS), "remoteAccess", Rotate,
        "Opens the nodes to SSH, for a group with no launch template."),
    Arg::new("launch_template", Block(LAUNCH_TEMPLATE), "launchTemplate", Rotate,
        "The EC2 launch template that shapes the nodes.")
        .codec(Codec::Custom { read: Json::clone, write: |template, place| *place = template }),
    Arg::new("version", Text, "version", RecreatesNodes,
        "The nodes' Kubernetes version. A new group gets the cluster's unless set.")
        .kept().derived_when(&["release_version"], is_for_another_minor)
        .must(
            Requirement::new(Limit::Pattern(
                r"1\.\d\d+", "a minor version in quotes, such as \"1.30\"",
            )).code("version-format"),
        ),
    Arg::new("release_version", Text, "releaseVersion", RecreatesNodes,
        "The release of the image. A new group, and a new `version`, get the newest unless set.")
        .kept().derived_from(&["version"]),
    Arg::local("force_update_version", Bool, "Lets an upgrade delete the pods that disruption budgets hold."),
    Arg::new("scaling_config", Block(SCALING), "scalingConfig", InPlace, "The number of nodes, and its bounds.")
        .required(),
    Arg::new("labels", Type::TEXT_MAP, "labels", InPlace, "Kubernetes labels. They reach the running nodes."),
    Arg::new("taint", BlockSet(TAINT), "taints", InPlace, "A Kubernetes taint. It reaches the running nodes.")
        .keyed_by(&["key", "effect"]),
    Arg::new("update_config", Block(UPDATE), "updateConfig", InPlace, "How an upgrade replaces nodes.").kept(),
    Arg::new("node_repair_config", Block(REPAIR), "nodeRepairConfig", InPlace, "Has EKS repair unhealthy nodes.")
        .kept().off_when_deleted(&[("enabled", Lit::Bool(false))], |_| false),
    Arg::new("tags", Type::TEXT_MAP, "@tags", InPlace, "Tags on the group. They do not reach its instances."),
    Arg::new("tags_all", Type::TEXT_MAP, "@tagsAll", InPlace,
        "The provider's `default_tags` with `tags` laid over them. It is worked out, so leave it unset.")
        .kept(),
    Timeouts::block(&[Timeouts::CREATE, Timeouts::UPDATE, Timeouts::DELETE]),
    Arg::output("id", Text, "@id", "The cluster's name and the group's, joined by a colon."),
    Arg::output("arn", Text, "nodegroupArn", "The group's ARN. A rotation changes it."),
    Arg::output("status", Text, "status", "Such as `ACTIVE` or `DEGRADED`."),
    Arg::output("resources", Block(RESOURCES), "resources", "What EKS has made for the group. A rotation changes it."),
];

const AMI_TYPES: &[&str] = &[
    "AL2023_x86_64_STANDARD",
    "AL2023_x86_64_NEURON",
    "AL2023_x86_64_NVIDIA",
    "AL2023_ARM_64_STANDARD",
    "AL2023_ARM_64_NVIDIA",
    "AL2_x86_64",
    "AL2_x86_64_GPU",
    "AL2_ARM_64",
    "BOTTLEROCKET_x86_64",
    "BOTTLEROCKET_x86_64_FIPS",
    "BOTTLEROCKET_x86_64_NVIDIA",
    "BOTTLEROCKET_x86_64_NVIDIA_FIPS",
    "BOTTLEROCKET_ARM_64",
    "BOTTLEROCKET_ARM_64_FIPS",
    "BOTTLEROCKET_ARM_64_NVIDIA",
    "BOTTLEROCKET_ARM_64_NVIDIA_FIPS",
    "WINDOWS_CORE_2019_x86_64",
    "WINDOWS_CORE_2022_x86_64",
    "WINDOWS_CORE_2025_x86_64",
    "WINDOWS_FULL_2019_x86_64",
    "WINDOWS_FULL_2022_x86_64",
    "WINDOWS_FULL_2025_x86_64",
    "CUSTOM",
];

#[rustfmt::skip]
const REMOTE_ACCESS: Table = &[
    Arg::new("ec2_ssh_key", Text, "ec2SshKey", AsParent, "The name of the EC2 key pair that may sign in."),
    Arg::new("source_security_group_ids", Type::TEXT_SET, "sourceSecurityGroups", AsParent,
        "The security groups that may connect. With none, anyone may."),
];

#[rustfmt::skip]
const LAUNCH_TEMPLATE: Table = &[
    Arg::new("id", Text, "id", AsParent, "The template's id. Set this or `name`.").kept().derived_from(&["name"]),
    Arg::new("name", Text, "name", AsParent, "The template's name.").kept().derived_from(&["id"]),
    Arg::new("version", Text, "version", RecreatesNodes,
        "A number, `$Latest` or `$Default`. The last two plan a change only once they stand for another version.")
        .required(),
];

#[rustfmt::skip]
const SCALING: Table = &[
    Arg::new("min_size", Int, "minSize", AsParent, "The fewest nodes. A count below it is raised.")
        .required().must(at_least(0)),
    Arg::new("max_size", Int, "maxSize", AsParent, "The most nodes. A count above it is lowered.")
        .required().must(at_least(1)),
    Arg::new("desired_size", Int, "desiredSize", AsParent,
        "The number of nodes. While the bounds differ, a count that an autoscaler has moved stays until this is \
         edited.")
        .required().must(at_least(0)),
];

#[rustfmt::skip]
const TAINT: Table = &[
    Arg::new("key", Text, "key", AsParent, "The key that a toleration must match.").required(),
    Arg::new("value", Text, "value", AsParent, "The value that a toleration may have to match."),
    Arg::new("effect", Text, "effect", AsParent,
        "What happens to pods that do not tolerate it. `NO_EXECUTE` evicts them, past any disruption budget.")
        .required()
        .must(
            Requirement::new(Limit::OneOf(&[
                "NO_SCHEDULE", "PREFER_NO_SCHEDULE", "NO_EXECUTE",
            ])).timeless().code("taint-effect"),
        ),
];

#[rustfmt::skip]
const UPDATE: Table = &[
    Arg::new("max_unavailable", Int, "maxUnavailable", AsParent, "How many nodes are drained at once.")
        .shown().derived_from(&["max_unavailable_percentage"]).must(UNAVAILABLE),
    Arg::new("max_unavailable_percentage", Int, "maxUnavailablePercentage", AsParent,
        "The same, as a share of the group.")
        .shown().derived_from(&["max_unavailable"]).must(UNAVAILABLE),
    Arg::new("update_strategy", Text, "updateStrategy", AsParent,
        "`MINIMAL` removes old nodes before it adds new ones.")
        .shown().unset(Unset::Sent(Lit::Text("DEFAULT"))).one_of(&["DEFAULT", "MINIMAL"]),
];

#[rustfmt::skip]
const REPAIR: Table = &[
    Arg::new("enabled", Bool, "enabled", AsParent, "Switches repairs on.").defaulted(Lit::Bool(false)),
    Arg::new("max_parallel_nodes_repaired_count", Int, "maxParallelNodesRepairedCount", AsParent,
        "How many nodes are repaired at once.")
        .range(1, i64::MAX),
    Arg::new("max_parallel_nodes_repaired_percentage", Int, "maxParallelNodesRepairedPercentage", AsParent,
        "The same, as a share of the unhealthy nodes.")
        .range(1, 100),
    Arg::new("max_unhealthy_node_threshold_count", Int, "maxUnhealthyNodeThresholdCount", AsParent,
        "Repairs stop while more nodes than this are unhealthy.")
        .range(1, i64::MAX),
    Arg::new("max_unhealthy_node_threshold_percentage", Int, "maxUnhealthyNodeThresholdPercentage", AsParent,
        "The same, as a share of the group.")
        .range(1, 100),
    Arg::new("node_repair_config_overrides", Blocks(REPAIR_OVERRIDE), "nodeRepairConfigOverrides", AsParent,
        "What to do about one kind of fault, in place of EKS's own choice."),
];

#[rustfmt::skip]
const REPAIR_OVERRIDE: Table = &[
    Arg::new("node_monitoring_condition", Text, "nodeMonitoringCondition", AsParent,
        "The Node condition that shows the fault.")
        .required(),
    Arg::new("node_unhealthy_reason", Text, "nodeUnhealthyReason", AsParent, "That condition's reason.").required(),
    Arg::new("min_repair_wait_time_mins", Int, "minRepairWaitTimeMins", AsParent,
        "How many minutes the fault must last first.")
        .required().range(1, i64::MAX),
    Arg::new("repair_action", Text, "repairAction", AsParent, "What is then done to the node.")
        .required().one_of(&["Replace", "Reboot", "NoAction"]),
];

#[rustfmt::skip]
const RESOURCES: Table = &[
    Arg::output("autoscaling_groups", Objects(AUTOSCALING_GROUPS), "autoScalingGroups",
        "The Auto Scaling groups that hold the instances."),
    Arg::output("remote_access_security_group_id", Text, "remoteAccessSecurityGroup",
        "The security group that `remote_access` opens."),
];

#[rustfmt::skip]
const AUTOSCALING_GROUPS: Table = &[
    Arg::output("name", Text, "name", "Its name."),
];

const UNAVAILABLE: Requirement = Requirement::new(Limit::Range(1, 100)).code("unavailable-range");

const fn at_least(least: i64) -> Requirement {
    Requirement::new(Limit::Range(least, i64::MAX)).timeless().code("size-range")
}

/// A release names its Kubernetes version, so one of another version asks for an upgrade.
fn is_for_another_minor(before: &Value, after: &Value) -> bool {
    let [before, after] = [before, after].map(|release| release.text().and_then(kubernetes_minor));
    after.is_some() && after != before
}

#[cfg(test)]
mod tests {
    use poolwright_model::testing::round_trip;
    use serde_json::json;

    use super::*;

    #[test]
    fn every_row_survives_the_way_to_the_api_and_back() {
        let examples = |argument: &str| if argument == "version" { vec!["1.32".into(), "1.33".into()] } else { vec![] };
        assert_eq!([0, 1, 2].map(|seed| round_trip(&NODE_GROUP, seed, examples)).concat(), [""; 0]);
    }

    #[test]
    fn a_version_with_a_patch_or_without_its_quotes_is_refused() {
        let is_refused = |version: &str| {
            let findings = NODE_GROUP.evaluate_create(&json!({"version": version}).into(), None);
            findings.iter().any(|finding| finding.code == "eks/version-format")
        };
        assert_eq!(["1.32.9", "1.3", "1.30", ""].map(is_refused), [true, true, false, false]);
    }

    #[test]
    fn a_state_from_before_regions_gets_that_of_its_arn() {
        let state = json!({"arn": "arn:aws-cn:eks:cn-north-1:111122223333:nodegroup/shop/web/1"});
        assert_eq!(NODE_GROUP.upgrade(0, state).unwrap().get("region").text(), Some("cn-north-1"));
    }
}
