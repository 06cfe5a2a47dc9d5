//! Rules on instance types and images, and on what may stand beside a launch template.

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::{Plan, Validate};
use poolwright_model::predicates::{is, is_set, naming, texts_at_fault, when};
use poolwright_model::{Rule, Value, Version};

use super::predicates::{as_written, has_template, is_first_plan_of_replacement, lacks_template};
use super::sources::REFERENCE;
use crate::ami::{CUSTOM, DEFAULT_AMI_TYPE, kubernetes_minor};
use crate::instance_type::{DEFAULT_INSTANCE_TYPE, InstanceType};

const MOST_INSTANCE_TYPES: usize = 20;

pub(crate) const ARCHITECTURE: Rule = Rule {
    code: "eks/ami-architecture",
    severity: Error,
    stage: Plan,
    arguments: &["instance_types", "ami_type"],
    reason: "The image is for another architecture than the instance type. Unless `ami_type` is set, a new group's is \
             for x86.",
    cure: "Set an `ami_type` that fits, such as AL2023_ARM_64_STANDARD for Graviton, and list types of that \
           architecture only.",
    source: "https://github.com/HHS/simpler-grants-gov/pull/12404",
    check: |s| {
        if is_first_plan_of_replacement(s) {
            return None;
        }
        let ami_type = s.planned.at("ami_type").text();
        let ami_type = ami_type.or_else(|| lacks_template(s.planned).then_some(DEFAULT_AMI_TYPE))?;
        match s.planned.at("instance_types") {
            types if !types.is_empty() => naming(texts_at_fault(types, |it| cannot_boot(it, ami_type))),
            _ => (cannot_boot(DEFAULT_INSTANCE_TYPE, ami_type) && lacks_template(s.planned))
                .then(|| format!("With no `instance_types`, a group gets {DEFAULT_INSTANCE_TYPE}.")),
        }
    },
};

pub(crate) const RELEASE_MISMATCH: Rule = Rule {
    code: "eks/release-mismatch",
    severity: Error,
    stage: Plan,
    arguments: &["release_version", "version"],
    reason: "The release is for another Kubernetes version than the group is to have.",
    cure: "Choose a release of that version, or remove `release_version` to get the newest.",
    source: "https://github.com/hashicorp/terraform-provider-aws/issues/14492",
    check: |s| {
        let release = release_of(s.config).filter(|_| !is_first_plan_of_replacement(s))?;
        mismatch(&release, &version_of(s.config)?)
    },
};

pub(crate) const GROUP: &[Rule] = &[
    ARCHITECTURE,
    RELEASE_MISMATCH,
    Rule {
        code: "eks/instance-type-count",
        severity: Warning,
        stage: Plan,
        arguments: &["instance_types"],
        reason: "A group takes up to 20 instance types.",
        cure: "List fewer, or split the group.",
        source: REFERENCE,
        check: |s| when(s.planned.at("instance_types").items().len() > MOST_INSTANCE_TYPES),
    },
    Rule {
        code: "eks/instance-type-unknown",
        severity: Warning,
        stage: Plan,
        arguments: &["instance_types"],
        reason: "EC2 has no instance type with a name like this. EKS may accept the group, and then fail to start it.",
        cure: "Write a family, a dot and a size in lower case, such as m7i.large.",
        source: "https://github.com/eksctl-io/eksctl/issues/4544",
        check: |s| naming(texts_at_fault(s.planned.at("instance_types"), |name| !may_be_instance_type(name))),
    },
    // The next two rules leave `launch_template` out of `arguments`, or they would wait for a new template's id.
    Rule {
        code: "eks/template-disk-size",
        severity: Error,
        stage: Validate,
        arguments: &["disk_size"],
        reason: "A group with a launch template takes its disks from there.",
        cure: "Remove `disk_size`, and give the size in the template's `block_device_mappings`.",
        source: "https://github.com/crossplane-contrib/provider-upjet-aws/issues/866",
        check: |s| when(is_set(s.config, "disk_size") && has_template(s.config)),
    },
    Rule {
        code: "eks/template-remote-access",
        severity: Error,
        stage: Validate,
        arguments: &["remote_access"],
        reason: "A group with a launch template takes its key pair and security groups from there.",
        cure: "Remove `remote_access`, and set the template's `key_name`.",
        source: "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/2219",
        check: |s| when(is_set(s.config, "remote_access") && has_template(s.config)),
    },
    Rule {
        code: "eks/custom-ami-needs-template",
        severity: Warning,
        stage: Plan,
        arguments: &["ami_type", "launch_template"],
        reason: "`CUSTOM` stands for the image that a launch template names, and the group has no template.",
        cure: "Add a `launch_template` with an `image_id`, or choose another `ami_type`.",
        source: "https://github.com/rancher/eks-operator/issues/85",
        check: |s| when(lacks_template(s.planned) && is(s.planned, "ami_type", CUSTOM)),
    },
    Rule {
        code: "eks/capacity-block-template",
        severity: Error,
        stage: Plan,
        arguments: &["capacity_type", "launch_template"],
        reason: "Only a launch template can name the Capacity Block that the nodes run in.",
        cure: "Add a `launch_template` that targets the reservation.",
        source: "The EKS user guide, on Capacity Blocks",
        check: |s| when(lacks_template(s.planned) && is(s.planned, "capacity_type", "CAPACITY_BLOCK")),
    },
];

pub(crate) const TEMPLATE: &[Rule] = &[Rule {
    code: "eks/template-id-and-name",
    severity: Error,
    stage: Validate,
    arguments: &["id", "name"],
    reason: "A launch template is given by either its id or its name.",
    cure: "Set exactly one of `id` and `name`.",
    source: "https://github.com/aws-controllers-k8s/community/issues/2645",
    check: |s| when(as_written(s).is_some_and(|template| is_set(template, "id") == is_set(template, "name"))),
}];

pub(crate) fn version_of(values: &Value) -> Option<Version> {
    Some(Version::parse(values.at("version").text()?)?.to_minor())
}

/// The Kubernetes version that a group's release is for, where its name tells.
pub(crate) fn release_of(group: &Value) -> Option<Version> {
    kubernetes_minor(group.at("release_version").text()?)
}

pub(crate) fn mismatch(release: &Version, version: &Version) -> Option<String> {
    (release != version).then(|| format!("It is for {release}, and the group gets {version}."))
}

/// False for a type, or an image, whose architecture is not known.
pub(crate) fn cannot_boot(instance_type: &str, ami_type: &str) -> bool {
    let other = |machine: InstanceType| if machine.is_arm { "_x86_64" } else { "_ARM_64" };
    InstanceType::named(instance_type).is_some_and(|machine| ami_type.contains(other(machine)))
}

/// New families appear every month, so only the form of the name and its size are checked.
fn may_be_instance_type(name: &str) -> bool {
    let Some((family, size)) = name.split_once('.') else { return false };
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    let is_size = ["nano", "micro", "small", "medium", "large", "xlarge", "metal"].contains(&size)
        || size.strip_suffix("xlarge").is_some_and(is_number)
        || size.strip_prefix("metal-").and_then(|rest| rest.strip_suffix("xl")).is_some_and(is_number);
    is_size
        && family.starts_with(|first: char| first.is_ascii_lowercase())
        && family.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '-'))
}
