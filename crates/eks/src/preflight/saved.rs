//! Finds the facts in a saved plan's other resources, for `poolwright check`.

use poolwright_model::{Finding, Value, document};
use poolwright_pool::{Companion, Companions, Link, PoolEdit, SavedPool};

use super::change::GroupChange;
use super::evaluate::evaluate;
use super::facts::{Facts, Template};
use super::versions;
use crate::arguments::TEMPLATE_VERSION;
use crate::rules::machine::version_of;
use crate::template_version::FIELD;

const TEMPLATE: &str = "aws_launch_template";
const ROLE: &str = "aws_iam_role";
const SUBNET: &str = "aws_subnet";
const GUESSED: &str = "The plan does not show for certain which template the group gets.";

pub(crate) const COMPANIONS: Companions = Companions {
    links: &[
        Link { argument: "launch_template.id", type_name: TEMPLATE, attribute: "id" },
        Link { argument: "launch_template.name", type_name: TEMPLATE, attribute: "name" },
        Link { argument: "node_role_arn", type_name: ROLE, attribute: "arn" },
        Link { argument: "subnet_ids", type_name: SUBNET, attribute: "id" },
    ],
    evaluate_pool: check_group,
    evaluate_cluster: versions::check_cluster_upgrade,
    add_facts: graft_instance_type,
};

fn check_group(pool: &SavedPool) -> Vec<Finding> {
    let Some(change) = GroupChange::of(pool.plan, pool.is_ours) else { return Vec::new() };
    let certain = |type_name| pool.companions.iter().filter(move |it| it.type_name == type_name && !it.is_guessed);
    let facts = Facts {
        cluster_version: pool.cluster.and_then(version_of),
        cluster_role: pool.cluster.and_then(|cluster| cluster.get("role_arn").text()),
        template: template_of(&pool.plan.planned, pool.companions),
        other_groups: Some(pool.beside),
        trust_policy: certain(ROLE).find_map(|role| role.planned.get("assume_role_policy").text()),
        has_subnet_without_addresses: certain(SUBNET).any(|subnet| gives_no_address(&subnet.planned)),
        ..Facts::default()
    };
    let without_template =
        evaluate(&change, &Facts { template: None, cluster_version: facts.cluster_version.clone(), ..facts });
    let mut findings = evaluate(&change, &facts);
    if let Some(Companion { address, .. }) = linked(&pool.plan.planned, pool.companions) {
        let from_template = findings.iter_mut().filter(|it| without_template.iter().all(|other| other.code != it.code));
        from_template.for_each(|it| it.problem += &format!(" The template is taken to be {address}."));
    }
    findings
}

/// Whether a subnet looks public but assigns no public IP. Its routes are not visible here, so its ELB tags are used.
fn gives_no_address(subnet: &Value) -> bool {
    let tags = subnet.get("tags");
    subnet.get("map_public_ip_on_launch").as_bool() == Some(false)
        && !tags.get("kubernetes.io/role/elb").is_null()
        && tags.get("kubernetes.io/role/internal-elb").is_null()
}

/// The group's launch template, if exactly one matches. Templates in two regions may have the same name.
fn linked<'a>(group: &Value, companions: &'a [Companion]) -> Option<&'a Companion> {
    let is_near =
        |it: &Companion| group.get("region").text().zip(it.planned.get("region").text()).is_none_or(|(a, b)| a == b);
    let mut templates = companions.iter().filter(|it| it.type_name == TEMPLATE && is_near(it));
    templates.next().filter(|_| templates.next().is_none())
}

/// A template's resource describes its latest version. This tells whether `version` is that one.
fn is_latest(template: &Value, version: &str) -> bool {
    let latest = template.get("latest_version").as_int();
    match version {
        "$Latest" => true,
        "$Default" if latest.is_none() => template.get("update_default_version").is_true(),
        "$Default" => template.get("default_version").as_int() == latest,
        number => latest.is_some() && number.parse().ok() == latest,
    }
}

fn template_of(group: &Value, companions: &[Companion]) -> Option<Template> {
    let Companion { prior, planned, is_guessed, .. } = linked(group, companions)?;
    let latest = planned.get("latest_version");
    let is_described = match group.at(TEMPLATE_VERSION).text() {
        Some("1" | "$Default") if prior.is_null() => true,
        Some(version) => is_latest(planned, version),
        None => latest.is_unknown(),
    };
    is_described.then(|| Template {
        values: planned.clone(),
        number: latest.as_int().and_then(|number| number.try_into().ok()),
        is_new: latest.is_unknown(),
        doubt: is_guessed.then_some(GUESSED),
    })
}

/// Gives the forecast the instance type of a group that has it from its template.
fn graft_instance_type(edit: &mut PoolEdit, companions: &[Companion]) {
    const GRAFT: &str = "@templateInstanceType";
    let Some(template) = linked(&edit.values, companions) else { return };
    if let Some(before) = &mut edit.before
        && before["launchTemplate"]["id"].as_str().is_some_and(|id| template.prior.get("id").text() == Some(id))
        && document::get(before, FIELD).as_str().is_some_and(|version| is_latest(&template.prior, version))
    {
        document::set(before, GRAFT, template.prior.get("instance_type").text());
    }
    if let Some((after, template)) = edit.after.as_mut().zip(template_of(&edit.values, companions)) {
        document::set(after, GRAFT, template.values.get("instance_type").text());
    }
}
