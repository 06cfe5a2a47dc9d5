//! The launch template aliases `$Latest` and `$Default`, which EKS resolves at the call and reports as a number.
//!
//! A refresh keeps the alias in the state while it resolves to the version that the group runs. Once it does not, the
//! state gets the number, and the plan shows a change back to the alias.

use poolwright_cloud::Error;
use poolwright_model::{Action, Diagnostic, Job, Json, Plan, Update, Value, document};

use crate::api::Api;
use crate::arguments::TEMPLATE_VERSION;
use crate::aws::{TemplateRef, TemplateVersion};
use crate::id::GroupId;
use crate::template_version::{FIELD, RUNNING, alias};

/// The template version that a group's values name. `None` if there is none, or they are not known.
pub(super) async fn look_up(
    api: &Api,
    region: &str,
    values: &Value,
    job: &Job,
) -> Result<Option<TemplateVersion>, Error> {
    let text = |argument| values.at(argument).text().map(str::to_owned);
    let template =
        text("launch_template.id").map(TemplateRef::Id).or(text("launch_template.name").map(TemplateRef::Name));
    let Some((template, version)) = template.zip(text(TEMPLATE_VERSION)) else { return Ok(None) };
    api.session.launch_template(region, &template, &version, job).await
}

/// The number that the alias in `values` resolves to now. `None` without an alias, or if EC2 cannot be read.
pub(super) async fn resolve(api: &Api, region: &str, values: &Value, job: &Job) -> Option<String> {
    alias(values)?;
    Some(look_up(api, region, values, job).await.ok()??.number.to_string())
}

/// Puts the state's alias in the document, unless the alias is known to resolve to another version.
pub(super) async fn keep_alias(api: &Api, id: &GroupId, group: &mut Json, state: &Value, job: &Job) {
    let running = document::get(group, FIELD).clone();
    let Some(alias) = alias(state).filter(|_| !running.is_null()) else { return };
    if resolve(api, &id.cluster.region, state, job).await.is_some_and(|number| running != number) {
        return;
    }
    document::set(group, RUNNING, running);
    document::set(group, FIELD, alias);
}

/// Takes the upgrade out of a plan that only spells the running version another way.
pub(super) async fn drop_needless_upgrade(api: &Api, id: &GroupId, plan: &mut Plan, job: &Job) -> Option<Diagnostic> {
    if plan.action() == Action::Keep {
        return unresolved(api, id, &plan.prior, job).await;
    }
    let live = plan.live_context.live.iter_mut().chain([&mut plan.patch.body]);
    for group in live.filter(|group| document::get(group, FIELD).as_str() == alias(&plan.prior)) {
        Some(group[RUNNING].clone()).filter(Json::is_string).into_iter().for_each(|it| document::set(group, FIELD, it));
    }
    let (respelt, others): (Vec<_>, Vec<_>) =
        plan.expected.iter().partition(|it| it.path.argument() == TEMPLATE_VERSION);
    if respelt.is_empty() || others.iter().any(|change| change.update >= Update::Rotate) {
        return None;
    }
    let (is_alone, may_be_alone) = (others.is_empty(), others.iter().all(|change| change.after.has_unknown()));
    let running = plan.live_context.live.as_ref().and_then(|live| document::get(live, FIELD).as_str());
    let resolved = resolve(api, &id.cluster.region, &plan.planned, job).await;
    let is_running = running.is_some() && running == resolved.as_deref().or(plan.planned.at(TEMPLATE_VERSION).as_str());
    if is_running {
        plan.patch.changes.retain(|change| change.path.argument() != TEMPLATE_VERSION);
        document::set(&mut plan.patch.body, FIELD, running);
    }
    alias(&plan.planned)?;
    let mut as_before = plan.planned.clone();
    *as_before.at_mut(TEMPLATE_VERSION)? = plan.prior.at(TEMPLATE_VERSION).clone();
    if is_running && is_alone && as_before == plan.prior {
        (plan.planned, plan.expected) = (as_before, Vec::new());
    } else if may_be_alone && !is_alone {
        // The engine plans again at apply, and may then take the branch above. Only a value that was planned as unknown
        // may differ between the two plans.
        *plan.planned.at_mut(TEMPLATE_VERSION)? = Value::Unknown;
    }
    None
}

async fn unresolved(api: &Api, id: &GroupId, state: &Value, job: &Job) -> Option<Diagnostic> {
    let alias = alias(state)?;
    let why = match look_up(api, &id.cluster.region, state, job).await {
        Ok(Some(_)) => return None,
        Ok(None) => "EC2 does not have the template.".to_owned(),
        Err(error) => error.to_string(),
    };
    Some(Diagnostic::warning(
        format!("Node group {} may be behind its launch template", id.name),
        format!(
            "It is not known which version {alias} stands for. {why}\n\nAllow ec2:DescribeLaunchTemplateVersions, or \
             write a number, such as the template's `latest_version`."
        ),
    ))
}
