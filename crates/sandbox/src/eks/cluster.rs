//! An EKS cluster. Settings that no node group depends on are kept as they were sent.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::errors::{Error, Result, require};
use super::group::Group;
use super::iam::Roles;
use super::operations::{Param, UpdateType, Updates};
use super::shapes::{Pairs, from_wire, now, to_wire};
use super::{AWS_ACCOUNT, checks, ids, images, subnets, tags};
use crate::cloud::Context;
use crate::fields::Fields;
use crate::message::Call;
use crate::operation::{OperationProgress, Outcome};

#[derive(Serialize, Deserialize)]
pub(super) struct Cluster {
    pub shown: ClusterDescription,
    pub groups: BTreeMap<String, Group>,
    pub updates: Updates,
    operation: Option<(Work, OperationProgress)>,
    fleets: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ClusterDescription {
    pub name: String,
    pub arn: String,
    pub version: String,
    status: Status,
    #[serde(default)]
    pub tags: Pairs,
    /// Settings that only [`crate::Sandbox::edit`] can see and change. The API does not show them.
    #[serde(default)]
    pub sandbox: TestSettings,
    #[serde(flatten)]
    other: Map<String, Value>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct TestSettings {
    /// Kubernetes answers 401 to every presigned token, as it does to a caller with no access entry.
    pub refuses_callers: bool,
    /// How long a presigned token lasts, in place of 15 minutes.
    pub token_seconds: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Status {
    Creating,
    Active,
    Updating,
    Deleting,
    Failed,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Work {
    Create,
    /// An update to this Kubernetes version.
    Update(String),
    Delete,
}

#[derive(Deserialize)]
struct CreateRequest {
    name: String,
    version: Option<String>,
    tags: Option<Pairs>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

impl Cluster {
    /// A call from [`crate::Sandbox::call`] needs only a name: it gets a default role and subnets.
    pub(super) fn create(call: &Call, region: &str, roles: &Roles) -> Result<Self> {
        let CreateRequest { name, version, tags, other } = from_wire(&call.body)?;
        let mut other = Value::Object(other);
        if call.trusted {
            let role = format!("arn:aws:iam::{AWS_ACCOUNT}:role/cluster");
            let subnets = ['a', 'b', 'c'].map(|zone| format!("subnet-0000000000000000{zone}"));
            other.fill(json!({"roleArn": role, "resourcesVpcConfig": {"subnetIds": subnets}}));
        }
        checks::name("cluster", &name, 100)?;
        tags.iter().try_for_each(tags::check)?;
        let version = version.unwrap_or_else(|| images::DEFAULT_VERSION.to_owned());
        check_offered(&version)?;
        let role = other.text("roleArn");
        require(role.starts_with("arn:"), "roleArn is required")?;
        require(roles.trusts(role, "eks.amazonaws.com"), format!("The trust policy of {role} does not name EKS."))?;
        let subnets = other.texts("resourcesVpcConfig.subnetIds");
        let zones: Option<BTreeSet<_>> = subnets.iter().map(|id| subnets::zone_letter(id)).collect();
        let zones = zones.ok_or_else(|| Error::parameter("A subnet does not exist."))?;
        require(zones.len() >= 2, "Subnets specified must be in at least two different AZs")?;

        let arn = ids::cluster_arn(region, &name);
        other.clear("bootstrapSelfManagedAddons");
        other.clear("accessConfig.bootstrapClusterCreatorAdminPermissions");
        other.fill(defaults(&arn, region));
        let (tags, other) = (tags.unwrap_or_default(), other.as_object().cloned().unwrap_or_default());
        let shown = ClusterDescription {
            name,
            arn,
            version,
            status: Status::Creating,
            tags,
            sandbox: Default::default(),
            other,
        };
        Ok(Self { shown, groups: BTreeMap::new(), updates: Updates::default(), operation: None, fleets: 0 })
    }

    pub(super) fn start_creating(&mut self, context: &Context) {
        self.begin(Work::Create, context);
    }

    pub(super) fn view(&self, context: &Context) -> Value {
        let mut view = to_wire(&self.shown);
        view.clear("sandbox");
        if self.shown.status != Status::Creating {
            let access = context.access(&self.shown.arn);
            let authority = json!({"data": BASE64_STANDARD.encode(&access.ca)});
            view.fill(json!({"endpoint": access.url(), "certificateAuthority": authority}));
        }
        view
    }

    pub(super) fn group_mut(&mut self, name: &str) -> Result<&mut Group> {
        self.groups.get_mut(name).ok_or_else(|| Error::not_found(format!("No node group found for name: {name}.")))
    }

    pub(super) fn next_fleet(&mut self) -> usize {
        self.fleets += 1;
        self.fleets
    }

    pub(super) fn has_operation(&self) -> bool {
        self.operation.is_some()
    }

    pub(super) fn check_active(&self) -> Result<()> {
        let name = &self.shown.name;
        match self.shown.status {
            Status::Active => Ok(()),
            Status::Updating => Err(Error::in_use(format!("Cluster {name} currently has an update in progress."))),
            _ => Err(Error::request(format!("Cluster '{name}' is not in ACTIVE status"))),
        }
    }

    pub(super) fn upgrade(&mut self, body: &Value, context: &Context) -> Result<Value> {
        self.check_active()?;
        let (version, own) = (body.text("version"), &self.shown.version);
        let minor = check_offered(version)?;
        require(
            minor == images::minor(own)? + 1,
            format!("Unsupported Kubernetes minor version update from {own} to {version}"),
        )?;
        for (name, group) in &self.groups {
            let keeps_up = images::minor(&group.shown.version)? + images::MAX_SKEW >= minor;
            require(keeps_up, format!("Nodegroup {name} must be updated before the cluster is."))?;
        }
        let update = self.updates.begin(UpdateType::VersionUpdate, vec![Param::new("Version", version)]);
        self.begin(Work::Update(version.to_owned()), context);
        Ok(json!({"update": update}))
    }

    pub(super) fn delete(&mut self, context: &Context) -> Result<()> {
        if !self.groups.is_empty() {
            return Err(Error::in_use("Cluster has nodegroups attached"));
        }
        if self.shown.other.get("deletionProtection") == Some(&Value::Bool(true)) {
            return Err(Error::request("The cluster has deletion protection."));
        }
        match self.operation {
            Some((Work::Delete, _)) => {}
            Some(_) => return Err(Error::in_use("Cannot delete because the cluster has an update in progress")),
            None => self.begin(Work::Delete, context),
        }
        Ok(())
    }

    /// Starts a no-op update, as another client would. Does nothing if an operation is running.
    pub(super) fn occupy(&mut self, context: &Context) {
        if self.operation.is_none() {
            self.updates.begin(UpdateType::ConfigUpdate, Vec::new());
            self.begin(Work::Update(self.shown.version.clone()), context);
        }
    }

    fn begin(&mut self, work: Work, context: &Context) {
        self.shown.status = match work {
            Work::Create => Status::Creating,
            Work::Update(_) => Status::Updating,
            Work::Delete => Status::Deleting,
        };
        // No group has an empty name, so this waits for the control plane and for no group's Nodes.
        self.operation = Some((work, context.begin(&self.shown.arn, Some(""))));
    }

    /// Ends the operation if it is due, and returns whether the cluster still exists. None if nothing ended.
    fn finish_if_due(&mut self, context: &Context) -> Option<bool> {
        let outcome = context.outcome(&self.operation.as_ref()?.1)?;
        self.updates.end(&outcome, &self.shown.name);
        self.shown.status = match (self.operation.take()?.0, outcome) {
            (Work::Delete, Outcome::Succeeded) => return Some(false),
            (Work::Update(version), Outcome::Succeeded) => {
                self.shown.version = version;
                Status::Active
            }
            (Work::Create, Outcome::Succeeded) | (Work::Update(_), _) => Status::Active,
            _ => Status::Failed,
        };
        Some(true)
    }
}

/// Ends the operations that are due, and says whether there was one.
pub(super) fn finish_due_operations(clusters: &mut BTreeMap<String, Cluster>, context: &Context) -> bool {
    let mut ended = false;
    let mut stays = |settled: Option<bool>| {
        ended |= settled.is_some();
        settled.unwrap_or(true)
    };
    clusters.retain(|_, cluster| {
        cluster.groups.retain(|_, group| stays(group.finish_if_due(context)));
        stays(cluster.finish_if_due(context))
    });
    ended
}

fn check_offered(version: &str) -> Result<u32> {
    let minor = images::minor(version)?;
    require(images::MINORS.contains(&minor), format!("unsupported Kubernetes version {version}")).map(|()| minor)
}

fn defaults(arn: &str, region: &str) -> Value {
    let log_types = ["api", "audit", "authenticator", "controllerManager", "scheduler"];
    json!({
        "createdAt": now(), "platformVersion": "eks.1", "deletionProtection": false,
        "resourcesVpcConfig": {
            "securityGroupIds": [], "clusterSecurityGroupId": format!("sg-{}", ids::stable_hex(arn)),
            "vpcId": subnets::VPC, "endpointPublicAccess": true, "endpointPrivateAccess": false,
            "publicAccessCidrs": ["0.0.0.0/0"],
        },
        "kubernetesNetworkConfig": {
            "serviceIpv4Cidr": "172.20.0.0/16", "ipFamily": "ipv4", "elasticLoadBalancing": {"enabled": false},
        },
        "logging": {"clusterLogging": [{"types": log_types, "enabled": false}]},
        "identity": {
            "oidc": {"issuer": format!("https://oidc.eks.{region}.amazonaws.com/id/{}", ids::hex(32).to_uppercase())},
        },
        "accessConfig": {"authenticationMode": "CONFIG_MAP"},
        "upgradePolicy": {"supportType": "EXTENDED"},
        "controlPlaneScalingConfig": {"tier": "standard"},
    })
}
