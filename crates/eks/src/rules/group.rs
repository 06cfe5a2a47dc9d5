//! Rules on a group's name, size and subnets, and on how it is upgraded and repaired.

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::{Plan, Validate};
use poolwright_model::predicates::{any_at_fault, at_fault, is_set, naming, number, when};
use poolwright_model::{Rule, Subject, Value};

use super::predicates::{as_written, is_first_plan_of_replacement};
use super::sources::{REFERENCE, UPSTREAM};
use crate::arguments::{DESIRED_SIZE, MAX_SIZE, MIN_SIZE};
use crate::id::LONGEST_NAME;

const NAMES: [&str; 2] = ["node_group_name", "node_group_name_prefix"];
const LONGEST_PREFIX: usize = 37;
const DEFAULT_NODE_QUOTA: i64 = 450;

pub(crate) const MIN_ABOVE_DESIRED: Rule = Rule {
    code: "eks/min-above-desired",
    severity: Error,
    stage: Plan,
    arguments: &[MIN_SIZE, DESIRED_SIZE],
    reason: "`min_size` is above `desired_size`.",
    cure: "Raise `desired_size`, or lower `min_size`.",
    source: "https://github.com/hashicorp/terraform-provider-aws/issues/18310",
    check: |s| descending(s.planned, MIN_SIZE, DESIRED_SIZE).filter(|_| asks_for_count(s)),
};

pub(crate) const DESIRED_ABOVE_MAX: Rule = Rule {
    code: "eks/desired-above-max",
    severity: Error,
    stage: Plan,
    arguments: &[DESIRED_SIZE, MAX_SIZE],
    reason: "`desired_size` is above `max_size`.",
    cure: "Lower `desired_size`, or raise `max_size`.",
    source: "https://github.com/aws/containers-roadmap/issues/1637",
    check: |s| descending(s.planned, DESIRED_SIZE, MAX_SIZE).filter(|_| asks_for_count(s)),
};

pub(crate) const GROUP: &[Rule] = &[
    MIN_ABOVE_DESIRED,
    DESIRED_ABOVE_MAX,
    Rule {
        code: "eks/min-above-max",
        severity: Error,
        stage: Plan,
        arguments: &[MIN_SIZE, MAX_SIZE],
        reason: "`min_size` is above `max_size`, so no number of nodes fits.",
        cure: "Lower `min_size`, or raise `max_size`.",
        source: REFERENCE,
        check: |s| descending(s.planned, MIN_SIZE, MAX_SIZE),
    },
    Rule {
        code: "eks/size-quota",
        severity: Warning,
        stage: Plan,
        arguments: &[MAX_SIZE],
        reason: "A group may have 450 nodes, unless the account's quota has been raised.",
        cure: "Lower `max_size`, or ask for a higher quota.",
        source: "https://github.com/awsdocs/amazon-eks-user-guide/pull/291",
        check: |s| when(number(s.planned, MAX_SIZE) > DEFAULT_NODE_QUOTA.max(number(s.prior, MAX_SIZE))),
    },
    Rule {
        code: "eks/name-format",
        severity: Error,
        stage: Plan,
        arguments: &NAMES,
        reason: "A group's name has up to 63 letters, digits, `-` and `_`, and starts with a letter or a digit.",
        cure: "Choose such a name.",
        source: "The EKS user guide, on creating a managed node group",
        check: |s| {
            let name = |argument: &str| s.config.at(argument).text();
            naming(at_fault(NAMES, |it| name(it).is_some_and(|name| !is_name(name))).into_iter().filter_map(name))
        },
    },
    Rule {
        code: "eks/name-prefix-length",
        severity: Error,
        stage: Plan,
        arguments: &["node_group_name_prefix"],
        reason: "A prefix can have 37 characters, as 26 are added to it.",
        cure: "Shorten it.",
        source: UPSTREAM,
        check: |s| naming(s.config.at("node_group_name_prefix").text().filter(|it| it.len() > LONGEST_PREFIX)),
    },
    Rule {
        code: "eks/name-and-prefix",
        severity: Error,
        stage: Validate,
        arguments: &NAMES,
        reason: "A name is either fixed or generated.",
        cure: "Remove `node_group_name` or `node_group_name_prefix`.",
        source: UPSTREAM,
        check: |s| {
            let group = as_written(s).filter(|group| NAMES.iter().all(|name| is_set(group, name)))?;
            // A configuration that was generated from an import has a generated name beside its prefix.
            let [name, prefix] = NAMES.map(|name| group.get(name).text());
            when(name.map(crate::id::prefix_of).is_none_or(|generated| Some(generated) != prefix))
        },
    },
    Rule {
        code: "eks/no-subnets",
        severity: Error,
        stage: Plan,
        arguments: &["subnet_ids"],
        reason: "A group needs a subnet for its nodes.",
        cure: "Put at least one in `subnet_ids`.",
        source: UPSTREAM,
        check: |s| when(s.config.at("subnet_ids").is_empty()),
    },
];

pub(crate) const UPDATE: &[Rule] = &[Rule {
    code: "eks/unavailable-one-of",
    severity: Error,
    stage: Validate,
    arguments: &["max_unavailable", "max_unavailable_percentage"],
    reason: "`update_config` takes either a number of nodes or a percentage.",
    cure: "Set exactly one of `max_unavailable` and `max_unavailable_percentage`.",
    source: UPSTREAM,
    check: |s| {
        let block = as_written(s)?;
        when(block.at("max_unavailable").is_null() == block.at("max_unavailable_percentage").is_null())
    },
}];

const REPAIR_PAIRS: [&str; 4] = [
    "max_parallel_nodes_repaired_count",
    "max_parallel_nodes_repaired_percentage",
    "max_unhealthy_node_threshold_count",
    "max_unhealthy_node_threshold_percentage",
];

pub(crate) const REPAIR: &[Rule] = &[Rule {
    code: "eks/repair-count-or-percentage",
    severity: Error,
    stage: Validate,
    arguments: &REPAIR_PAIRS,
    reason: "A limit on repairs is either a count or a percentage.",
    cure: "Remove one of the two.",
    source: REFERENCE,
    check: |s| when(any_at_fault(REPAIR_PAIRS.chunks(2), |pair| pair.iter().all(|it| is_set(s.config, it)))),
}];

/// A sentence with both sizes, if the argument `lower` is above `upper`.
pub(crate) fn descending(group: &Value, lower: &str, upper: &str) -> Option<String> {
    let (lower, upper) = (group.at(lower).as_int()?, group.at(upper).as_int()?);
    (lower > upper).then(|| format!("They are {lower} and {upper}."))
}

/// Whether the plan sets `desired_size`. An update clamps an unedited count to the new bounds, which is no fault.
fn asks_for_count(subject: &Subject<'_>) -> bool {
    !is_first_plan_of_replacement(subject) && subject.planned.at(DESIRED_SIZE) != subject.prior.at(DESIRED_SIZE)
}

fn is_name(name: &str) -> bool {
    name.len() <= LONGEST_NAME
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter))
}
