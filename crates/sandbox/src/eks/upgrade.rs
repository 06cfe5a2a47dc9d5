//! UpdateNodegroupVersion, which replaces every node.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::errors::{Error, Result, require};
use super::group::{Fleet, Work};
use super::operations::{Param, UpdateType};
use super::shapes::{CapacityType, Nodegroup, TemplateChoice, from_wire};
use super::templates::{Resolved, Templates};
use super::{checks, images, machines};
use crate::cloud::Context;

/// The health issues that do not stand in the way of an upgrade.
const TOLERATED_ISSUES: [&str; 4] =
    ["AsgInstanceLaunchFailures", "InstanceLimitExceeded", "InsufficientFreeAddresses", "ClusterUnreachable"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Request {
    version: Option<String>,
    release_version: Option<String>,
    launch_template: Option<TemplateChoice>,
    #[serde(default)]
    force: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Upgrade {
    version: String,
    release: String,
    template: Option<TemplateChoice>,
    /// The replacement machines. None if the upgrade changes nothing.
    fleet: Option<Fleet>,
    pub force: bool,
}

pub(super) fn upgrade(
    cluster: &mut Cluster,
    name: &str,
    body: &Value,
    templates: &Templates,
    context: &Context,
) -> Result<Value> {
    let request: Request = from_wire(body)?;
    let (number, arn, cluster_version) =
        (cluster.next_fleet(), cluster.shown.arn.clone(), cluster.shown.version.clone());
    let group = cluster.group_mut(name)?;
    group.check_updatable()?;
    let shown = &group.shown;
    check_ready(shown)?;
    let template = request.launch_template.as_ref().map(|choice| templates.resolve(choice)).transpose()?;
    template.iter().try_for_each(|template| check_template(shown, template))?;
    let (version, release) = request.image(shown, &cluster_version, template.as_ref())?;

    let instance_types = match (&shown.instance_types, &template) {
        (Some(own), _) => own.clone(),
        (None, Some(template)) => vec![template.instance_type().unwrap_or(machines::DEFAULT_TYPE).to_owned()],
        (None, None) => group.fleet.iter().flat_map(|fleet| fleet.instance_types.clone()).collect(),
    };
    checks::architecture(&shown.ami_type, &instance_types)?;
    let context = context.failing(checks::launch_failure(&shown.ami_type, &instance_types, template.as_ref()));

    let mut params = vec![Param::new("Version", &version), Param::new("ReleaseVersion", &release)];
    if let Some(Resolved { choice, .. }) = &template {
        params.extend(choice.name.iter().map(|name| Param::new("LaunchTemplateName", name)));
        params.extend(choice.version.iter().map(|number| Param::new("LaunchTemplateVersion", number)));
    }
    let template = template.map(|template| template.choice).or_else(|| shown.launch_template.clone());
    let differs = (&version, &release, &template) != (&shown.version, &shown.release_version, &shown.launch_template);
    let fleet = differs.then(|| Fleet { number, instances: Default::default(), instance_types });
    let update = group.updates.begin(UpdateType::VersionUpdate, params);
    let upgrade = Upgrade { version, release, template, fleet, force: request.force };
    group.begin(Work::Upgrade(Box::new(upgrade)), &arn, &context);
    Ok(json!({"update": update}))
}

fn check_ready(group: &Nodegroup) -> Result<()> {
    if group.health.issues.iter().any(|issue| !TOLERATED_ISSUES.contains(&&*issue.code)) {
        return Err(Error::request(format!(
            "Nodegroup health has issues other than [ {} ]",
            TOLERATED_ISSUES.join(", ")
        )));
    }
    require(
        group.capacity_type != CapacityType::CapacityBlock || group.scaling_config.desired_size == 0,
        "A CAPACITY_BLOCK node group can be upgraded only at a desired size of 0.",
    )
}

fn check_template(group: &Nodegroup, template: &Resolved) -> Result<()> {
    require(
        group.launch_template.as_ref().is_some_and(|own| own.id == template.choice.id),
        "A node group can only move to another version of the launch template that it was created with.",
    )?;
    require(
        template.image().is_some() == (group.ami_type == images::CUSTOM),
        "A node group cannot change between a custom AMI and one of EKS's.",
    )?;
    checks::template(template, group.instance_types.is_some())
}

impl Request {
    /// The version and the release that the group is to have.
    fn image(&self, group: &Nodegroup, cluster_version: &str, template: Option<&Resolved>) -> Result<(String, String)> {
        if group.ami_type == images::CUSTOM {
            let message = "Launch template details can't be null for Custom ami type node group";
            let image = template.and_then(Resolved::image).ok_or_else(|| Error::parameter(message))?;
            for (field, value) in [("kubernetesVersion", &self.version), ("releaseVersion", &self.release_version)] {
                require(value.is_none(), format!("You cannot specify the field {field} when using custom AMIs."))?;
            }
            return Ok((group.version.clone(), image.to_owned()));
        }
        let version = self.version.as_deref().unwrap_or(cluster_version);
        let minor = images::minor(version)?;
        require(
            minor <= images::minor(cluster_version)?,
            format!("Requested Nodegroup Kubernetes version {version} is newer than the cluster's, {cluster_version}"),
        )?;
        require(
            minor >= images::minor(&group.version)?,
            format!("Requested Nodegroup Kubernetes version {version} is older than the group's, {}", group.version),
        )?;
        Ok((version.to_owned(), images::release(&group.ami_type, minor, self.release_version.as_deref())?))
    }
}

impl Upgrade {
    pub(super) fn apply(&self, group: &mut Nodegroup, fleet: &mut Option<Fleet>) {
        group.version.clone_from(&self.version);
        group.release_version.clone_from(&self.release);
        group.launch_template.clone_from(&self.template);
        *fleet = self.fleet.clone().or(fleet.take());
    }
}
