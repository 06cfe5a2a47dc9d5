//! A report as text, JSON, SARIF or Markdown.

mod json;
mod markdown;
mod sarif;
mod text;

use std::io::{self, Write};

use poolwright_forecast::Summary;
use poolwright_model::Severity;

use super::report::{ClusterForecast, Finding, Report, Status, some_of};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// For people, in colour on a terminal
    Text,
    /// For programs, with every affected pod
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// For a comment on a pull request
    Markdown,
}

impl Format {
    pub fn write(self, report: &Report, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Text => text::write(report, out),
            Self::Json => json::write(report, out),
            Self::Sarif => sarif::write(report, out),
            Self::Markdown => markdown::write(report, out),
        }
    }
}

pub fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
    }
}

/// A plan's text must not move a terminal's cursor, start a line of its own or reorder what is around it.
fn one_line(text: &str) -> String {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(is_unsafe, "\u{fffd}")
}

fn subject(finding: &Finding) -> String {
    match (finding.address(), &finding.path) {
        ("", _) => "the plan".to_owned(),
        (address, path) if path.0.is_empty() => address.to_owned(),
        (address, path) => format!("{address}: {path}"),
    }
}

fn summary(entry: &ClusterForecast) -> Summary {
    let subject = format!("Changing {}", some_of(entry.addresses()));
    let unknown = |line| Summary { headline: format!("{subject} has an unknown impact on pods"), lines: vec![line] };
    match &entry.status {
        Status::Known(forecast) => forecast.summary(&subject),
        Status::Unknown(reason) => unknown(format!("No forecast could be made: {}.", reason.trim_end_matches('.'))),
        Status::NotAsked => unknown("Add `--kubeconfig FILE` for a forecast.".to_owned()),
    }
}

fn tally(report: &Report) -> String {
    let counted = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let [errors, warnings] =
        [Severity::Error, Severity::Warning].map(|it| counted(report.count(it), severity_name(it)));
    format!("{} checked: {errors}, {warnings}.", counted(report.checked, "change"))
}
