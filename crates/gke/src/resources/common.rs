//! What the resources share: provider defaults, ids, the deletion policy, and planning for a rotation.

use poolwright_model::table::Change;
use poolwright_model::{Action, Diagnostic, Import, Path, Plan, Spec, Update, Value};

use crate::name::ClusterName;
use crate::settings::Settings;

/// A resource's `project` or `location`, or else the provider's.
fn or_default<'a>(values: &'a Value, argument: &'static str, default: Option<&'a str>) -> Result<&'a str, Diagnostic> {
    values.get(argument).text().or(default).ok_or_else(|| {
        let setting = if argument == "location" { "`region` or `zone`" } else { "`project`" };
        let cure = format!("Set `{argument}` here, or {setting} in the block of the provider that serves it.");
        Diagnostic::error(format!("No {argument} is set"), cure).at(Path::root(argument))
    })
}

pub(super) fn project<'a>(values: &'a Value, settings: &'a Settings) -> Result<&'a str, Diagnostic> {
    or_default(values, "project", settings.project.as_deref())
}

/// The cluster called `name` in the project and location that a new resource asks for.
pub(super) fn cluster_named(name: &str, values: &Value, settings: &Settings) -> Result<ClusterName, Diagnostic> {
    let location = or_default(values, "location", settings.location.as_deref())?;
    let location = location.rsplit('/').next().unwrap_or(location).to_owned();
    Ok(ClusterName { project: project(values, settings)?.to_owned(), location, name: name.to_owned() })
}

/// Parses the id in a state.
pub(super) fn from_id<T>(state: &Value, parse: fn(&str) -> Option<T>) -> Result<T, Diagnostic> {
    let id = state.get("id").as_str().unwrap_or_default();
    parse(id).ok_or_else(|| {
        let cure = "Remove the resource from the state with `state rm`, and import it again.";
        Diagnostic::error(format!("The id {id:?} in the state cannot be read"), cure)
    })
}

/// The state from which an import starts.
pub(super) fn import_state<T: ToString>(
    spec: &Spec,
    import: &Import,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Value, Diagnostic> {
    let id = if let Import::Id(id) = import { id.trim() } else { "" };
    parse(id).map(|name| Value::object([("id", name.to_string().into())])).ok_or_else(|| {
        let forms = spec.import_ids.join(" or ");
        let cure = format!("Write {forms}. A form without a project needs one in the provider block.");
        Diagnostic::error(format!("{id:?} is not the id of a {}", spec.type_name), cure)
    })
}

/// Plans the provider block's `deletion_policy` for a resource that sets none.
pub(super) fn plan_defaults(plan: &mut Plan, settings: Option<&Settings>) {
    let Some(settings) = settings.filter(|_| plan.action() != Action::Destroy) else { return };
    // A state written before `deletion_policy` existed means `DELETE`, so that value plans no change.
    let is_implied = !plan.prior.is_null() && plan.prior.get("deletion_policy").is_empty();
    if plan.config.get("deletion_policy").is_empty() && !(is_implied && settings.deletion_policy == "DELETE") {
        plan.planned.set("deletion_policy", settings.deletion_policy.as_str());
    }
}

fn deletion_policy<'a>(state: &'a Value, settings: &'a Settings) -> &'a str {
    state.get("deletion_policy").text().unwrap_or(&settings.deletion_policy)
}

/// Whether the object is really to be deleted, as opposed to forgotten.
pub(super) fn may_delete(state: &Value, settings: &Settings) -> Result<bool, Diagnostic> {
    match deletion_policy(state, settings) {
        "PREVENT" => Err(Diagnostic::error(
            format!("deletion_policy forbids destroying {}", state.get("id").as_str().unwrap_or_default()),
            "Set `deletion_policy = \"DELETE\"` and apply that first.",
        )),
        policy => Ok(policy != "ABANDON"),
    }
}

/// False if the plan destroys or replaces an object whose `deletion_policy` abandons it or prevents that.
pub(super) fn reaches_the_api(plan: &Plan, settings: &Settings) -> bool {
    !matches!(plan.action(), Action::Destroy | Action::Replace) || deletion_policy(&plan.prior, settings) == "DELETE"
}

/// Turns the error that apply will give into a warning, if the plan destroys or replaces the object.
pub(super) fn warn_of_refusal(plan: &Plan, refusal: Option<Diagnostic>) -> Option<Diagnostic> {
    let refusal = refusal.filter(|_| matches!(plan.action(), Action::Destroy | Action::Replace))?;
    Some(Diagnostic::warning(refusal.summary, format!("This plan will fail when it is applied. {}", refusal.detail)))
}

/// Plans the instance group URLs of the pool at `path` as unknown if it will be rotated, as it then gets new groups.
pub(super) fn mark_groups_unknown(planned: &mut Value, path: &Path, expected: &[Change], is_resumed: bool) {
    if is_resumed || expected.iter().any(|c| c.update == Update::Rotate && c.path.0.starts_with(&path.0)) {
        planned.set("instance_group_urls", Value::Unknown);
        planned.set("managed_instance_group_urls", Value::Unknown);
    }
}
