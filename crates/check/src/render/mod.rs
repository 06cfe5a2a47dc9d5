//! A report as text, JSON, SARIF or Markdown.

mod json;
mod markdown;
mod markdown_text;
mod outline;
mod sarif;
#[cfg(test)]
mod tests;
mod text;
mod workloads;

use std::io;

use poolwright_model::Severity;

use super::report::{Report, ReportedFinding};
use super::resource_types::ResourceTypes;

/// A form in which a report can be written.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// For a terminal, with ANSI colours that the caller strips elsewhere.
    Text,
    /// For programs, with every affected pod.
    Json,
    /// SARIF 2.1.0, for code scanning.
    Sarif,
    /// Short enough for a comment on a pull request.
    Markdown,
}

impl Format {
    /// The report as UTF-8. `types` supplies the descriptions of the rules that SARIF lists.
    pub fn render(self, report: &Report, types: &ResourceTypes) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        match self {
            Self::Text => text::write(report, &mut out),
            Self::Json => json::write(report, &mut out),
            Self::Sarif => sarif::write(report, types, &mut out),
            Self::Markdown => markdown::write(report, &mut out),
        }?;
        Ok(out)
    }
}

/// `error`, `warning` or `note`, as the reports spell it.
pub fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "note",
    }
}

/// A plan's text must not move a terminal's cursor, start a line of its own or reorder what is around it.
fn one_line(text: &str) -> String {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(is_unsafe, "\u{fffd}")
}

fn subject(report: &Report, finding: &ReportedFinding) -> String {
    let subject = match (&*finding.origin.address, &finding.path) {
        ("", _) if finding.forecast.is_some() => "the selected nodes".to_owned(),
        ("", _) => "the plan".to_owned(),
        (address, path) if path.0.is_empty() => address.to_owned(),
        (address, path) => format!("{address}: {path}"),
    };
    match report.plan_of(&finding.origin) {
        Some(plan) => format!("{subject} ({plan})"),
        None => subject,
    }
}
