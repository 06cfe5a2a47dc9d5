//! The inputs of the preflight rules, whether they come from AWS or from a saved plan.

use poolwright_model::{Json, Value, Version};

/// What is known of a group's launch template, role, subnets and cluster. A fact that could not be read is `None` or
/// empty, and gives no finding.
#[derive(Default)]
pub(crate) struct Facts<'a> {
    pub cluster_version: Option<Version>,
    pub cluster_role: Option<&'a str>,
    /// The facts were read from AWS, so another provider may change them earlier in the same apply.
    pub are_live: bool,
    /// The version of the launch template that the group is to have.
    pub template: Option<Template>,
    /// How many groups the cluster has, apart from the one being created.
    pub other_groups: Option<usize>,
    pub is_name_taken: bool,
    /// The group's document.
    pub live: Option<&'a Json>,
    pub trust_policy: Option<&'a str>,
    pub has_subnet_without_addresses: bool,
}

/// One version of a launch template.
pub(crate) struct Template {
    /// The arguments of `aws_launch_template`. From EC2, only `image_id` and `instance_type` are read.
    pub values: Value,
    pub number: Option<u64>,
    /// The same plan makes this version.
    pub is_new: bool,
    /// Why the group may end up with another version.
    pub doubt: Option<&'static str>,
}
