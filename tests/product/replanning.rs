//! An apply plans again, with unknowns resolved and the cloud changed since. That must not alter a known planned value.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use poolwright_model::table::conform;
use poolwright_model::{
    ApplyRequest, Diagnostic, Json, PlanRequest, Resource, Spec, Stop, Stored, Table, Type, Value, Version,
};
use poolwright_testkit::sandbox::{Options, Sandbox};
use poolwright_testkit::{Context, Result, Trial, bail, ensure, folders, test};
use serde_json::json;

use crate::chaos::clouds::{AKS, Cloud, EKS, GKE};
use crate::hand_over::resource_config::{self, ResourceConfig};
use crate::hand_over::spelling::{Spelling, slots};
use crate::repository;

const SEEDS: u64 = 60;

pub(crate) fn tests() -> impl IntoIterator<Item = Trial> {
    [(&AKS, poolwright_aks::RESOURCES), (&GKE, poolwright_gke::RESOURCES), (&EKS, poolwright_eks::RESOURCES)].map(
        |(cloud, specs)| {
            test(&format!("replanning::{}", cloud.name), move || {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build()?;
                let mut faults = BTreeMap::new();
                for (_, folder) in folders(&repository().join("tests/parity").join(cloud.name))? {
                    runtime.block_on(check_case(cloud, specs, &folder, &mut faults))?;
                }
                ensure!(faults.is_empty(), "{}", Vec::from_iter(faults.into_values()).join("\n"));
                Ok(())
            })
        },
    )
}

/// A sandbox that holds a parity case at one of its stages.
struct World {
    sandbox: Sandbox,
    resources: Vec<(ResourceConfig, Stored)>,
}

impl World {
    async fn build(cloud: &Cloud, case: Vec<ResourceConfig>) -> Result<Self> {
        let mut world = Self { sandbox: Sandbox::start(Options::default()).await?, resources: Vec::new() };
        crate::parity::add_prerequisites(&world.sandbox)?;
        for mut written in case {
            let mut text = written.config.to_string();
            for ((other, stored), key) in world.resources.iter().flat_map(|it| [(it, "id"), (it, "name")]) {
                let value = stored.state.get(key).as_str().unwrap_or_default();
                text = text.replace(&format!("${{{}.{key}}}", other.address()), value);
            }
            written.config = serde_json::from_str(&text)?;
            let (resource, stop) = (world.resource(cloud, written.spec)?, Stop::default());
            let config = Value::from(&written.config);
            let planned = resource.plan(PlanRequest { prior: Stored::default(), config: config.clone() }, &stop).await;
            let applied = resource.apply(ApplyRequest { prior: Value::Null, planned: planned.planned, config }, &stop);
            let applied = applied.await;
            ensure!(!applied.diagnostics.iter().any(Diagnostic::is_error), "{:?}", applied.diagnostics);
            world.resources.push((written, applied.stored));
        }
        Ok(world)
    }

    fn resource(&self, cloud: &Cloud, spec: &Spec) -> Result<Arc<dyn Resource>> {
        cloud.launch(&self.sandbox, spec.type_name)
    }
}

async fn check_case(
    cloud: &Cloud,
    specs: &[&'static Spec],
    folder: &Path,
    faults: &mut BTreeMap<String, String>,
) -> Result<()> {
    let at_plan = World::build(cloud, resource_config::read(folder, specs, false)?).await?;
    let at_apply = World::build(cloud, resource_config::read(folder, specs, true)?).await?;
    // Set an upgrade channel that exists at plan time and is gone by the apply.
    for cluster in at_plan.sandbox.clusters().iter().filter(|_| cloud.name == "aks") {
        at_plan
            .sandbox
            .edit(cluster, |it| it["properties"]["autoUpgradeProfile"]["upgradeChannel"] = "stable".into())?;
    }
    for ((created, stored), (updated, _)) in at_plan.resources.iter().zip(&at_apply.resources) {
        let (spec, stop) = (created.spec, Stop::default());
        let (planner, applier) = (at_plan.resource(cloud, spec)?, at_apply.resource(cloud, spec)?);
        let refreshed = planner.read(stored.clone(), &stop).await?.context("it is gone")?;
        let mut compared = 0;
        // Where most edits are refused or replace the object, it takes more seeds to have enough.
        for seed in 0..SEEDS * 3 {
            if seed >= SEEDS && compared >= SEEDS / 3 {
                break;
            }
            let mut rng = Rng::with_seed(seed);
            let config = conform(spec.args, &edited(if rng.bool() { created } else { updated }, &mut rng).into());
            let mut prior = if seed % 10 == 0 { Stored::default() } else { refreshed.clone() };
            drift(spec.args, &mut prior.state, &mut rng);
            let mut hidden = config.clone();
            hide(spec.args, &mut hidden, [2, 10, 30][rng.usize(..3)], &mut rng);

            let first = planner.plan(PlanRequest { prior: prior.clone(), config: hidden }, &stop).await;
            let second = applier.plan(PlanRequest { prior: prior.clone(), config }, &stop).await;
            let is_refused = [&first, &second].iter().any(|plan| plan.diagnostics.iter().any(Diagnostic::is_error));
            // A replacement is planned again as a create, and a plan without changes is not planned again.
            if is_refused || !first.replace.is_empty() || first.planned.state == prior.state {
                continue;
            }
            compared += 1;
            let [first, second] = [first, second].map(|plan| plan.planned.state);
            compare(spec.args, &first, &second, spec.type_name, &mut |argument, how| {
                let fault = format!("{argument} of {}, seed {seed}: {how:.400}", created.label);
                faults.entry(argument.to_owned()).or_insert(fault);
            });
        }
        if compared < SEEDS / 3 {
            bail!("only {compared} plans of {} could be compared", created.address());
        }
    }
    Ok(())
}

/// Whether a change of the row can leave the object in place.
fn updates_in_place(arg: &poolwright_model::Arg) -> bool {
    arg.update != poolwright_model::Update::Replace && arg.changing.exception.is_none()
}

/// The configuration with a few arguments respelt, flipped or reordered.
fn edited(resource: &ResourceConfig, rng: &mut Rng) -> Json {
    let mut config = resource.config.clone();
    let mut slots = slots(resource);
    slots.retain(|slot| {
        updates_in_place(slot.arg) && (slot.is_set || slot.arg.changing.yields.is_some() || rng.u8(..20) == 0)
    });
    for slot in rng.choose_multiple(&slots, 3) {
        let value = match slot.get(&config).clone() {
            Json::Bool(flag) if rng.bool() => Some(json!(!flag)),
            Json::Array(items) if items.len() > 1 => Some(items.into_iter().rev().collect()),
            _ => slot.spelt([Spelling::Omitted, Spelling::Zero, Spelling::Default][rng.usize(..3)]),
        };
        value.into_iter().for_each(|value| slot.set(&mut config, value));
    }
    config
}

/// Changes what others may change, as an autoscaler or an automatic upgrade does, and the order of lists.
fn drift(table: Table, state: &mut Value, rng: &mut Rng) {
    for arg in table.iter().filter(|arg| arg.update != poolwright_model::Update::Replace) {
        let is_due = arg.changing.yields.is_some() && rng.bool();
        match (arg.ty.table(), state.at_mut(arg.name)) {
            (inner, Some(Value::List(items))) => {
                items.iter_mut().for_each(|body| drift(inner.unwrap_or_default(), body, rng));
                if arg.entries.unordered && rng.bool() {
                    items.reverse();
                }
            }
            (_, Some(Value::Int(number))) if is_due => *number = if rng.bool() { *number + 2 } else { 0 },
            (_, Some(Value::String(text))) if is_due && Version::parse(text).is_some() => *text = "1.35.9".into(),
            _ => {}
        }
    }
}

/// Makes about `percent` of the arguments unknown, omitted ones too: whole blocks, whole values or single entries.
fn hide(table: Table, config: &mut Value, percent: u8, rng: &mut Rng) {
    for arg in table.iter().filter(|arg| !matches!(arg.kind, poolwright_model::table::Kind::Output)) {
        let is_due = updates_in_place(arg) && rng.u8(..100) < percent;
        match (arg.ty.table(), config.at_mut(arg.name)) {
            (Some(_), Some(value)) if is_due && rng.u8(..4) == 0 => *value = Value::Unknown,
            (Some(inner), Some(Value::List(bodies))) => {
                let stays = arg.update == poolwright_model::Update::Replace;
                bodies.iter_mut().filter(|_| !stays).for_each(|body| hide(inner, body, percent, rng));
            }
            (None, Some(Value::List(items))) if is_due && !items.is_empty() => items[0] = Value::Unknown,
            (None, Some(Value::Map(entries))) if is_due && !entries.is_empty() => {
                entries.values_mut().take(1).for_each(|entry| *entry = Value::Unknown);
            }
            (None, Some(value)) if is_due => *value = Value::Unknown,
            _ => {}
        }
    }
}

/// Reports each known value of `first` that `second` does not have, as the engines would.
fn compare(table: Table, first: &Value, second: &Value, within: &str, report: &mut dyn FnMut(&str, String)) {
    for (arg, name) in table.iter().flat_map(|arg| arg.names().map(move |name| (arg, name))) {
        let (this, that, argument) = (first.get(name), second.get(name), format!("{within}.{name}"));
        let is_set = matches!(arg.ty, Type::Set(_) | Type::BlockSet(_));
        match (arg.ty.table(), this, that) {
            (_, Value::List(these), Value::List(those)) if is_set => {
                let has_all = these.iter().all(|this| those.iter().any(|that| is_kept(this, that)));
                if !has_all || !those.iter().all(|that| these.iter().any(|this| is_kept(this, that))) {
                    report(&argument, format!("{this:?} became {that:?}"));
                }
            }
            (Some(inner), Value::List(these), Value::List(those)) if these.len() == those.len() => {
                these.iter().zip(those).for_each(|(this, that)| compare(inner, this, that, &argument, report));
            }
            _ if !is_kept(this, that) => report(&argument, format!("{this:?} became {that:?}")),
            _ => {}
        }
    }
}

fn is_kept(first: &Value, second: &Value) -> bool {
    match (first, second) {
        (Value::Unknown, _) => true,
        (Value::List(these), Value::List(those)) => {
            these.len() == those.len() && these.iter().zip(those).all(|(this, that)| is_kept(this, that))
        }
        (Value::Map(these), Value::Map(those)) => {
            these.keys().chain(those.keys()).all(|key| is_kept(first.get(key), second.get(key)))
        }
        _ => first == second,
    }
}
