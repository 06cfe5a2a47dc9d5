//! Maintenance windows, each of which is an object of its own under the cluster.

use poolwright_cloud::Error;
use poolwright_model::{Arg, Job, Json, UpdateRequest, Value, document};
use serde_json::json;

use crate::arm::{Address, Arm};
use crate::id::ClusterId;
use crate::tables::maintenance::{WINDOWS, is_today_or_past};
use crate::values::only_arguments;

const START_DATE: &str = "maintenanceWindow.startDate";

fn all(id: &ClusterId) -> Address {
    Address::aks(id.path()).child("maintenanceConfigurations")
}

/// The window's name in the API, which is the second segment of the row's path.
fn name(window: &Arg) -> &'static str {
    window.path.split('.').nth(1).unwrap_or_default()
}

pub(super) fn is_configured(values: &Value) -> bool {
    WINDOWS.iter().any(|window| !values.get(window.name).is_empty())
}

/// Fetches the windows, in the form that the rows under `@maintenance` read.
pub(super) async fn graft(arm: &Arm, id: &ClusterId, job: &Job) -> Result<Json, Error> {
    let listed = arm.list(all(id).get(), job).await?;
    let find =
        |name| listed.iter().find(|object| object["name"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name)));
    Ok(WINDOWS.iter().filter_map(|window| Some((name(window), find(name(window))?["properties"].clone()))).collect())
}

pub(super) async fn update(arm: &Arm, id: &ClusterId, edit: UpdateRequest<'_>, job: &Job) -> Result<(), Error> {
    for window in
        WINDOWS.iter().filter(|window| edit.prior.get(window.name).items() != edit.planned.get(window.name).items())
    {
        let (address, name) = (all(id).child(name(window)), name(window));
        if edit.planned.get(window.name).is_empty() {
            arm.delete(&address, address.delete(), job).await?;
            continue;
        }
        let live = arm.find(&address, job).await?.unwrap_or_default()["properties"].clone();
        // A window that has gone since the refresh is written in full.
        let prior = if live.is_null() { &Value::Null } else { edit.prior };
        let [prior, planned] =
            [prior, edit.planned].map(|values| only_arguments(values, |argument| argument == window.name));
        let patch = edit.spec.patch(&prior, &planned, json!({"@maintenance": {name: live}}));
        if patch.needs_request() {
            let mut properties = patch.body["@maintenance"][name].clone();
            // AKS may refuse a start date in the past, even the one that it holds.
            let start = document::get(&properties, START_DATE);
            if start == document::get(&live, START_DATE) && start.as_str().is_some_and(is_today_or_past) {
                document::take(&mut properties, START_DATE);
            }
            arm.send(&address, address.request(http::Method::PUT, json!({"properties": properties})), job).await?;
        }
    }
    Ok(())
}
