use std::collections::BTreeMap;
use std::io::{self, Write};

use poolwright_forecast::{counted, some_of};

use super::markdown_text::{cell, code, prose};
use super::outline::{ClusterOutline, Outline, is_raised};
use super::workloads::WorkloadRow;
use super::{severity_name, subject};
use crate::report::{Report, ReportedFinding};

/// GitHub refuses a comment of more than 65,536 characters, and a bot may add some of its own.
const LONGEST: usize = 60_000;
/// Findings or table rows beyond this number are folded into a `<details>` element.
const MOST_OPEN: usize = 10;
const MOST_IN_A_CELL: usize = 6;
const FEW: usize = 3;
const TABLE_HEAD: &str = "| workload | what happens | why |\n| --- | --- | --- |\n";

/// Lines under one heading. If the comment gets too long, the last ones are left out and counted.
struct Block {
    head: String,
    /// Each line, with the number of findings or workloads that it stands for.
    lines: Vec<(String, usize)>,
    noun: &'static str,
    is_folded: bool,
}

impl Block {
    const FOLD_END: &str = "\n</details>\n";

    fn open(head: &str, noun: &'static str, lines: impl IntoIterator<Item = String>) -> Self {
        let lines = lines.into_iter().map(|line| (line + "\n", 1)).collect();
        Self { head: format!("\n{head}"), lines, noun, is_folded: false }
    }

    /// `summary` is not escaped, so it must not contain user input.
    fn folded(self, summary: &str) -> Self {
        Self { head: format!("\n<details><summary>{summary}</summary>\n{}", self.head), is_folded: true, ..self }
    }

    /// The first lines stay open, and the rest are folded.
    fn split(mut self, open: usize) -> [Self; 2] {
        let lines = self.lines.split_off(open.min(self.lines.len()));
        let summary = counted(lines.iter().map(|(_, count)| count).sum(), &format!("more {}", self.noun));
        let rest = Self { head: self.head.clone(), lines, ..self }.folded(&summary);
        [self, rest]
    }
}

pub(super) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let outline = Outline::of(report);
    writeln!(out, "### Poolwright: {}\n\n{}", outline.summary, prose(&outline.coverage))?;

    let lines = outline.findings.iter().map(|alike| (finding(report, alike), alike.len())).collect();
    // Findings that fail nothing must not push the clusters' tables out of sight.
    let open = outline.findings.iter().filter(|alike| alike[0].fails).count().clamp(FEW, MOST_OPEN);
    let mut blocks = Vec::from(Block { lines, ..Block::open("", "finding", []) }.split(open));
    blocks.extend(outline.clusters.iter().flat_map(cluster));
    let notices = outline.notices.iter().map(|notice| format!("- {}", prose(notice)));
    // Without a horizontal rule, the notices would seem to be about the last cluster.
    blocks.extend(Block::open("---\n\n", "notice", notices).split(FEW));
    let entries = |all: &[(&str, String)]| {
        Vec::from_iter(all.iter().map(|(rule, rest)| format!("- {} for {}", code(rule), prose(rest))))
    };
    blocks.push(Block::open("", "allowed finding", entries(&outline.allowed)).folded("Allowed"));
    let undecided = Block::open("", "undecided rule", entries(&outline.undecided));
    blocks.push(undecided.folded("Undecided, as a value is not known"));

    let left_out = fit(&mut blocks);
    for Block { head, lines, is_folded, .. } in blocks.iter().filter(|block| !block.lines.is_empty()) {
        let lines: String = lines.iter().map(|(line, _)| &**line).collect();
        write!(out, "{head}{lines}{}", if *is_folded { Block::FOLD_END } else { "" })?;
    }
    if !left_out.is_empty() {
        let counts: Vec<_> = left_out.into_iter().map(|(noun, count)| counted(count, noun)).collect();
        writeln!(out, "\nLeft out for length: {}. `--format json` has them all.", counts.join(", "))?;
    }
    Ok(())
}

/// Trims the blocks to [`LONGEST`]: open blocks get room first, in order, and folded ones share the rest. Returns how
/// many of each noun were left out.
fn fit(blocks: &mut [Block]) -> BTreeMap<&'static str, usize> {
    let (mut room, mut left_out) = (LONGEST, BTreeMap::new());
    let (mut folded, open): (Vec<_>, Vec<_>) = blocks.iter_mut().partition(|block| block.is_folded);
    // The shortest come first, so that what they do not need goes to the others.
    folded.sort_by_cached_key(|block| block.lines.iter().map(|(line, _)| line.len()).sum::<usize>());
    let shares = (1..=folded.len()).rev().zip(folded);
    let mut is_full = false;
    for (sharers, block) in open.into_iter().map(|block| (1, block)).chain(shares) {
        let share = if is_full { 0 } else { room / sharers };
        let mut taken = block.head.len() + Block::FOLD_END.len();
        let fitting = block.lines.iter().take_while(|(line, _)| {
            let fits = taken + line.len() <= share;
            taken += if fits { line.len() } else { 0 };
            fits
        });
        let fitting = fitting.count();
        room -= if fitting > 0 { taken } else { 0 };
        // A later table must not appear without its heading.
        is_full |= !block.is_folded && fitting < block.lines.len();
        block.lines.drain(fitting..).for_each(|(_, count)| *left_out.entry(block.noun).or_default() += count);
    }
    left_out
}

fn label(finding: &ReportedFinding) -> String {
    let raised = if is_raised(finding) { " (fails)" } else { "" };
    format!("**{}{raised}** {}", severity_name(finding.severity), code(&finding.code))
}

fn finding(report: &Report, alike: &[&ReportedFinding]) -> String {
    let subjects = alike.iter().map(|finding| {
        let location = finding.location.as_ref().map(|it| format!(" at {}", code(&format!("{}:{}", it.file, it.line))));
        code(&subject(report, finding)) + &location.unwrap_or_default()
    });
    format!("- {} in {}<br>{}\n", label(alike[0]), some_of(subjects, MOST_OPEN), prose(&alike[0].message))
}

fn row(WorkloadRow { workload, what, why, .. }: &WorkloadRow) -> String {
    let [what, why] = [what, why].map(|parts| {
        let shown = parts.iter().take(MOST_IN_A_CELL).map(|part| cell(&prose(part)));
        let more = (parts.len() > MOST_IN_A_CELL).then(|| format!("and {} more", parts.len() - MOST_IN_A_CELL));
        shown.chain(more).collect::<Vec<_>>().join("<br>")
    });
    format!("| {} | {what} | {why} |", cell(&code(workload)))
}

fn cluster(ClusterOutline { title, headline, workloads, cures, notes }: &ClusterOutline) -> Vec<Block> {
    let heading = format!("#### {}\n\n{}", prose(title), prose(headline));
    let mut blocks = vec![Block::open("", "cluster", [heading])];
    blocks.extend(Block::open(TABLE_HEAD, "workload", workloads.rows.iter().map(row)).split(MOST_OPEN));
    let advice = |cure: &Option<&str>| cure.map(|cure| format!(": {}", prose(cure))).unwrap_or_default();
    let cures = cures.iter().map(|(finding, cure)| format!("- {}{}", label(finding), advice(cure)));
    blocks.push(Block::open("", "finding", cures));
    blocks.extend(Block::open("", "assumption", notes.iter().map(|note| prose(note))).split(FEW));
    let movers = Block::open("", "workload", workloads.movers.iter().map(|name| format!("- {}", code(name))));
    let (pods, count) = (counted(workloads.moved_pods, "pod"), counted(workloads.movers.len(), "workload"));
    blocks.push(movers.folded(&format!("Only moved: {pods} of {count}")));
    blocks
}
