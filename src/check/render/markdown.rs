use std::io::{self, Write};

use super::{one_line, severity_name, subject, summary, tally};
use crate::check::report::Report;

/// GitHub refuses a comment of more than 65,536 characters.
const LONGEST: usize = 60_000;

/// A code span, in which nothing is markup, a link or a mention.
fn code(text: &str) -> String {
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{padding}{}{padding}{fence}", one_line(text))
}

/// A sentence, in which each word that could be read as more than text becomes a code span.
fn prose(text: &str) -> String {
    let is_plain = |word: &str| word.chars().all(|letter| letter.is_alphanumeric() || "-,;'\"%()".contains(letter));
    let word = |word: &str| {
        let (stem, end) = word.split_at(word.trim_end_matches(['.', ',', ':', ';']).len());
        if is_plain(stem) { word.to_owned() } else { code(stem) + end }
    };
    let parts = text.split('`').enumerate().filter(|(_, part)| !part.is_empty()).map(|(position, part)| {
        if position % 2 == 1 { code(part) } else { part.split(' ').map(word).collect::<Vec<_>>().join(" ") }
    });
    // Two spans that touched would read as one longer fence.
    parts.fold(String::new(), |text, part| {
        let gap = if text.ends_with('`') && part.starts_with('`') { " " } else { "" };
        text + gap + &part
    })
}

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "### Poolwright\n\n{}", tally(report))?;
    let forecasts = report.forecasts.iter().map(summary).map(|summary| {
        let lines: String = summary.lines.iter().map(|line| format!("- {}\n", prose(line))).collect();
        format!("\n#### {}\n\n{lines}", prose(&summary.headline))
    });
    let findings = report.findings.iter().map(|finding| {
        let place = finding.place.as_ref().map(|it| format!(" at {}", code(&format!("{}:{}", it.file, it.line))));
        let (severity, subject) = (severity_name(finding.severity), code(&subject(finding)));
        let (rule, message) = (code(&finding.code), prose(&finding.message));
        format!("\n**{severity}** {rule} in {subject}{}: {message}\n", place.unwrap_or_default())
    });
    let (mut written, mut left_out) = (0, 0);
    for part in findings.chain(forecasts) {
        if written + part.len() > LONGEST {
            left_out += 1;
        } else {
            written += part.len();
            out.write_all(part.as_bytes())?;
        }
    }
    if left_out > 0 {
        writeln!(out, "\n{left_out} more did not fit. `--format text` shows them all.")?;
    }
    Ok(())
}
