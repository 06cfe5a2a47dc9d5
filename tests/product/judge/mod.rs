//! The real scheduler and controllers as the forecast's judge: forecast, make the change, compare.
//!
//! `POOLWRIGHT_JUDGE=500` sets the number of clusters, and `POOLWRIGHT_JUDGE=17..18` picks seeds.

mod generate;
mod stage;

use std::collections::BTreeSet;
use std::ops::Range;

use poolwright_forecast::{BudgetEffect, Change, Drain, Edit, Fate, Forecast, Method, Pool, Pools, forecast};
use poolwright_model::{Effect, Taint};
use poolwright_testkit::sandbox::{self, ControlPlane};
use poolwright_testkit::{Context, Kubernetes, Result, Trial, ensure, kit, test};
use serde_json::json;

use self::generate::{Case, Controller, Deed, HOST, Node, POOL, TARGET, Workload};
use self::stage::{Pod, Stage};

const CLUSTERS_IN_THE_SUITE: u64 = 32;

#[derive(Debug, Default)]
struct Score {
    clusters: usize,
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

pub fn tests() -> [Trial; 1] {
    [test("judge::the_scheduler_agrees_with_the_forecast", || {
        let plane = kit().runtime.block_on(ControlPlane::start(&kit().control_plane_programs()?))?;
        let stage = Stage::new(Kubernetes::new(plane.access())?)?;
        let (mut score, mut faults) = (Score::default(), Vec::new());
        for seed in seeds()? {
            let mut case = generate::case(seed);
            if let Err(fault) = judge(&stage, &mut case, &mut score) {
                eprintln!("seed {seed}, {:?}: {fault:#}", case.deed);
                faults.push(seed);
            }
            stage.clear(&case)?;
            score.clusters += 1;
            if score.clusters % 50 == 0 {
                println!("{score:?}");
            }
        }
        println!("{score:#?}");
        ensure!(faults.is_empty(), "the forecast was wrong for the seeds {faults:?}");
        Ok(())
    })]
}

fn seeds() -> Result<Range<u64>> {
    let Ok(seeds) = std::env::var("POOLWRIGHT_JUDGE") else { return Ok(0..CLUSTERS_IN_THE_SUITE) };
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    Ok(first.parse()?..end.parse().context("POOLWRIGHT_JUDGE takes a count or a range, such as 500 or 17..18")?)
}

fn new_taints(case: &Case) -> Vec<Taint> {
    let effects: &[Effect] = match case.deed {
        Deed::EvictFromPool | Deed::EvictFromNode if case.has_brief_tolerations => {
            &[Effect::NoExecute, Effect::NoSchedule]
        }
        Deed::EvictFromPool | Deed::EvictFromNode => &[Effect::NoExecute],
        Deed::BarPool => &[Effect::NoSchedule],
        _ => &[],
    };
    effects.iter().map(|&effect| Taint { key: "new".into(), value: "yes".into(), effect }).collect()
}

fn targets(case: &Case) -> Vec<&Node> {
    let count = if case.deed == Deed::EvictFromNode { 1 } else { usize::MAX };
    case.nodes.iter().filter(|node| node.pool == TARGET).take(count).collect()
}

fn change(case: &Case) -> Change {
    let mut before = Pool { name: Some(TARGET.into()), ..Pool::default() };
    before.shape.labels.insert("disk".into(), "ssd".into());
    let mut after = before.clone();
    after.shape.taints = new_taints(case);
    let drain = Drain::HonoursBudgets;
    let method = match case.deed {
        Deed::DeletePool => return Change::DeletePool { name: TARGET.into(), drain },
        Deed::EvictFromNode => {
            let edit = Edit::between(&before.shape, &after.shape);
            return Change::EditNode { node: case.nodes[0].name.clone(), edit };
        }
        Deed::EvictFromPool | Deed::BarPool => Method::InPlace,
        Deed::UnlabelPool => {
            after.shape.labels.clear();
            Method::InPlace
        }
        Deed::RecreatePool => {
            after.shape.labels.insert("disk".into(), "hdd".into());
            Method::Recreate
        }
    };
    Change::UpdatePool { before: before.into(), after: after.into(), method, drain }
}

/// Does to the Nodes what a cloud would. Where they go, their pods are deleted with them.
fn carry_out(stage: &Stage, case: &Case, pods: &[Pod]) -> Result<()> {
    for node in targets(case) {
        let path = format!("/api/v1/nodes/{}", node.name);
        match case.deed {
            Deed::UnlabelPool => stage.patch(&path, json!({"metadata": {"labels": {"disk": null}}}))?,
            Deed::DeletePool | Deed::RecreatePool => stage.delete(&path)?,
            _ => stage.patch(&path, json!({"spec": {"taints": new_taints(case)}}))?,
        }
        if case.deed == Deed::RecreatePool {
            let mut new = Node { name: format!("{}-new", node.name), ..node.clone() };
            new.labels.extend([(HOST, new.name.clone()), ("disk", "hdd".into())]);
            stage.add_node(&new, case.limits_volumes)?;
        }
    }
    stage.await_scheduler()?;
    let mut homeless = pods.iter().filter(|pod| removes_nodes(case) && is_on_target(case, pod));
    homeless.try_for_each(|pod| stage.delete(&pod.path()))
}

fn removes_nodes(case: &Case) -> bool {
    matches!(case.deed, Deed::DeletePool | Deed::RecreatePool)
}

fn is_on_target(case: &Case, pod: &Pod) -> bool {
    targets(case).iter().any(|node| Some(&node.name) == pod.node.as_ref())
}

fn has(pods: &[Pod], name: &str) -> bool {
    pods.iter().any(|pod| pod.name == name)
}

fn judge(stage: &Stage, case: &mut Case, score: &mut Score) -> Result<()> {
    let before = stage.build(case)?;
    let case = &*case;
    let pools = Pools { labels: vec![POOL.into()], pools: Vec::new() };
    let forecast = forecast(&stage.snapshot()?, &pools, &[change(case)]);
    let foretold: BTreeSet<&str> =
        forecast.pods.iter().filter(|it| it.fate != Fate::AtRisk).map(|it| &*it.name).collect();
    judge_budgets(stage, case, &before, &foretold, &forecast, score)?;

    carry_out(stage, case, &before)?;
    let mut after = stage.settle(case, |pods| !foretold.iter().any(|name| has(pods, name)))?;
    // The taint controller can be ahead of the scheduler, which may then have sent a replacement straight back.
    let early: Vec<_> = after.iter().filter(|pod| !has(&before, &pod.name) && is_on_target(case, pod)).collect();
    if !early.is_empty() && !removes_nodes(case) {
        early.iter().try_for_each(|pod| stage.delete(&pod.path()))?;
        after = stage.settle(case, |_| true)?;
    }
    let after = stage.settle_for_good(case, after)?;

    let is_daemon =
        |pod: &Pod| case.workloads.iter().any(|it| it.name == pod.app && it.controller == Controller::DaemonSet);
    let gone = before.iter().filter(|pod| !has(&after, &pod.name));
    let gone = gone.filter(|pod| !(removes_nodes(case) && is_daemon(pod)));
    let evicted: BTreeSet<&str> = gone.map(|pod| &*pod.name).collect();
    ensure!(evicted == foretold, "evicted {evicted:?}, but foretold {foretold:?}");
    score.evicted += evicted.len();

    for workload in &case.workloads {
        judge_fates(case, workload, &forecast, &after, score)
            .with_context(|| format!("{workload:?}\n{forecast:?}\n{after:?}"))?;
    }
    judge_a_restart(stage, case, &forecast, &after, score)
}

/// A pod that names a node which has gone is bound to it all the same.
fn is_homeless(case: &Case, pod: &Pod) -> bool {
    pod.is_refused || (removes_nodes(case) && is_on_target(case, pod))
}

fn judge_fates(case: &Case, workload: &Workload, forecast: &Forecast, after: &[Pod], score: &mut Score) -> Result<()> {
    let said =
        |workload: &Workload, fate| forecast.with_fate(fate).filter(|pod| *pod.workload == workload.name).count();
    let replaced = |workload: &Workload| said(workload, Fate::Moves) + said(workload, Fate::Stranded);
    ensure!(said(workload, Fate::Uncertain) == 0, "a pod is uncertain, although all that it asks for is modelled");
    if workload.controller != Controller::ReplicaSet {
        ensure!(replaced(workload) == 0, "a pod that nothing recreates is not lost");
        return Ok(());
    }
    ensure!(said(workload, Fate::Lost) == 0, "a pod of a ReplicaSet is lost");

    let stranded = after.iter().filter(|pod| pod.app == workload.name && is_homeless(case, pod)).count();
    let foretold = said(workload, Fate::Stranded);
    // New nodes bring new daemons, which race the replacements for room.
    let is_placed_too = |other: &Workload| {
        replaced(other) > 0 || (case.deed == Deed::RecreatePool && other.controller == Controller::DaemonSet)
    };
    let mut rivals = case.workloads.iter().filter(|other| other.name != workload.name && is_placed_too(other));
    let is_order_free =
        !workload.huddles && !rivals.any(|other| other.ties.iter().any(|tie| workload.ties.contains(tie)));
    score.replaced += replaced(workload);
    score.order_free += if is_order_free { replaced(workload) } else { 0 };
    score.said_to_move += said(workload, Fate::Moves);
    score.said_to_move_but_stranded += stranded.saturating_sub(foretold);
    score.said_stranded_but_moved += foretold.saturating_sub(stranded);
    ensure!(!is_order_free || stranded == foretold, "{stranded} stranded, but {foretold} foretold");
    Ok(())
}

/// Restarts one pod that the change left running, one said to be at risk if there is any.
fn judge_a_restart(stage: &Stage, case: &Case, forecast: &Forecast, after: &[Pod], score: &mut Score) -> Result<()> {
    let is_at_risk = |pod: &Pod| forecast.with_fate(Fate::AtRisk).any(|it| *it.name == pod.name);
    let is_replicated =
        |pod: &Pod| case.workloads.iter().any(|it| it.name == pod.app && it.controller == Controller::ReplicaSet);
    let candidates = after.iter().filter(|pod| is_on_target(case, pod) && is_replicated(pod));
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
fn judge_budgets(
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
            Some(pod) if removes_nodes(case) => {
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
