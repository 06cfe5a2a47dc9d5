//! The content and order of the reports for people. The text and Markdown formats only lay it out.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use poolwright_forecast::{Forecast, counted, some_of};
use poolwright_model::Severity;

use super::workloads::{self, Workloads};
use super::{severity_name, subject};
use crate::cluster_forecast::{ClusterForecast, ForecastStatus};
use crate::codes::{Code, FORECAST_CODES, INCONCLUSIVE_CODES, OUTAGE};
use crate::report::{Allowed, Checked, Report, ReportedFinding};

pub(super) struct Outline<'a> {
    /// Such as "failed with 1 error and 2 warnings".
    pub summary: String,
    /// A sentence that says what was checked, and what was not.
    pub coverage: String,
    /// The findings that no forecast gave, failing ones first. Each group has one code and message, and is not empty.
    pub findings: Vec<Vec<&'a ReportedFinding>>,
    pub clusters: Vec<ClusterOutline<'a>>,
    /// Sentences about the gate's settings and a missing `--kubeconfig`.
    pub notices: Vec<String>,
    /// Each waived finding's code, and the rest of a sentence.
    pub allowed: Vec<(&'a str, String)>,
    /// Each undecided rule's code, and the addresses.
    pub undecided: Vec<(&'a str, String)>,
}

pub(super) struct ClusterOutline<'a> {
    pub title: String,
    pub headline: String,
    pub workloads: Workloads,
    /// The cluster's findings, each with its cure unless an earlier cluster shows that cure.
    pub cures: Vec<(&'a ReportedFinding, Option<&'static str>)>,
    pub notes: &'a [String],
}

impl<'a> Outline<'a> {
    pub(super) fn of(report: &'a Report) -> Self {
        let asked =
            report.forecasts.iter().enumerate().filter(|(_, it)| !matches!(it.status, ForecastStatus::NotAsked));
        let mut clusters: Vec<_> = asked.map(|(position, entry)| cluster(report, position, entry)).collect();
        clusters.sort_by_key(|it| (!it.cures.iter().any(|(finding, _)| finding.fails), it.workloads.rank()));
        let mut advised = HashSet::new();
        for (finding, cure) in clusters.iter_mut().flat_map(|cluster| &mut cluster.cures) {
            *cure = cure.filter(|_| advised.insert(&finding.code));
        }

        let unasked = report.forecasts.iter().filter(|entry| matches!(entry.status, ForecastStatus::NotAsked));
        let addresses = some_of(unasked.flat_map(|entry| &entry.causes).map(|cause| cause.address.clone()), 3);
        let unasked = (!addresses.is_empty()).then(|| {
            format!("Changing {addresses} has an unknown impact on pods. Add `--kubeconfig FILE` for a forecast.")
        });

        let mut undecided = BTreeMap::<&str, BTreeSet<&String>>::new();
        report.undecided.iter().for_each(|it| _ = undecided.entry(&it.code).or_default().insert(&it.origin.address));
        Self {
            summary: summary(report),
            coverage: coverage(report),
            findings: alike(report),
            clusters,
            notices: unasked.into_iter().chain(report.notices.iter().cloned()).collect(),
            allowed: report.allowed.iter().map(|it| (&*it.finding.code, justification(report, it))).collect(),
            undecided: undecided.into_iter().map(|(code, all)| (code, some_of(all.into_iter().cloned(), 3))).collect(),
        }
    }
}

/// Whether a finding fails only because the gate says so, which its severity does not show.
pub(super) fn is_raised(finding: &ReportedFinding) -> bool {
    finding.fails && finding.severity != Severity::Error
}

fn summary(report: &Report) -> String {
    let is_unknown = |entry: &ClusterForecast| matches!(entry.status, ForecastStatus::Unknown(_));
    let outcome = match report.fails() {
        true => "failed",
        false if report.lacks_gated_forecast || report.forecasts.iter().any(is_unknown) => "inconclusive",
        false if report.findings.iter().any(|it| INCONCLUSIVE_CODES.iter().any(|gap| gap.code == it.code)) => {
            "inconclusive"
        }
        false => "passed",
    };
    let counts = [Severity::Error, Severity::Warning, Severity::Note].map(|it| (report.count(it), severity_name(it)));
    let counts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(*count, noun)).collect();
    let summary = match &counts[..] {
        [] => format!("{outcome} with no findings"),
        [only] => format!("{outcome} with {only}"),
        [first @ .., last] => format!("{outcome} with {} and {last}", first.join(", ")),
    };
    match report.findings.iter().filter(|it| it.code == OUTAGE.code).map(|it| it.workloads.len()).sum() {
        0 => summary,
        down => format!("{summary}; {} would go down", counted(down, "workload")),
    }
}

fn coverage(report: &Report) -> String {
    let total = match &report.checked {
        Checked::Plans { names, changes } if names.len() > 1 => {
            format!("{} checked in {} plans", counted(*changes, "change"), names.len())
        }
        Checked::Plans { changes, .. } => format!("{} checked", counted(*changes, "change")),
        Checked::Nodes(nodes) => format!("{} checked", counted(nodes.unwrap_or(0), "node")),
    };
    let unforeseen = report.forecasts.iter().filter(|entry| !matches!(entry.status, ForecastStatus::Known(_))).count();
    let gaps = [
        (report.allowed.len(), "finding", "allowed"),
        (report.undecided.len(), "rule", "undecided"),
        (unforeseen, "cluster", "not forecast"),
    ];
    let gaps = gaps.into_iter().filter(|(count, ..)| *count > 0);
    let text = gaps.fold(total, |text, (count, noun, state)| format!("{text}, {} {state}", counted(count, noun)));
    match report.policies.is_empty() {
        true => text + ".",
        false => format!("{text}. Policy: {}.", some_of(report.policies.iter().cloned(), 3)),
    }
}

fn alike(report: &Report) -> Vec<Vec<&ReportedFinding>> {
    let (mut groups, mut positions) = (Vec::<Vec<&ReportedFinding>>::new(), HashMap::new());
    for finding in report.findings.iter().filter(|finding| finding.forecast.is_none()) {
        let position = *positions.entry((&finding.code, &finding.message, finding.fails)).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[position].push(finding);
    }
    groups.sort_by_key(|group| !group[0].fails);
    groups
}

fn justification(report: &Report, Allowed { finding, reason, until }: &Allowed) -> String {
    let about = match finding.workloads.is_empty() {
        true => subject(report, finding),
        false => some_of(finding.workloads.iter().cloned(), 3),
    };
    let until = until.map(|day| format!(", until {day}")).unwrap_or_default();
    format!("{about}{until}: {}", reason.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn cluster<'a>(report: &'a Report, position: usize, entry: &'a ClusterForecast) -> ClusterOutline<'a> {
    let title = match (&entry.cluster, &entry.context) {
        (Some(cluster), Some(context)) if cluster != context => format!("Cluster {cluster} (context {context})"),
        (Some(cluster), _) => format!("Cluster {cluster}"),
        (None, Some(context)) => format!("Context {context}"),
        (None, None) => "Forecast".to_owned(),
    };
    let plans: BTreeSet<_> = entry.causes.iter().filter_map(|cause| report.plan_of(cause)).collect();
    let title = match plans.is_empty() {
        true => title,
        false => format!("{title}, in {}", some_of(plans.into_iter().map(str::to_owned), 3)),
    };
    let is_own = |finding: &&ReportedFinding| finding.forecast == Some(position);
    let keys = |findings: Vec<&'a ReportedFinding>| -> HashSet<(&str, &str)> {
        findings.into_iter().flat_map(|it| it.workloads.iter().map(|workload| (&*it.code, &**workload))).collect()
    };
    let own: Vec<_> = report.findings.iter().filter(is_own).collect();
    let (open, waived) =
        (keys(own.clone()), keys(report.allowed.iter().map(|it| &it.finding).filter(is_own).collect()));
    let is_allowed =
        |code: &Code, name: &str| waived.contains(&(code.code, name)) && !open.contains(&(code.code, name));
    let with_cure = |code: &Code| Some((*own.iter().find(|finding| finding.code == code.code)?, Some(code.cure)));

    let (headline, workloads, notes) = match &entry.status {
        ForecastStatus::Known(found) => {
            (found.headline(&entry.subject), workloads::of(found, &is_allowed), &found.notes[..])
        }
        status => {
            let reason =
                if let ForecastStatus::Unknown(reason) = status { reason.trim_end_matches('.') } else { "not asked" };
            let headline = format!("{} has an unknown impact on pods: {reason}", entry.subject);
            (headline, workloads::of(&Forecast::default(), &is_allowed), &[][..])
        }
    };
    let cures = FORECAST_CODES.into_iter().filter_map(with_cure).collect();
    ClusterOutline { title, headline: headline + ".", workloads, cures, notes }
}
