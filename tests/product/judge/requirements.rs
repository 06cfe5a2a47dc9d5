//! What must hold between a forecast and what the control plane then did.

use std::collections::BTreeSet;

use poolwright_forecast::{BudgetEffect, Fate, Forecast};
use poolwright_testkit::{Result, ensure, sandbox};
use serde_json::json;

use super::deed::{Deed, Outcome};
use super::generate::{Case, Controller, Tie, Workload};
use super::stage::{Pod, Stage};

#[derive(Debug, Default)]
pub struct Score {
    pub clusters: usize,
    evicted: usize,
    /// Replacements of evicted pods, and those of them whose fate cannot depend on the order of placing.
    replaced: usize,
    order_free: usize,
    said_to_move: usize,
    said_to_move_but_stranded: usize,
    said_stranded_but_moved: usize,
    restarts: usize,
    restarts_at_risk: usize,
    budgets: usize,
}

pub fn judge_evictions(
    case: &Case,
    before: &[Pod],
    foretold: &BTreeSet<&str>,
    after: &[Pod],
    score: &mut Score,
) -> Result<()> {
    let goes_with_its_node = |pod: &Pod| case.deed.removes_nodes() && !case.is_movable(&pod.app);
    let gone = before.iter().filter(|pod| !pod.is_among(after) && !goes_with_its_node(pod));
    let evicted: BTreeSet<&str> = gone.map(|pod| &*pod.name).collect();
    ensure!(evicted == *foretold, "evicted {evicted:?}, but foretold {foretold:?}");
    score.evicted += evicted.len();
    Ok(())
}

pub fn judge_fates(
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
    let foretold = said(workload, Fate::Stranded);
    let is_placed_too = |other: &Workload| match (other.controller, case.deed) {
        // New nodes bring new daemons, which race the replacements for room.
        (Controller::DaemonSet, Deed::RecreatePool) => true,
        // A rotation waits for those. But a pod that needs a daemon in its zone may find one that is about to go.
        (Controller::DaemonSet, Deed::RotatePool(_)) => workload.ties.contains(&Tie::App(other.name.clone())),
        _ => replaced(other) > 0,
    };
    let mut rivals = case.workloads.iter().filter(|other| other.name != workload.name && is_placed_too(other));
    let is_alone = !workload.huddles && !rivals.any(|other| other.ties.iter().any(|tie| workload.ties.contains(tie)));
    let is_order_free = is_alone && !(workload.spreads && outcome.placed_in_passing.contains(&workload.name));
    score.replaced += replaced(workload);
    score.order_free += if is_order_free { replaced(workload) } else { 0 };
    score.said_to_move += said(workload, Fate::Moves);
    score.said_to_move_but_stranded += stranded.saturating_sub(foretold);
    score.said_stranded_but_moved += foretold.saturating_sub(stranded);
    ensure!(!is_order_free || stranded == foretold, "{stranded} stranded, but {foretold} foretold");
    // Pods that were placed in passing can make a spread's outcome better than the worst, but not good.
    let is_bounded = stranded <= foretold && (stranded == 0) == (foretold == 0);
    ensure!(!is_alone || is_bounded, "{stranded} stranded, but {foretold} foretold at worst");
    Ok(())
}

/// Restarts one pod that the change left running, one said to be at risk if there is any.
pub fn judge_a_restart(
    stage: &Stage,
    case: &Case,
    forecast: &Forecast,
    after: &[Pod],
    score: &mut Score,
) -> Result<()> {
    let is_at_risk = |pod: &Pod| forecast.with_fate(Fate::AtRisk).any(|it| *it.name == pod.name);
    let is_replicated = |pod: &Pod| case.controller_of(&pod.app) == Some(Controller::ReplicaSet);
    let candidates = after.iter().filter(|pod| pod.is_on(&case.targets()) && is_replicated(pod));
    let chosen =
        candidates.max_by_key(|pod| is_at_risk(pod)).filter(|_| matches!(case.deed, Deed::BarPool | Deed::UnlabelPool));
    // Only a pod whose own node no longer takes it is forecast.
    let Some(pod) = chosen.filter(|pod| case.deed == Deed::BarPool || is_at_risk(pod)) else { return Ok(()) };
    stage.delete(&pod.path())?;
    let is_stuck = stage.settle(case, |_| true)?.iter().any(|other| other.app == pod.app && other.is_refused);
    score.restarts += 1;
    score.restarts_at_risk += usize::from(is_stuck);
    ensure!(is_stuck == is_at_risk(pod), "{} is stuck after a restart: {is_stuck}\n{forecast:?}", pod.name);
    Ok(())
}

/// The disruption controller says what a budget allows, and the Eviction API whether a drain could begin.
pub fn judge_budgets(
    stage: &Stage,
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
            stage.api.get(&workload.budget_path())?["status"]["disruptionsAllowed"].as_u64().unwrap_or(0) as usize;
        let said = forecast.budgets.iter().find(|budget| *budget.name == workload.name).map(|budget| budget.effect);
        let is_right = match going.first() {
            Some(pod) if case.deed.removes_nodes() => {
                let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}});
                let path = format!("{}/eviction?dryRun=All", pod.path());
                let is_refused = stage.api.call(sandbox::Method::POST, &path, &eviction).is_err();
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
