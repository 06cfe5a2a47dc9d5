//! Validation shared by creating, configuring and upgrading a node group.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::errors::{Error, Result, require};
use super::images;
use super::machines::Machine;
use super::shapes::{Pairs, RepairConfig, Scaling, Taint, UpdateConfig};
use super::templates::Resolved;
use crate::fields::Fields;

/// The cap on a group's size. It is far above EKS's adjustable quota, and low enough for Node names to stay unique.
pub(super) const MAX_NODES: i32 = 5000;

pub(super) fn name(what: &str, name: &str, max_length: usize) -> Result<()> {
    let is_valid = name.len() <= max_length
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
    let rule = "letters, digits, hyphens and underscores, and begin with a letter or a digit";
    require(is_valid, format!("The {what} name must have at most {max_length} {rule}."))
}

pub(super) fn scaling(&Scaling { min_size, max_size, desired_size }: &Scaling) -> Result<()> {
    require(min_size >= 0 && desired_size >= 0, "minSize and desiredSize must be at least 0")?;
    require(max_size >= 1, "maxSize must be at least 1")?;
    require(
        min_size <= desired_size,
        format!("Minimum capacity {min_size} can't be greater than desired size {desired_size}"),
    )?;
    require(
        desired_size <= max_size,
        format!("desired capacity {desired_size} can't be greater than max size {max_size}"),
    )?;
    if desired_size > MAX_NODES {
        return Err(Error::new(
            400,
            "ResourceLimitExceededException",
            format!("A group has at most {MAX_NODES} nodes."),
        ));
    }
    Ok(())
}

pub(super) fn labels(labels: &Pairs) -> Result<()> {
    for (key, value) in labels {
        require(is_key(key), format!("Label key {key} is not a Kubernetes label key of at most 63 characters"))?;
        let rule = "1 to 63 letters, digits, '-', '_' or '.', and begin and end with a letter or a digit";
        require(is_word(value), format!("The value of the label {key} must have {rule}"))?;
        let reserved = ["kubernetes.io/", "k8s.io/", "eks.amazonaws.com/"];
        require(
            !reserved.iter().any(|prefix| key.starts_with(prefix)),
            format!("Label cannot start with reserved prefixes [{}]", reserved.join(", ")),
        )?;
    }
    Ok(())
}

/// Whether a kubelet may not set this label on its own Node. EKS accepts such a label, and the kubelet fails to start.
pub(super) fn kubelet_refuses(key: &str) -> bool {
    let Some((domain, name)) = key.split_once('/') else { return false };
    let is_under = |parent: &str| domain == parent || domain.ends_with(&format!(".{parent}"));
    let is_well_known = matches!(
        (domain, name),
        ("topology.kubernetes.io" | "failure-domain.beta.kubernetes.io", "zone" | "region")
            | ("beta.kubernetes.io", "arch" | "os" | "instance-type")
    );
    (is_under("kubernetes.io") || is_under("k8s.io"))
        && !(is_under("node.kubernetes.io") || is_under("kubelet.kubernetes.io") || is_well_known)
}

pub(super) fn taints(taints: &[Taint]) -> Result<()> {
    require(taints.len() <= 50, "A node group has at most 50 taints")?;
    for (position, taint @ Taint { key, value, .. }) in taints.iter().enumerate() {
        require(is_key(key), format!("Taint key {key} is not a Kubernetes taint key of at most 63 characters"))?;
        let value = value.as_deref().unwrap_or_default();
        require(value.is_empty() || is_word(value), format!("The value of the taint {key} is not valid"))?;
        let is_repeated = taints[..position].iter().any(|earlier| earlier.is_same(taint));
        require(!is_repeated, format!("The taint {key} is given twice with the same effect"))?;
    }
    Ok(())
}

fn is_word(text: &str) -> bool {
    text.len() <= 63
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.ends_with(|last: char| last.is_ascii_alphanumeric())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}

fn is_key(key: &str) -> bool {
    let is_dns_label = |label: &str| is_word(label) && !label.contains(|it: char| it == '_' || it.is_uppercase());
    let is_prefixed = |(domain, name): (&str, &str)| domain.split('.').all(is_dns_label) && is_word(name);
    key.len() <= 63 && key.split_once('/').map_or_else(|| is_word(key), is_prefixed)
}

pub(super) fn update_config(config: &UpdateConfig) -> Result<()> {
    match (config.max_unavailable, config.max_unavailable_percentage) {
        (Some(amount), None) | (None, Some(amount)) => {
            require((1..=100).contains(&amount), "maxUnavailable and maxUnavailablePercentage are from 1 to 100")
        }
        _ => Err(Error::parameter("updateConfig takes either maxUnavailable or maxUnavailablePercentage")),
    }
}

pub(super) fn repair_config(config: &RepairConfig) -> Result<()> {
    for (count, percentage) in [
        (config.max_unhealthy_node_threshold_count, config.max_unhealthy_node_threshold_percentage),
        (config.max_parallel_nodes_repaired_count, config.max_parallel_nodes_repaired_percentage),
    ] {
        require(count.is_none() || percentage.is_none(), "nodeRepairConfig takes a count or its percentage, not both")?;
        let in_range = count.is_none_or(|count| count >= 1) && percentage.is_none_or(|it| (1..=100).contains(&it));
        require(in_range, "In nodeRepairConfig a count is at least 1, and a percentage from 1 to 100")?;
    }
    Ok(())
}

/// Checks instance types against the AMI's architecture. An unknown type passes here, and fails the operation later.
pub(super) fn architecture(ami_type: &str, instance_types: &[String]) -> Result<()> {
    let is_foreign = |name: &&String| Machine::of(name).is_some_and(|it| it.arm != ami_type.contains("_ARM_"));
    match instance_types.iter().filter(|_| ami_type != images::CUSTOM).find(is_foreign) {
        Some(name) => {
            Err(Error::parameter(format!("[{name}] is not a valid instance type for requested amiType {ami_type}")))
        }
        None => Ok(()),
    }
}

/// Checks a group's launch template. `has_instance_types` is whether the group also lists instance types.
pub(super) fn template(template: &Resolved, has_instance_types: bool) -> Result<()> {
    if has_instance_types && template.instance_type().is_some() {
        return Err(Error::request("Cannot specify instance types in launch template and API request"));
    }
    let (data, interfaces) = (&template.data, template.data.items("NetworkInterface"));
    let is_set = |object: &Value, path: &str| !crate::fields::is_zero(object.at(path));
    let on_interface = |path| interfaces.iter().any(|interface| is_set(interface, path));
    let hibernates = data.flag("HibernationOptions.Configured") || data.text("HibernationOptions.Configured") == "true";
    for (is_present, what) in [
        (is_set(data, "IamInstanceProfile.Arn") || is_set(data, "IamInstanceProfile.Name"), "an instance profile"),
        (on_interface("SubnetId"), "a subnet"),
        (is_set(data, "InstanceInitiatedShutdownBehavior") || hibernates, "a shutdown or hibernation behavior"),
        (data.text("InstanceMarketOptions.MarketType") == "spot", "Spot market options"),
        (is_set(data, "SecurityGroupId") && on_interface("SecurityGroupId"), "security groups in two places"),
    ] {
        require(!is_present, format!("The launch template of a node group cannot specify {what}"))?;
    }
    Ok(())
}

/// The operation's error if machines of these types cannot be launched from this template.
pub(super) fn launch_failure(ami_type: &str, instance_types: &[String], template: Option<&Resolved>) -> Option<String> {
    const CODE: &str = "Ec2LaunchTemplateInvalidConfiguration";
    if let Some(unknown) = instance_types.iter().find(|name| Machine::of(name).is_none()) {
        return Some(format!("{CODE}: The instance type {unknown} does not exist."));
    }
    let encoded = template?.data["UserData"].as_str().filter(|text| !text.is_empty())?;
    let user_data = String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()).to_lowercase();
    (images::is_amazon_linux(ami_type) && !user_data.contains("multipart/mixed"))
        .then(|| format!("{CODE}: User data was not in the MIME multipart format."))
}
