use std::collections::BTreeSet;
use std::io::{self, Write};

use jiff::civil::Date;
use poolwright_forecast::Forecast;
use poolwright_model::Severity;
use serde::Serialize;

use crate::cluster_forecast::ForecastStatus;
use crate::report::{self, Checked, Report};

#[derive(Serialize)]
struct Document<'a> {
    format_version: u32,
    summary: Summary,
    findings: Vec<FindingEntry<'a>>,
    allowed: Vec<Allowed<'a>>,
    undecided: Vec<Undecided<'a>>,
    policies: &'a BTreeSet<String>,
    notices: &'a [String],
    forecast: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Summary {
    fails: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<usize>,
    errors: usize,
    warnings: usize,
    notes: usize,
    allowed: usize,
    undecided: usize,
}

#[derive(Serialize)]
struct Undecided<'a> {
    code: &'a str,
    address: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<&'a str>,
}

#[derive(Serialize)]
struct FindingEntry<'a> {
    code: &'a str,
    severity: Severity,
    address: &'a str,
    argument: String,
    message: &'a str,
    fails: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    workloads: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
}

#[derive(Serialize)]
struct Allowed<'a> {
    #[serde(flatten)]
    finding: FindingEntry<'a>,
    reason: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<Date>,
}

#[derive(Serialize)]
struct Entry<'a> {
    addresses: Vec<&'a str>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    plans: BTreeSet<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a str>,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(flatten)]
    forecast: &'a Forecast,
}

fn finding<'a>(report: &'a Report, finding: &'a report::ReportedFinding) -> FindingEntry<'a> {
    FindingEntry {
        code: &finding.code,
        severity: finding.severity,
        address: &finding.origin.address,
        argument: finding.path.argument(),
        message: &finding.message,
        fails: finding.fails,
        workloads: &finding.workloads,
        plan: report.plan_of(&finding.origin),
        file: finding.location.as_ref().map(|location| &*location.file),
        line: finding.location.as_ref().map(|location| location.line),
    }
}

pub(super) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let summary = Summary {
        fails: report.fails(),
        changes: if let Checked::Plans { changes, .. } = report.checked { Some(changes) } else { None },
        errors: report.count(Severity::Error),
        warnings: report.count(Severity::Warning),
        notes: report.count(Severity::Note),
        allowed: report.allowed.len(),
        undecided: report.undecided.len(),
    };
    let allowed = report.allowed.iter().map(|allowed| Allowed {
        finding: finding(report, &allowed.finding),
        reason: &allowed.reason,
        until: allowed.until,
    });
    let undecided = report.undecided.iter().map(|report::Undecided { code, origin }| Undecided {
        code,
        address: &origin.address,
        plan: report.plan_of(origin),
    });
    let none = Forecast::default();
    let forecast = report.forecasts.iter().map(|entry| {
        let (status, reason, forecast) = match &entry.status {
            ForecastStatus::Known(forecast) => ("known", None, forecast),
            ForecastStatus::Unknown(reason) => ("unknown", Some(&**reason), &none),
            ForecastStatus::NotAsked => ("unknown", Some("no --kubeconfig was given"), &none),
        };
        Entry {
            addresses: entry.causes.iter().map(|cause| &*cause.address).collect(),
            plans: entry.causes.iter().filter_map(|cause| report.plan_of(cause)).collect(),
            cluster: entry.cluster.as_deref(),
            context: entry.context.as_deref(),
            status,
            reason,
            forecast,
        }
    });
    let document = Document {
        format_version: 1,
        summary,
        findings: report.findings.iter().map(|it| finding(report, it)).collect(),
        allowed: allowed.collect(),
        undecided: undecided.collect(),
        policies: &report.policies,
        notices: &report.notices,
        forecast: forecast.collect(),
    };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}
