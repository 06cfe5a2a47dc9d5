//! CreateNodegroup.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::cluster::Cluster;
use super::errors::{Error, Result, require};
use super::group::{Fleet, Group, Work};
use super::iam::Roles;
use super::ids::Arn;
use super::shapes::{
    CapacityType, Health, Nodegroup, Pairs, RemoteAccess, RepairConfig, Scaling, Status, Taint, TemplateChoice,
    UpdateConfig, WarmPoolConfig, from_wire, now,
};
use super::templates::{Resolved, Templates};
use super::{checks, images, machines, subnets, tags};
use crate::cloud::Context;
use crate::uuids;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Request {
    nodegroup_name: String,
    subnets: Vec<String>,
    node_role: String,
    scaling_config: Option<Scaling>,
    disk_size: Option<i32>,
    instance_types: Option<Vec<String>>,
    ami_type: Option<String>,
    remote_access: Option<RemoteAccess>,
    labels: Option<Pairs>,
    taints: Option<Vec<Taint>>,
    tags: Option<Pairs>,
    launch_template: Option<TemplateChoice>,
    update_config: Option<UpdateConfig>,
    node_repair_config: Option<RepairConfig>,
    capacity_type: Option<CapacityType>,
    version: Option<String>,
    release_version: Option<String>,
    warm_pool_config: Option<WarmPoolConfig>,
}

struct Image {
    ami_type: String,
    version: String,
    release: String,
}

pub(super) fn create(
    cluster: &mut Cluster,
    body: &Value,
    (templates, roles): (&Templates, &Roles),
    context: &Context,
) -> Result<Value> {
    let mut request: Request = from_wire(body)?;
    request.instance_types.take_if(|types| types.is_empty());
    request.check(roles)?;
    let (name, cluster_name) = (request.nodegroup_name.clone(), &cluster.shown.name);
    if cluster.groups.contains_key(&name) {
        return Err(Error::in_use(format!(
            "NodeGroup already exists with name {name} and cluster name {cluster_name}"
        )));
    }
    cluster.check_active()?;
    let template = request.launch_template.as_ref().map(|choice| templates.resolve(choice)).transpose()?;
    template.iter().try_for_each(|template| checks::template(template, request.instance_types.is_some()))?;
    let image = request.image(&cluster.shown.version, template.as_ref())?;

    let of_template = template.as_ref().and_then(Resolved::instance_type);
    if of_template.is_none() {
        request.instance_types.get_or_insert_with(|| vec![machines::DEFAULT_TYPE.to_owned()]);
    }
    let instance_types = request.instance_types.clone().unwrap_or_else(|| Vec::from_iter(of_template.map(Into::into)));
    checks::architecture(&image.ami_type, &instance_types)?;

    let failure = checks::launch_failure(&image.ami_type, &instance_types, template.as_ref());
    let shown = request.into_group(cluster, image, template);
    let no_node_joins = shown.scaling_config.desired_size > 0
        && shown.labels.iter().flatten().any(|(key, _)| checks::kubelet_refuses(key));
    let not_joined = || "NodeCreationFailure: Instances failed to join the kubernetes cluster".to_owned();
    let context = context.failing(failure.or_else(|| no_node_joins.then(not_joined)));
    let fleet = Fleet { number: cluster.next_fleet(), instances: Default::default(), instance_types };
    let fleet = context.will_succeed().then_some(fleet);
    let mut group = Group { shown, fleet, operation: None, updates: Default::default() };
    group.begin(Work::Create, &cluster.shown.arn, &context);
    let view = group.view();
    cluster.groups.insert(name, group);
    Ok(json!({"nodegroup": view}))
}

impl Request {
    fn check(&self, roles: &Roles) -> Result<()> {
        checks::name("nodegroup", &self.nodegroup_name, 63)?;
        require(!self.subnets.is_empty(), "subnets must name at least one subnet")?;
        for subnet in &self.subnets {
            require(subnets::zone_letter(subnet).is_some(), format!("The subnet ID '{subnet}' does not exist"))?;
        }
        let role = &self.node_role;
        require(
            Arn::parse(role).and_then(|arn| arn.role_name()).is_some(),
            format!("nodeRole {role} is no role's ARN"),
        )?;
        require(
            roles.trusts(role, "ec2.amazonaws.com"),
            format!(
                "Following required service principals [ec2.amazonaws.com] were not found in the trust relationships \
                 of nodeRole {role}"
            ),
        )?;
        self.scaling_config.iter().try_for_each(checks::scaling)?;
        self.labels.iter().try_for_each(checks::labels)?;
        self.taints.iter().try_for_each(|taints| checks::taints(taints))?;
        self.tags.iter().try_for_each(tags::check)?;
        self.update_config.iter().try_for_each(checks::update_config)?;
        self.node_repair_config.iter().try_for_each(checks::repair_config)?;
        require(self.instance_types.iter().flatten().count() <= 20, "instanceTypes has at most 20 items")?;
        require(self.disk_size.is_none_or(|size| size >= 1), "diskSize must be at least 1")?;
        if self.launch_template.is_some() {
            require(self.disk_size.is_none(), "Disk size must be specified within the launch template.")?;
            require(
                self.remote_access.is_none(),
                "Remote access configuration cannot be specified with a launch template.",
            )
        } else {
            require(self.capacity_type != Some(CapacityType::CapacityBlock), "CAPACITY_BLOCK needs a launch template.")
        }
    }

    fn image(&self, cluster_version: &str, template: Option<&Resolved>) -> Result<Image> {
        if let Some(image) = template.and_then(Resolved::image) {
            for (field, is_set) in [
                ("kubernetesVersion", self.version.is_some()),
                ("releaseVersion", self.release_version.is_some()),
                ("amiType", self.ami_type.as_ref().is_some_and(|ami_type| ami_type != images::CUSTOM)),
            ] {
                require(!is_set, format!("You cannot specify the field {field} when using custom AMIs."))?;
            }
            return Ok(Image {
                ami_type: images::CUSTOM.into(),
                version: cluster_version.into(),
                release: image.into(),
            });
        }
        let version = self.version.as_deref().unwrap_or(cluster_version);
        let (minor, cluster_minor) = (images::minor(version)?, images::minor(cluster_version)?);
        require(
            minor <= cluster_minor && minor + images::MAX_SKEW >= cluster_minor,
            format!("Requested Nodegroup Kubernetes version {version} does not fit the cluster's, {cluster_version}"),
        )?;
        let ami_type = self.ami_type.as_deref().unwrap_or(images::default_type(minor));
        require(ami_type != images::CUSTOM, "The amiType CUSTOM needs a launch template that names an AMI.")?;
        let release = images::release(ami_type, minor, self.release_version.as_deref())?;
        Ok(Image { ami_type: ami_type.into(), version: version.into(), release })
    }

    fn into_group(self, cluster: &Cluster, image: Image, template: Option<Resolved>) -> Nodegroup {
        let prefix = cluster.shown.arn.replace(":cluster/", ":nodegroup/");
        let default_disk = if images::is_windows(&image.ami_type) { 50 } else { 20 };
        Nodegroup {
            nodegroup_arn: format!("{prefix}/{}/{}", self.nodegroup_name, uuids::random()),
            nodegroup_name: self.nodegroup_name,
            cluster_name: cluster.shown.name.clone(),
            version: image.version,
            release_version: image.release,
            ami_type: image.ami_type,
            created_at: now(),
            modified_at: now(),
            status: Status::Creating,
            capacity_type: self.capacity_type.unwrap_or_default(),
            scaling_config: self.scaling_config.unwrap_or(Scaling { min_size: 1, max_size: 2, desired_size: 2 }),
            instance_types: self.instance_types,
            subnets: self.subnets,
            remote_access: self.remote_access,
            node_role: self.node_role,
            labels: self.labels,
            taints: self.taints.unwrap_or_default(),
            resources: None,
            disk_size: template.is_none().then(|| self.disk_size.unwrap_or(default_disk)),
            health: Health::default(),
            update_config: self.update_config.or(Some(UpdateConfig { max_unavailable: Some(1), ..Default::default() })),
            node_repair_config: self.node_repair_config,
            launch_template: template.map(|template| template.choice),
            tags: self.tags.unwrap_or_default(),
            warm_pool_config: self.warm_pool_config,
            other: Map::new(),
        }
    }
}
