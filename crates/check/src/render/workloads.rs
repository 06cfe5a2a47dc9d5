//! A forecast with one row for each workload, the worst first.

use std::collections::HashMap;

use poolwright_forecast::{BudgetEffect, Fate, Forecast, PodFate};

use crate::cluster_forecast::{code_of_effect, code_of_fate};
use crate::codes::{Code, OUTAGE};

/// From the worst to the mildest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    Gone(Fate),
    Budget(BudgetEffect),
    Outage,
    Other(Fate),
    Allowed,
    None,
}

pub(super) struct WorkloadRow {
    /// `namespace/name`.
    pub workload: String,
    /// Such as "2 of 3 stranded", then "outage".
    pub what: Vec<String>,
    /// The reasons, each as a clause.
    pub why: Vec<String>,
    harm: Harm,
    pods: usize,
    /// Every affected pod is stranded or lost, so an outage needs no reason of its own.
    is_gone: bool,
    /// The workload's pods are down until the pool that replaces their pool is up.
    waits: bool,
}

pub(super) struct Workloads {
    pub rows: Vec<WorkloadRow>,
    /// The workloads whose pods only move, and that stay up meanwhile.
    pub movers: Vec<String>,
    pub moved_pods: usize,
}

struct RowBuilder<'a> {
    rows: Vec<WorkloadRow>,
    positions: HashMap<String, usize>,
    is_allowed: &'a dyn Fn(&Code, &str) -> bool,
}

impl RowBuilder<'_> {
    fn add(&mut self, namespace: &str, name: &str, harm: Harm, code: Option<&Code>, what: String) -> &mut WorkloadRow {
        let workload = format!("{namespace}/{name}");
        let is_allowed = code.is_some_and(|code| (self.is_allowed)(code, &workload));
        let position = *self.positions.entry(workload.clone()).or_insert_with(|| {
            let (what, why) = Default::default();
            self.rows.push(WorkloadRow { workload, what, why, harm: Harm::None, pods: 0, is_gone: true, waits: false });
            self.rows.len() - 1
        });
        let row = &mut self.rows[position];
        row.harm = row.harm.min(if is_allowed { Harm::Allowed } else { harm });
        row.what.push(if is_allowed { format!("{what} (allowed)") } else { what });
        row
    }
}

/// `is_allowed` tells whether a workload's finding of some code was waived.
pub(super) fn of(forecast: &Forecast, is_allowed: &dyn Fn(&Code, &str) -> bool) -> Workloads {
    let mut builder = RowBuilder { rows: Vec::new(), positions: HashMap::new(), is_allowed };
    for group in forecast.groups() {
        let PodFate { namespace, workload, workload_size, fate, reason, .. } = group.example;
        let code = code_of_fate(*fate);
        let harm = match fate {
            Fate::Stranded | Fate::Lost => Harm::Gone(*fate),
            _ if group.merely_moves => Harm::None,
            _ => Harm::Other(*fate),
        };
        let row = builder.add(namespace, workload, harm, code, format!("{} of {workload_size} {fate}", group.count));
        row.why.extend((!group.merely_moves).then(|| reason.to_string()));
        row.pods += group.count;
        row.waits |= group.example.is_late;
        row.is_gone &= matches!(harm, Harm::Gone(_));
    }
    for outage in &forecast.outages {
        let row = builder.add(&outage.namespace, &outage.workload, Harm::Outage, Some(&OUTAGE), "outage".to_owned());
        // The reason of a pod that waits for its pool already explains the outage.
        row.why.extend((!row.is_gone && !row.waits).then(|| outage.reason.to_owned()));
    }
    for budget in &forecast.budgets {
        let kind = budget.kind().to_lowercase();
        let name = format!("{kind} {}", budget.name);
        let effect = match budget.effect {
            BudgetEffect::Broken => "is broken",
            BudgetEffect::Blocks => "stalls the drain",
        };
        // The budget's reason is shown once, with its name, in the row of its first workload.
        for (position, workload) in budget.workloads.iter().enumerate() {
            let (harm, code) = (Harm::Budget(budget.effect), code_of_effect(budget.effect));
            let what = format!("{} {effect}", if position == 0 { &kind } else { &name });
            let row = builder.add(&budget.namespace, workload, harm, Some(code), what);
            row.why.extend((position == 0).then(|| format!("{name}: {}", budget.reason)));
        }
    }
    let (movers, mut rows): (Vec<_>, Vec<_>) = builder.rows.into_iter().partition(|row| row.harm == Harm::None);
    rows.sort_by_key(|row| row.harm);
    let moved_pods = movers.iter().map(|row| row.pods).sum();
    Workloads { rows, movers: movers.into_iter().map(|row| row.workload).collect(), moved_pods }
}

impl Workloads {
    /// Orders clusters by their worst workload.
    pub(super) fn rank(&self) -> impl Ord + use<> {
        self.rows.first().map_or(Harm::None, |row| row.harm)
    }
}
