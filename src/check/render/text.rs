use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use poolwright_model::Severity;

use super::{one_line, severity_name, subject, summary, tally};
use crate::check::report::Report;

/// The stream drops the colours unless it is a terminal.
pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let bold = Style::new().bold();
    for finding in &report.findings {
        let colour = if finding.severity == Severity::Error { AnsiColor::Red } else { AnsiColor::Yellow };
        let (style, severity) = (colour.on_default().bold(), severity_name(finding.severity));
        writeln!(out, "{style}{severity}[{}]{style:#} {bold}{}{bold:#}", finding.code, one_line(&subject(finding)))?;
        if let Some(place) = &finding.place {
            writeln!(out, "  at {}:{}", place.file, place.line)?;
        }
        writeln!(out, "  {}\n", one_line(&finding.message))?;
    }
    for summary in report.forecasts.iter().map(summary) {
        writeln!(out, "{bold}{}{bold:#}", one_line(&summary.headline))?;
        summary.lines.iter().try_for_each(|line| writeln!(out, "  {}", one_line(line)))?;
        writeln!(out)?;
    }
    writeln!(out, "{}", tally(report))
}
