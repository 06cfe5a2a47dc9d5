use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use poolwright_forecast::{counted, some_of};
use poolwright_model::Severity;

use super::outline::{ClusterOutline, Outline, is_raised};
use super::workloads::WorkloadRow;
use super::{one_line, severity_name, subject};
use crate::report::{Report, ReportedFinding};

const BOLD: Style = Style::new().bold();
const MOST_ROWS: usize = 30;
const MOVERS_NAMED: usize = 6;

/// Always writes colours. The caller strips them unless the output is a terminal.
pub(super) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let outline = Outline::of(report);
    writeln!(out, "{BOLD}Poolwright: {}.{BOLD:#} {}", outline.summary, one_line(&outline.coverage))?;
    for alike in &outline.findings {
        writeln!(out)?;
        for finding in alike {
            writeln!(out, "{} {BOLD}{}{BOLD:#}", label(finding), one_line(&subject(report, finding)))?;
            if let Some(location) = &finding.location {
                writeln!(out, "  at {}:{}", one_line(&location.file), location.line)?;
            }
        }
        writeln!(out, "  {}", one_line(&alike[0].message))?;
    }
    outline.clusters.iter().try_for_each(|cluster| write_cluster(cluster, out))?;
    if !outline.notices.is_empty() {
        writeln!(out)?;
        outline.notices.iter().try_for_each(|notice| writeln!(out, "{}", one_line(notice)))?;
    }
    for (title, entries) in [("Allowed", &outline.allowed), ("Undecided, as a value is not known", &outline.undecided)]
    {
        if !entries.is_empty() {
            writeln!(out, "\n{BOLD}{title}{BOLD:#}")?;
            entries.iter().try_for_each(|(code, rest)| writeln!(out, "  {code} for {}", one_line(rest)))?;
        }
    }
    Ok(())
}

fn label(finding: &ReportedFinding) -> String {
    let colour = match finding.severity {
        _ if finding.fails => AnsiColor::Red,
        Severity::Note => AnsiColor::Cyan,
        Severity::Error | Severity::Warning => AnsiColor::Yellow,
    };
    let (style, raised) = (colour.on_default().bold(), if is_raised(finding) { " (fails)" } else { "" });
    format!("{style}{}[{}]{raised}{style:#}", severity_name(finding.severity), finding.code)
}

fn write_cluster(cluster: &ClusterOutline, out: &mut impl Write) -> io::Result<()> {
    let ClusterOutline { title, headline, workloads, cures, notes } = cluster;
    writeln!(out, "\n{BOLD}{}{BOLD:#}\n{}", one_line(title), one_line(headline))?;
    for WorkloadRow { workload, what, why, .. } in workloads.rows.iter().take(MOST_ROWS) {
        let head = one_line(&format!("{workload}: {}", what.join(", ")));
        match &why[..] {
            [only] => writeln!(out, "  {head}: {}", one_line(only))?,
            _ => {
                writeln!(out, "  {head}{}", String::from_iter(why.iter().map(|it| format!("\n    {}", one_line(it)))))?
            }
        }
    }
    if let Some(more @ 1..) = workloads.rows.len().checked_sub(MOST_ROWS) {
        writeln!(out, "  and {}, which `--format json` lists", counted(more, "more workload"))?;
    }
    if !workloads.movers.is_empty() {
        let names = some_of(workloads.movers.iter().cloned(), MOVERS_NAMED);
        writeln!(out, "  {} moved: {}", counted(workloads.moved_pods, "pod"), one_line(&names))?;
    }
    notes.iter().try_for_each(|note| writeln!(out, "  {}", one_line(note)))?;
    let advice = |cure: &Option<&str>| cure.map(|cure| format!(" {cure}")).unwrap_or_default();
    cures.iter().try_for_each(|(finding, cure)| writeln!(out, "{}{}", label(finding), advice(cure)))
}
