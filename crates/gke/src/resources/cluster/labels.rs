//! A cluster's labels, which come from the resource, from the provider block and from others.

use std::collections::BTreeMap;

use poolwright_model::{Action, Json, Plan, Value, document};

use crate::settings::{Attribution, Settings};

const ATTRIBUTION: &str = "goog-terraform-provisioned";

/// Derives `@labels` (for `resource_labels`) and `@terraformLabels` (all that Terraform manages) from the live labels.
pub(super) fn graft(cluster: &mut Json, state: &Value, settings: &Settings) {
    let live = Value::from(&cluster["resourceLabels"]);
    let is_in = |argument: &str, key: &str| !state.get(argument).get(key).is_null();
    let is_providers = |key: &str| {
        settings.default_labels.contains_key(key) || (key == ATTRIBUTION && settings.attribution != Attribution::Never)
    };
    // An import has no state to go by, and takes every label that is not Google's.
    let is_import = state.get("name").is_null();
    let is_own =
        |key: &str| is_in("resource_labels", key) || (is_import && !key.starts_with("goog-") && !is_providers(key));
    let picked = |pick: &dyn Fn(&str) -> bool| {
        Json::from_iter(live.entries().filter(|(key, _)| pick(key)).map(|(key, value)| (key, value.to_json())))
    };
    document::set(cluster, "@labels", picked(&is_own));
    let is_managed = |key: &str| is_own(key) || is_providers(key) || is_in("terraform_labels", key);
    document::set(cluster, "@terraformLabels", picked(&is_managed));
}

/// Works out `terraform_labels`, through which a change to the provider's labels becomes an update.
pub(super) fn plan(plan: &mut Plan, settings: Option<&Settings>) {
    if plan.action() == Action::Destroy {
        return;
    }
    let own = plan.planned.get("resource_labels");
    let managed = match settings {
        Some(settings) if !own.has_unknown() => {
            let is_attributed = match settings.attribution {
                Attribution::Never => false,
                Attribution::AtCreation => {
                    plan.prior.is_null() || !plan.prior.get("effective_labels").get(ATTRIBUTION).is_null()
                }
                Attribution::Always => true,
            };
            let defaults = settings.default_labels.iter().map(|(key, value)| (key.as_str(), value.as_str().into()));
            let attribution = is_attributed.then(|| (ATTRIBUTION, "true".into()));
            let own = own.entries().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, value.clone()));
            Value::object(defaults.chain(attribution).chain(own).map(|(key, value)| (key.to_owned(), value)))
        }
        _ => Value::Unknown,
    };
    let stored = plan.prior.get("terraform_labels");
    if managed == *stored || (managed.is_empty() && stored.is_null() && !plan.prior.is_null()) {
        return;
    }
    plan.planned.set("terraform_labels", managed);
    plan.planned.set("effective_labels", Value::Unknown);
    plan.planned.set("label_fingerprint", Value::Unknown);
}

/// The labels that the cluster should have, if the live ones differ.
pub(super) fn wanted(live: &Json, prior: &Value, planned: &Value) -> Option<Json> {
    let (before, after) = (prior.get("terraform_labels"), planned.get("terraform_labels"));
    let live = Value::from(&live["resourceLabels"]);
    let was_ours = |key: &str| !before.get(key).is_null() || !prior.get("resource_labels").get(key).is_null();
    let others = live.entries().filter(|(key, _)| !was_ours(key));
    let wanted: BTreeMap<_, _> = others.chain(after.entries()).collect();
    let differs = planned.get("effective_labels").is_unknown() && wanted != live.entries().collect();
    differs.then(|| wanted.into_iter().map(|(key, value)| (key, value.to_json())).collect())
}
