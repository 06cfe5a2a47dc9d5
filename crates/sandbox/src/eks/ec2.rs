//! The EC2 actions that the sandbox serves.

use serde_json::{Value, json};

use super::errors::{Error, Result};
use super::subnets;
use super::templates::Templates;
use crate::fields::Fields;
use crate::message::Call;

pub(super) fn serve(action: &str, call: &Call, region: &str, templates: &mut Templates) -> Result<Value> {
    let body = &call.body;
    match action {
        "CreateLaunchTemplate" => templates.create(body, call.trusted),
        "CreateLaunchTemplateVersion" => templates.add_version(body),
        "ModifyLaunchTemplate" => templates.set_default(body),
        "DeleteLaunchTemplate" => templates.delete(body),
        "DescribeLaunchTemplates" => templates.describe(body, &filter(body, "launch-template-name")?),
        "DescribeLaunchTemplateVersions" if !body.has("Filter") => templates.describe_versions(body),
        "CreateTags" => templates.tag(body, true),
        "DeleteTags" => templates.tag(body, false),
        "DescribeSubnets" => {
            let mut found: Vec<_> =
                body.texts("SubnetId").iter().map(|id| subnets::view(id, region)).collect::<Result<_>>()?;
            found.extend(filter(body, "subnet-id")?.iter().filter_map(|id| subnets::view(id, region).ok()));
            Ok(json!({"subnetSet": found}))
        }
        _ => Err(Error::unknown_action(action)),
    }
}

/// The values of the filter `name`. Any other filter is refused.
fn filter(body: &Value, name: &str) -> Result<Vec<String>> {
    match body.items("Filter") {
        [] => Ok(Vec::new()),
        [filter] if filter.text("Name") == name => Ok(filter.texts("Value")),
        _ => Err(Error::new(400, "InvalidParameterValue", format!("The sandbox knows only the filter {name}."))),
    }
}
