//! Rules on a group's place in its cluster: its name, its count, its labels, its role and its subnets.

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::predicates::{is, naming, when};
use poolwright_model::{Finding, Json, Plan, PreflightRule};

use super::change::{ChangeKind, GroupChange};
use super::facts::Facts;
use super::findings::{finding, with_facts};
use crate::arguments::{DESIRED_SIZE, MAX_SIZE, MIN_SIZE};
use crate::rules::group::{DESIRED_ABOVE_MAX, MIN_ABOVE_DESIRED, descending};
use crate::rules::metadata::{KUBELET_LABEL, RESERVED_LABEL, is_reserved, kubelet_refuses};

pub(super) const RULES: &[&PreflightRule] = &[&QUOTA, &NAME_TAKEN, &ROLE_TRUST, &ROLE_OF_CREATOR, &PUBLIC_IP];

const DEFAULT_GROUP_QUOTA: usize = 30;

const QUOTA: PreflightRule = PreflightRule {
    code: "eks/group-quota",
    severity: Warning,
    arguments: &["cluster_name"],
    reason: "A cluster may have 30 node groups, a rotation's temporary one included, unless the quota has been raised.",
    cure: "Delete a group first, or ask for a higher quota.",
    source: "https://github.com/2i2c-org/infrastructure/issues/7374",
};
const NAME_TAKEN: PreflightRule = PreflightRule {
    code: "eks/name-taken",
    severity: Warning,
    arguments: &["node_group_name"],
    reason: "The cluster has a group of this name, so the create fails unless the same apply deletes that one first.",
    cure: "Import it, or choose another name. With `create_before_destroy`, use `node_group_name_prefix`.",
    source: "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/1415",
};
const ROLE_TRUST: PreflightRule = PreflightRule {
    code: "eks/role-trust",
    severity: Error,
    arguments: &["node_role_arn"],
    reason: "The role's trust policy does not let EC2 assume it.",
    cure: "Allow `sts:AssumeRole` to the service ec2.amazonaws.com in its `assume_role_policy`.",
    source: "EKS's own message, as quoted in aws/aws-k8s-tester",
};
const ROLE_OF_CREATOR: PreflightRule = PreflightRule {
    code: "eks/role-of-creator",
    severity: Warning,
    arguments: &["node_role_arn"],
    reason: "The cluster was created with this role, and AWS rules such a role out for nodes.",
    cure: "Give the nodes a role of their own.",
    source: "The EKS user guide, on creating a managed node group",
};
const PUBLIC_IP: PreflightRule = PreflightRule {
    code: "eks/subnet-public-ip",
    severity: Warning,
    arguments: &["subnet_ids"],
    reason: "A subnet is tagged for public load balancers and gives no public addresses. If it is public, no node \
             joins.",
    cure: "Use private subnets, or set the subnet's `map_public_ip_on_launch`.",
    source: "The EKS user guide, on managed node groups",
};

pub(super) fn check(change: &GroupChange, facts: &Facts) -> Vec<Finding> {
    if !change.creates_group() {
        return excluded_count(change);
    }
    let role = change.plan.planned.get("node_role_arn").text().filter(|_| change.new_value("node_role_arn").is_some());
    let interfaces = facts.template.iter().flat_map(|template| template.values.get("network_interfaces").items());
    let asks_for_address = interfaces.into_iter().any(|it| is(it, "associate_public_ip_address", "true"));
    let found = [
        finding(&QUOTA, over_quota(change, facts), None),
        finding(&NAME_TAKEN, when(facts.is_name_taken), None),
        finding(&ROLE_TRUST, when(facts.trust_policy.is_some_and(excludes_ec2)), change.doubt(facts)),
        finding(&ROLE_OF_CREATOR, when(role.is_some() && role == facts.cluster_role), None),
        finding(&PUBLIC_IP, when(facts.has_subnet_without_addresses && !asks_for_address), None),
    ];
    found.into_iter().chain(labels_of_rotation(change, facts)).flatten().collect()
}

/// A running group may have accepted a label that EKS refuses at creation, which a rotation would run into.
fn labels_of_rotation(change: &GroupChange, facts: &Facts) -> [Option<Finding>; 2] {
    let planned = &change.plan.planned;
    let labels =
        || planned.get("labels").entries().filter(|(_, value)| !value.is_null() && change.kind == ChangeKind::Rotate);
    let keys = |is_refused: fn(&str) -> bool| naming(labels().map(|(key, _)| key).filter(|key| is_refused(key)));
    // With a launch template, the rule depends on its image, and `templates.rs` evaluates it.
    let of_kubelet = keys(kubelet_refuses).filter(|_| planned.get("launch_template").is_empty());
    [(RESERVED_LABEL, keys(is_reserved)), (KUBELET_LABEL, of_kubelet)]
        .map(|(rule, keys)| finding(&with_facts(rule), keys, change.doubt(facts)))
}

/// New bounds that exclude the count. Upstream sends the count unchanged and fails, whereas Poolwright clamps it.
fn excluded_count(change: &GroupChange) -> Vec<Finding> {
    let Plan { prior, planned, .. } = change.plan;
    let changes = |argument| planned.at(argument) != prior.at(argument);
    if change.is_ours || changes(DESIRED_SIZE) || !(changes(MIN_SIZE) || changes(MAX_SIZE)) {
        return Vec::new();
    }
    let rules = [(MIN_ABOVE_DESIRED, MIN_SIZE, DESIRED_SIZE), (DESIRED_ABOVE_MAX, DESIRED_SIZE, MAX_SIZE)];
    let broken = rules.into_iter().filter_map(|(rule, lower, upper)| {
        let sizes = descending(planned, lower, upper)?;
        let particulars = format!("{sizes} EKS does not move the count to fit the bounds, as Poolwright would.");
        finding(&with_facts(rule), Some(particulars), None)
    });
    broken.collect()
}

fn over_quota(change: &GroupChange, facts: &Facts) -> Option<String> {
    let has_temporary =
        change.kind == ChangeKind::Rotate && !is(&change.plan.planned, "rotation.strategy", "delete_first");
    let groups = facts.other_groups? + 1 + usize::from(has_temporary);
    let is_more = change.kind == ChangeKind::Create || has_temporary;
    (is_more && groups > DEFAULT_GROUP_QUOTA).then(|| format!("It would have {groups}."))
}

/// Whether a trust policy keeps EC2 from assuming the role. False if it cannot be read, or may let anyone in.
fn excludes_ec2(policy: &str) -> bool {
    fn one_or_many(json: &Json) -> &[Json] {
        json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice)
    }
    let Ok(policy) = serde_json::from_str::<Json>(policy) else { return false };
    let may_admit = |statement: &Json| {
        let principal = &statement["Principal"];
        let mut services = one_or_many(&principal["Service"]).iter().filter_map(Json::as_str);
        let is_anyone = !principal.is_object() || one_or_many(&principal["AWS"]).contains(&"*".into());
        statement["Effect"] != "Deny" && (is_anyone || services.any(|it| it.to_lowercase().starts_with("ec2.")))
    };
    !one_or_many(&policy["Statement"]).iter().any(may_admit)
}
