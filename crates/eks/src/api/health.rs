//! What EKS says is wrong with a group or an update, in words for the user.

use poolwright_cluster::one_line;
use poolwright_model::Json;
use serde::Deserialize;

/// A health issue of a group, or an error of an update.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Issue {
    #[serde(default, alias = "errorCode")]
    code: String,
    #[serde(default, alias = "errorMessage")]
    message: String,
    resource_ids: Option<Vec<String>>,
}

pub(crate) fn status(object: &Json) -> &str {
    object["status"].as_str().unwrap_or_default()
}

/// A group's status and health issues, in sentences.
pub(crate) fn health_report(group: &Json) -> String {
    format!("Its status is {}.{}", one_line(status(group)), listed(&group["health"]["issues"]))
}

/// One line for each issue, each after a line break.
pub(super) fn listed(issues: &Json) -> String {
    let issues = issues.as_array().into_iter().flatten().filter_map(|issue| Issue::deserialize(issue).ok());
    let line = |Issue { code, message, resource_ids }| {
        let ids = resource_ids.filter(|ids| !ids.is_empty()).map(|ids| format!(" ({})", ids.join(", ")));
        format!("\n- {}", one_line(&format!("{code}: {message}{}", ids.unwrap_or_default())))
    };
    issues.map(line).collect()
}
