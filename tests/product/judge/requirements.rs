//! What must hold between a forecast and what the control plane then did.

use std::collections::BTreeSet;

use poolwright_forecast::{BudgetEffect, Fate, Forecast};
use poolwright_testkit::{Result, ensure, sandbox};
use serde_json::json;

use super::cluster::{Cluster, Pod};
use super::disruption::{Disruption, Outcome};
use super::generate::{Case, Controller, Coupling, Workload};

#[derive(Debug, Default)]
pub(super) struct Score {
    pub clusters: usize,
    evicted: usize,
    /// Replacements of evicted pods. `order_free` counts those whose fate cannot depend on the scheduling order.
    replaced: usize,
    order_free: usize,
    said_to_move: usize,
    said_to_move_but_stranded: usize,
    said_stranded_but_moved: usize,
    restarts: usize,
    restarts_at_risk: usize,
    budgets: usize,
}

pub(super) fn judge_evictions(
    case: &Case,
    before: &[Pod],
    predicted: &BTreeSet<&str>,
    after: &[Pod],
    score: &mut Score,
) -> Result<()> {
    let goes_with_its_node = |pod: &Pod| case.disruption.removes_nodes() && !case.is_movable(&pod.app);
    let gone = before.iter().filter(|pod| !pod.is_among(after) && !goes_with_its_node(pod));
    let evicted: BTreeSet<&str> = gone.map(|pod| &*pod.name).collect();
    ensure!(evicted == *predicted, "evicted {evicted:?}, but predicted {predicted:?}");
    score.evicted += evicted.len();
    Ok(())
}

pub(super) fn judge_fates(
    case: &Case,
    workload: &Workload,
    forecast: &Forecast,
    outcome: &Outcome,
    score: &mut Score,
) -> Result<()> {
    let said =
        |workload: &Workload, fate| forecast.with_fate(fate).filter(|pod| *pod.workload == workload.name).count();
    let replaced = |workload: &Workload| said(workload, Fate::Moves) + said(workload, Fate::Stranded);
    ensure!(said(workload, Fate::Uncertain) == 0, "a pod is uncertain, although all that it asks for is modelled");
    if workload.controller != Controller::ReplicaSet {
        ensure!(replaced(workload) == 0, "a pod that nothing recreates is not lost");
        return Ok(());
    }
    ensure!(said(workload, Fate::Lost) == 0, "a pod of a ReplicaSet is lost");

    let stranded = outcome.stranded.get(&workload.name).copied().unwrap_or(0);
    let predicted = said(workload, Fate::Stranded);
    let is_placed_too = |other: &Workload| match (other.controller, case.disruption) {
        // New nodes bring new daemons, which race the replacements for room.
        (Controller::DaemonSet, Disruption::RecreatePool) => true,
        // A rotation waits for DaemonSet pods. But a pod with affinity to one may match one that is about to go.
        (Controller::DaemonSet, Disruption::RotatePool(_)) => {
            workload.couplings.contains(&Coupling::App(other.name.clone()))
        }
        _ => replaced(other) > 0,
    };
    let mut rivals = case.workloads.iter().filter(|other| other.name != workload.name && is_placed_too(other));
    let is_alone = !workload.has_self_affinity
        && !rivals.any(|other| other.couplings.iter().any(|coupling| workload.couplings.contains(coupling)));
    let is_order_free = is_alone && !(workload.spreads && outcome.placed_midway.contains(&workload.name));
    score.replaced += replaced(workload);
    score.order_free += if is_order_free { replaced(workload) } else { 0 };
    score.said_to_move += said(workload, Fate::Moves);
    score.said_to_move_but_stranded += stranded.saturating_sub(predicted);
    score.said_stranded_but_moved += predicted.saturating_sub(stranded);
    ensure!(!is_order_free || stranded == predicted, "{stranded} stranded, but {predicted} predicted");
    // Pods scheduled midway can make a spread strand fewer pods than the forecast's worst case, but not none.
    let is_bounded = stranded <= predicted && (stranded == 0) == (predicted == 0);
    ensure!(!is_alone || is_bounded, "{stranded} stranded, but {predicted} predicted at worst");
    Ok(())
}

/// Restarts one pod that the change left running, one said to be at risk if there is any.
pub(super) fn judge_a_restart(
    cluster: &Cluster,
    case: &Case,
    forecast: &Forecast,
    after: &[Pod],
    score: &mut Score,
) -> Result<()> {
    let is_at_risk = |pod: &Pod| forecast.with_fate(Fate::AtRisk).any(|it| *it.name == pod.name);
    let is_replicated = |pod: &Pod| case.controller_of(&pod.app) == Some(Controller::ReplicaSet);
    let candidates = after.iter().filter(|pod| pod.is_on(&case.targets()) && is_replicated(pod));
    let chosen = candidates
        .max_by_key(|pod| is_at_risk(pod))
        .filter(|_| matches!(case.disruption, Disruption::TaintPoolNoSchedule | Disruption::UnlabelPool));
    // Only a pod whose own node no longer takes it is forecast.
    let Some(pod) = chosen.filter(|pod| case.disruption == Disruption::TaintPoolNoSchedule || is_at_risk(pod)) else {
        return Ok(());
    };
    cluster.delete(&pod.path())?;
    let is_stuck = cluster.settle(case, |_| true)?.iter().any(|other| other.app == pod.app && other.is_unschedulable);
    score.restarts += 1;
    score.restarts_at_risk += usize::from(is_stuck);
    ensure!(is_stuck == is_at_risk(pod), "{} is stuck after a restart: {is_stuck}\n{forecast:?}", pod.name);
    Ok(())
}

/// The disruption controller says what a budget allows, and the Eviction API whether a drain could begin.
pub(super) fn judge_budgets(
    cluster: &Cluster,
    case: &Case,
    pods: &[Pod],
    evicted: &BTreeSet<&str>,
    forecast: &Forecast,
    score: &mut Score,
) -> Result<()> {
    for workload in case.workloads.iter().filter(|workload| workload.budget.is_some()) {
        let going: Vec<_> =
            pods.iter().filter(|pod| pod.app == workload.name && evicted.contains(&*pod.name)).collect();
        let allowed =
            cluster.api.get(&workload.budget_path())?["status"]["disruptionsAllowed"].as_u64().unwrap_or(0) as usize;
        let said = forecast.budgets.iter().find(|budget| *budget.name == workload.name).map(|budget| budget.effect);
        let is_right = match going.first() {
            Some(pod) if case.disruption.removes_nodes() => {
                let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}});
                let path = format!("{}/eviction?dryRun=All", pod.path());
                let is_refused = cluster.api.call(sandbox::Method::POST, &path, &eviction).is_err();
                let strands = forecast.with_fate(Fate::Stranded).any(|it| *it.workload == workload.name);
                let may_stall_later = strands && going.len() > allowed;
                said == is_refused.then_some(BudgetEffect::Blocks)
                    || (may_stall_later && said == Some(BudgetEffect::Blocks))
            }
            _ => said == (going.len() > allowed).then_some(BudgetEffect::Broken),
        };
        ensure!(
            is_right,
            "budget {} allows {allowed} of {} evictions, but is said to be {said:?}",
            workload.name,
            going.len()
        );
        score.budgets += 1;
    }
    Ok(())
}
