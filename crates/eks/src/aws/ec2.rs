//! Reads launch template versions and the zones of subnets from EC2.

use std::collections::BTreeSet;

use http::Method;
use poolwright_cloud::{Client, Error, Request};
use poolwright_model::Job;

use super::xml;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TemplateRef {
    Id(String),
    Name(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TemplateVersion {
    pub id: String,
    pub name: String,
    pub number: u64,
    pub image_id: Option<String>,
    pub instance_type: Option<String>,
}

const NO_SUCH_TEMPLATE: [&str; 3] = [
    "InvalidLaunchTemplateId.NotFound",
    "InvalidLaunchTemplateId.VersionNotFound",
    "InvalidLaunchTemplateName.NotFoundException",
];

fn call(action: &str, parameters: &[(&str, &str)]) -> Request {
    Request::new(Method::POST, "/").form(&[&[("Action", action), ("Version", "2016-11-15")], parameters].concat())
}

pub(super) async fn launch_template(
    client: &Client,
    template: &TemplateRef,
    version: &str,
    job: &Job,
) -> Result<Option<TemplateVersion>, Error> {
    let which = match template {
        TemplateRef::Id(id) => ("LaunchTemplateId", id.as_str()),
        TemplateRef::Name(name) => ("LaunchTemplateName", name.as_str()),
    };
    let request = call("DescribeLaunchTemplateVersions", &[which, ("LaunchTemplateVersion.1", version)]);
    match client.read_optional_with(&request, job, template_version).await {
        Err(Error::Refused(refusal)) if NO_SUCH_TEMPLATE.contains(&refusal.code.as_str()) => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn template_version(body: &[u8]) -> Result<TemplateVersion, &'static str> {
    let fields = [
        "launchTemplateId",
        "launchTemplateName",
        "versionNumber",
        "launchTemplateData/imageId",
        "launchTemplateData/instanceType",
    ];
    let versions = xml::records(body, &["launchTemplateVersionSet", "item"], fields)?;
    let Ok([[Some(id), Some(name), Some(number), image_id, instance_type]]) = <[_; 1]>::try_from(versions) else {
        return Err("it does not describe exactly one version of the launch template");
    };
    let number = number.parse().map_err(|_| "the launch template's version is no number")?;
    Ok(TemplateVersion { id, name, number, image_id, instance_type })
}

/// `subnets` must not be empty, which would ask for every subnet of the account.
pub(super) async fn subnet_zones(
    client: &Client,
    subnets: &BTreeSet<&str>,
    job: &Job,
) -> Result<BTreeSet<String>, Error> {
    let names: Vec<_> = (1..=subnets.len()).map(|position| format!("SubnetId.{position}")).collect();
    let parameters: Vec<_> = names.iter().map(String::as_str).zip(subnets.iter().copied()).collect();
    let zones = |body: &[u8]| {
        let found = xml::records(body, &["subnetSet", "item"], ["subnetId", "availabilityZone"])?;
        let zone = |subnet: &&str| found.iter().find(|[id, _]| id.as_deref() == Some(*subnet))?[1].clone();
        subnets.iter().map(zone).collect::<Option<_>>().ok_or("it does not give every subnet's zone")
    };
    client.read_optional_with(&call("DescribeSubnets", &parameters), job, zones).await
}
