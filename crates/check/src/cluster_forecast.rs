//! One cluster's forecast, and the findings that it gives.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use poolwright_forecast::{BudgetEffect, Fate, Forecast, PodFate, some_of};

use super::codes::{AT_RISK, BLOCKS, BROKEN, Code, LOST, OUTAGE, STRANDED, UNCERTAIN, UNKNOWN};
use super::report::{Origin, ReportedFinding};

pub(crate) struct ClusterForecast {
    /// Starts the headline: "Draining node-1".
    pub subject: String,
    pub cluster: Option<String>,
    /// The kubeconfig context through which the cluster was read.
    pub context: Option<String>,
    /// The changes that could disturb a pod.
    pub causes: Vec<Origin>,
    /// For each node, the positions in `causes` of the changes that affect it. All affect a node that is not listed.
    pub causes_by_node: HashMap<String, Vec<usize>>,
    pub status: ForecastStatus,
}

pub(crate) enum ForecastStatus {
    Known(Forecast),
    /// The reason, as a clause for the report.
    Unknown(String),
    NotAsked,
}

/// The part of a finding that is about one workload or one budget, and so can be waived by itself.
pub(crate) struct Concern<'a> {
    pub code: &'static Code,
    /// The workload or budget, as the finding's message lists it.
    pub label: String,
    /// Each as `namespace/name`.
    pub workloads: Vec<String>,
    /// The changes that affect the nodes of those workloads' pods.
    pub causes: Vec<&'a Origin>,
}

pub(crate) fn code_of_fate(fate: Fate) -> Option<&'static Code> {
    match fate {
        Fate::Stranded => Some(&STRANDED),
        Fate::Lost => Some(&LOST),
        Fate::Uncertain => Some(&UNCERTAIN),
        Fate::AtRisk => Some(&AT_RISK),
        Fate::Scales | Fate::Moves => None,
    }
}

pub(crate) fn code_of_effect(effect: BudgetEffect) -> &'static Code {
    match effect {
        BudgetEffect::Broken => &BROKEN,
        BudgetEffect::Blocks => &BLOCKS,
    }
}

impl ClusterForecast {
    pub(crate) fn concerns(&self) -> Vec<Concern<'_>> {
        match &self.status {
            ForecastStatus::Known(forecast) => self.concerns_in(forecast),
            ForecastStatus::Unknown(reason) => {
                let (label, causes) = (reason.trim_end_matches('.').to_owned(), self.causes.iter().collect());
                vec![Concern { code: &UNKNOWN, label, workloads: Vec::new(), causes }]
            }
            ForecastStatus::NotAsked => Vec::new(),
        }
    }

    fn concerns_in(&self, forecast: &Forecast) -> Vec<Concern<'_>> {
        let mut affected = BTreeMap::<(&str, &str), Vec<&PodFate>>::new();
        for pod in &forecast.pods {
            affected.entry((&pod.namespace, &pod.workload)).or_default().push(pod);
        }
        let concern = |code, label, namespace: &str, workloads: &[&str], fate: Option<Fate>| {
            let pods = workloads.iter().filter_map(|name| affected.get(&(namespace, *name))).flatten();
            let causes =
                self.causes_of(pods.copied().filter(|pod| fate.map_or(pod.fate != Fate::AtRisk, |it| pod.fate == it)));
            let workloads = workloads.iter().map(|name| format!("{namespace}/{name}")).collect();
            Concern { code, label, workloads, causes }
        };
        let fates = forecast.groups().into_iter().filter_map(|group| {
            let PodFate { namespace, workload, fate, .. } = group.example;
            let (code, label) = (code_of_fate(*fate)?, format!("{} of {namespace}/{workload}", group.count));
            Some(concern(code, label, namespace, &[workload], Some(*fate)))
        });
        let budgets = forecast.budgets.iter().map(|budget| {
            let workloads: Vec<&str> = budget.workloads.iter().map(|name| &**name).collect();
            let label = format!("{}/{}", budget.namespace, budget.name);
            concern(code_of_effect(budget.effect), label, &budget.namespace, &workloads, None)
        });
        let outages = forecast.outages.iter().map(|it| {
            concern(&OUTAGE, format!("{}/{}", it.namespace, it.workload), &it.namespace, &[&it.workload], None)
        });
        let unread =
            forecast.lacks_budgets.then(|| concern(&UNCERTAIN, "the disruption budgets".to_owned(), "", &[], None));
        unread.into_iter().chain(fates).chain(budgets).chain(outages).collect()
    }

    fn causes_of<'p>(&self, pods: impl Iterator<Item = &'p PodFate>) -> Vec<&Origin> {
        let reaching: Option<Vec<_>> = pods.map(|pod| self.causes_by_node.get(&*pod.node)).collect();
        let positions: BTreeSet<usize> = reaching.into_iter().flatten().flatten().copied().collect();
        match positions.is_empty() {
            true => self.causes.iter().collect(),
            false => positions.into_iter().filter_map(|position| self.causes.get(position)).collect(),
        }
    }
}

/// One finding for the concerns of one code. `forecast` is the position of their forecast in the report.
pub(crate) fn finding_of(code: &Code, concerns: &[&Concern], forecast: usize) -> ReportedFinding {
    let particulars = some_of(concerns.iter().map(|concern| concern.label.clone()), 3);
    let message = format!("{}: {particulars}. {}", code.reason.trim_end_matches('.'), code.cure);
    let origin = concerns.iter().flat_map(|concern| &concern.causes).next().copied().cloned();
    let workloads: BTreeSet<&String> = concerns.iter().flat_map(|concern| &concern.workloads).collect();
    ReportedFinding {
        forecast: Some(forecast),
        workloads: workloads.into_iter().cloned().collect(),
        ..ReportedFinding::about(origin.unwrap_or_default(), code.code.to_owned(), code.severity, message)
    }
}
