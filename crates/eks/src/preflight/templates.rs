//! Rules on a group's launch template.

use base64::prelude::{BASE64_STANDARD, Engine};
use poolwright_model::Severity::{Error, Warning};
use poolwright_model::predicates::{is, is_set, naming, when};
use poolwright_model::{Finding, Path, Plan, PreflightRule, Value};

use super::change::{ChangeKind, GroupChange};
use super::facts::Facts;
use super::findings::{finding, with_facts};
use crate::ami::{CUSTOM, DEFAULT_AMI_TYPE};
use crate::instance_type::DEFAULT_INSTANCE_TYPE;
use crate::rules::machine::{ARCHITECTURE, cannot_boot};
use crate::rules::metadata::{KUBELET_LABEL, kubelet_refuses};
use crate::rules::predicates::has_template;
use crate::rules::sources::REFERENCE;

pub(super) const RULES: &[&PreflightRule] = &[
    &IMMUTABLE,
    &INSTANCE_TYPE,
    &INSTANCE_PROFILE,
    &SUBNET,
    &LIFECYCLE,
    &SPOT,
    &SECURITY_GROUPS,
    &USER_DATA,
    &CUSTOM_VERSION,
    &CUSTOM_TYPE,
    &CUSTOM_SWITCH,
];

const GUIDE: &str = "The EKS user guide, on launch templates";
const BLOCK: &[&str] = &["launch_template"];

const IMMUTABLE: PreflightRule = PreflightRule {
    code: "eks/template-immutable",
    severity: Error,
    arguments: BLOCK,
    reason: "A group keeps its launch template for life. hashicorp/aws plans its removal as an update, which cannot \
             do it.",
    cure: "Apply with `-replace`, or make the change with Poolwright, which rebuilds the group.",
    source: GUIDE,
};
const INSTANCE_TYPE: PreflightRule = PreflightRule {
    code: "eks/template-instance-type",
    severity: Error,
    arguments: &["instance_types", "launch_template"],
    reason: "Both the group and its launch template have an instance type.",
    cure: "Remove the group's `instance_types`, or the template's `instance_type`.",
    source: "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/1386",
};
const INSTANCE_PROFILE: PreflightRule = PreflightRule {
    code: "eks/template-instance-profile",
    severity: Error,
    arguments: BLOCK,
    reason: "The launch template has an instance profile, and EKS makes its own from `node_role_arn`.",
    cure: "Remove the template's `iam_instance_profile`.",
    source: GUIDE,
};
const SUBNET: PreflightRule = PreflightRule {
    code: "eks/template-subnet",
    severity: Error,
    arguments: BLOCK,
    reason: "The launch template names a subnet, and EKS places nodes by `subnet_ids`.",
    cure: "Remove `subnet_id` from the template's `network_interfaces`.",
    source: GUIDE,
};
const LIFECYCLE: PreflightRule = PreflightRule {
    code: "eks/template-lifecycle",
    severity: Warning,
    arguments: BLOCK,
    reason: "The launch template says how an instance shuts down or hibernates, which EKS must decide.",
    cure: "Remove the template's `instance_initiated_shutdown_behavior` and `hibernation_options`.",
    source: GUIDE,
};
const SPOT: PreflightRule = PreflightRule {
    code: "eks/template-spot",
    severity: Warning,
    arguments: BLOCK,
    reason: "The launch template asks for Spot instances, which is for the group to do.",
    cure: "Remove the template's `instance_market_options`, and set `capacity_type = \"SPOT\"`.",
    source: REFERENCE,
};
const SECURITY_GROUPS: PreflightRule = PreflightRule {
    code: "eks/template-security-groups",
    severity: Warning,
    arguments: BLOCK,
    reason: "The launch template has security groups both for the instance and for a network interface.",
    cure: "Keep either `vpc_security_group_ids` or those in `network_interfaces`.",
    source: GUIDE,
};
const USER_DATA: PreflightRule = PreflightRule {
    code: "eks/template-user-data",
    severity: Warning,
    arguments: &["launch_template", "ami_type"],
    reason: "EKS cannot merge the launch template's user data with its own, so the nodes would fail to start.",
    cure: "Write it as MIME multipart for Amazon Linux, and as TOML for Bottlerocket.",
    source: "https://github.com/aws-ia/terraform-aws-eks-blueprints/issues/843",
};
const CUSTOM_VERSION: PreflightRule = PreflightRule {
    code: "eks/custom-ami-version",
    severity: Error,
    arguments: &["version", "release_version"],
    reason: "The launch template names an image, which decides the nodes' version.",
    cure: "Remove `version` and `release_version`. To upgrade, name a newer image in the template.",
    source: "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/3459",
};
const CUSTOM_TYPE: PreflightRule = PreflightRule {
    code: "eks/custom-ami-type",
    severity: Error,
    arguments: &["ami_type"],
    reason: "The launch template names an image, and `ami_type` asks for one of EKS's.",
    cure: "Set `ami_type` to `CUSTOM`, or remove the template's `image_id`.",
    source: GUIDE,
};
const CUSTOM_SWITCH: PreflightRule = PreflightRule {
    code: "eks/custom-ami-switch",
    severity: Error,
    arguments: &["launch_template.version"],
    reason: "An upgrade cannot move a group between EKS's images and one that its launch template names.",
    cure: "Change `ami_type` too, to or from `CUSTOM`, so that the group is rebuilt.",
    source: GUIDE,
};

pub(super) fn check(change: &GroupChange, facts: &Facts) -> Vec<Finding> {
    let Plan { prior, config, .. } = change.plan;
    let is_removed =
        change.kind == ChangeKind::Update && has_template(prior) && config.get("launch_template").is_empty();
    let mut findings =
        vec![finding(&IMMUTABLE, when(is_removed && !change.is_ours), None), custom_version(change, facts)];
    let is_taken_on = change.creates_group() || change.changes_template_version(facts);
    if let Some(template) = facts.template.as_ref().filter(|_| is_taken_on) {
        let (values, doubt) = (&template.values, template.doubt.or(change.doubt(facts)));
        let broken = forbidden(values).into_iter().chain(against_group(change, values));
        findings.extend(broken.map(|(rule, particulars)| finding(&rule, particulars, doubt)));
        // A running group's state may hold `instance_types` that nobody sent, so the finding is in doubt.
        let unsent = (!change.creates_group()).then_some("That holds only if the group was created with its types.");
        let has_two = is_set(values, "instance_type") && is_set(&change.plan.planned, "instance_types");
        findings.push(finding(&INSTANCE_TYPE, when(has_two), doubt.or(unsent)));
    }
    findings.into_iter().flatten().collect()
}

type RuleOutcome = (PreflightRule, Option<String>);

/// The rules on settings that no group's template may have.
fn forbidden(template: &Value) -> [RuleOutcome; 5] {
    let on_interface = |name| template.get("network_interfaces").items().iter().any(|it| is_set(it, name));
    let has_profile =
        ["arn", "name"].iter().any(|key| !template.get("iam_instance_profile").block().get(key).is_empty());
    let stops_itself =
        is_set(template, "instance_initiated_shutdown_behavior") || is_set(template, "hibernation_options.configured");
    [
        (INSTANCE_PROFILE, when(has_profile && is_set(template, "iam_instance_profile"))),
        (SUBNET, when(on_interface("subnet_id"))),
        (LIFECYCLE, when(stops_itself)),
        (SPOT, when(is(template, "instance_market_options.market_type", "spot"))),
        (SECURITY_GROUPS, when(is_set(template, "vpc_security_group_ids") && on_interface("security_groups"))),
    ]
}

/// Whether the template has an `image_id`. `None` while that is not known.
fn names_image(template: &Value) -> Option<bool> {
    let image = template.get("image_id");
    (!image.is_unknown()).then(|| !image.is_empty())
}

fn against_group(change: &GroupChange, template: &Value) -> Vec<RuleOutcome> {
    let Plan { prior, config, planned, .. } = change.plan;
    let Some(is_custom) = names_image(template) else { return Vec::new() };
    let ami_type = planned.get("ami_type").text().filter(|it| *it != CUSTOM);
    if !change.creates_group() && prior.get("ami_type").text().is_some_and(|held| (held == CUSTOM) != is_custom) {
        return vec![(CUSTOM_SWITCH, when(true))];
    }
    if is_custom {
        return vec![(CUSTOM_TYPE, naming(ami_type))];
    }
    let Some(ami_type) = ami_type.or(config.get("ami_type").is_empty().then_some(DEFAULT_AMI_TYPE)) else {
        return Vec::new();
    };
    let mut types = Vec::from_iter(planned.get("instance_types").strings().chain(template.get("instance_type").text()));
    let leaves_type = [config.get("instance_types"), template.get("instance_type")].iter().all(|it| it.is_empty());
    if types.is_empty() && leaves_type && change.creates_group() && template.get("instance_requirements").is_empty() {
        types.push(DEFAULT_INSTANCE_TYPE);
    }
    let labels = planned.get("labels").entries().filter(|(_, value)| !value.is_null() && change.creates_group());
    vec![
        (with_facts(ARCHITECTURE), naming(types.into_iter().filter(|it| cannot_boot(it, ami_type)))),
        (with_facts(KUBELET_LABEL), naming(labels.map(|(key, _)| key).filter(|key| kubelet_refuses(key)))),
        (USER_DATA, when(decoded(template.get("user_data")).is_some_and(|text| is_unmergeable(&text, ami_type)))),
    ]
}

/// A group with a custom AMI reports a version and a release. Configuring those same values is fine, as they are not
/// sent.
fn custom_version(change: &GroupChange, facts: &Facts) -> Option<Finding> {
    let Plan { prior, config, .. } = change.plan;
    let was_custom = is(prior, "ami_type", CUSTOM);
    let template = facts.template.as_ref().filter(|_| change.creates_group() || change.changes_template_version(facts));
    let is_custom = match template {
        Some(template) => names_image(&template.values)? && (was_custom || change.creates_group()),
        None => was_custom && !change.creates_group(),
    };
    let is_sent = |argument: &&str| match change.kind {
        ChangeKind::Update => is_set(config, argument) && change.new_value(argument).is_some(),
        // A rotation sends neither argument when it copies a group with a custom AMI.
        _ => is_set(config, argument) && !(was_custom && is(&change.plan.planned, "ami_type", CUSTOM)),
    };
    let (image, release) = (template.and_then(|it| it.values.get("image_id").text()), config.get("release_version"));
    let is_outdated = is_custom && image.zip(release.text()).is_some_and(|(image, release)| image != release);
    if is_outdated && !is_sent(&"release_version") {
        let doubt = "The apply goes by the template. Unless `release_version` is ignored, the next plan then fails.";
        return Some(CUSTOM_VERSION.finding(Path::root("release_version"), "", Some(doubt)));
    }
    let argument = CUSTOM_VERSION.arguments.iter().copied().find(is_sent).filter(|_| is_custom)?;
    Some(CUSTOM_VERSION.finding(Path::root(argument), "", template.and_then(|it| it.doubt).or(change.doubt(facts))))
}

/// `None` for user data that is not text, as when it is compressed.
fn decoded(user_data: &Value) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(user_data.text()?).ok()?).ok().filter(|text| !text.trim().is_empty())
}

fn is_unmergeable(user_data: &str, ami_type: &str) -> bool {
    let is_multipart = user_data.to_ascii_lowercase().contains("multipart/");
    match ami_type.split('_').next() {
        Some("AL2" | "AL2023") => !is_multipart,
        Some("BOTTLEROCKET") => ["#!", "Content-Type:", "MIME-Version:"].iter().any(|it| user_data.starts_with(it)),
        _ => false,
    }
}
