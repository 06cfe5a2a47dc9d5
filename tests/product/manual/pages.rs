//! The generated pages other than a resource's, and the Markdown that all share.

use std::collections::BTreeSet;

use poolwright_model::{RuleEntry, Severity, Stage, catalogue};
use poolwright_testkit::{Context, Result, UPSTREAMS};

use super::{PROVIDERS, Provider, reference};
use crate::differences::{Difference, Differences};

/// Each page's path under docs/, and its text.
pub(super) fn all() -> Result<Vec<(String, String)>> {
    let mut pages = vec![("rules.md".to_owned(), rules()), ("differences.md".to_owned(), differences()?)];
    pages.extend(reference::pages().into_iter().map(|(name, page)| (format!("reference/{name}"), page)));
    let stamp = "<!-- Written by `cargo xtask docs`. Change its source, not this page. -->";
    Ok(pages.into_iter().map(|(name, page)| (name, format!("{stamp}\n\n{}\n", page.trim_end()))).collect())
}

fn rules() -> String {
    let mut page = "# Rules\n\n\
        The providers and `poolwright check` run the same rules. `poolwright rules CODE` explains one, and \
        `POOLWRIGHT_ALLOW=code,code` waives some. A rule waits while a value that it needs is unknown.\n\n\
        | stage | the rule fires |\n| --- | --- |\n\
        | validate | always, as the configuration can never be valid |\n\
        | plan | only if one of its arguments changes, so never on a resource that runs unchanged |\n\
        | preflight | in a plan that asks the cloud for more or for something new. It is a warning where the refusal \
        is in doubt, and `check` runs only those whose facts are in the plan: see [Preflight](preflight.md) |\n\
        | destroy | when the resource is to be destroyed, and only as a warning |\n"
        .to_owned();
    for provider in PROVIDERS {
        let rows = catalogue(provider.specs()).into_iter().map(rule);
        page += &format!(
            "\n## {}\n\n{}",
            provider.name,
            table(["code", "kind", "arguments", "what is wrong", "cure", "source"], rows)
        );
    }
    page
}

fn rule(entry: RuleEntry) -> [String; 6] {
    // The same argument stands in a pool, in a cluster and in a cluster's pools.
    let arguments: BTreeSet<_> = entry.arguments.iter().filter_map(|argument| argument.rsplit('.').next()).collect();
    let severity = if entry.severity == Severity::Error { "error" } else { "warning" };
    let stage = match entry.stage {
        Stage::Validate => "validate",
        Stage::Plan => "plan",
        Stage::Preflight => "preflight",
        Stage::Destroy => "destroy",
    };
    [
        format!("`{}`", entry.code),
        format!("{severity} at {stage}"),
        codes(arguments),
        entry.reason,
        entry.cure,
        entry.source.to_owned(),
    ]
}

fn differences() -> Result<String> {
    let mut page = "# Differences from upstream\n\n\
        Tests compare our schemas with upstream's, and apply the same configurations with both and compare what the \
        sandbox then holds ([how](../tests/parity/README.md)). Others hand upstream's state over to us. \
        These are all the differences that they allow.\n"
        .to_owned();
    for Provider { name, .. } in PROVIDERS {
        let upstream = UPSTREAMS.iter().find(|it| it.ours == *name).context("it has no upstream")?;
        let listed = Differences::of(name)?;
        page += &format!("\n## {name}, against {} {}\n", upstream.name, upstream.version);
        let kinds = [
            ("field in the cloud", listed.request),
            ("argument", listed.schema),
            ("argument not compared", listed.unset),
            ("seen in the first plan after a hand-over", listed.hand_over),
            ("spelling that upstream cannot apply", listed.unwritable),
        ];
        if kinds.iter().all(|(_, differences)| differences.is_empty()) {
            page += "\nNone.\n";
        }
        for (kind, differences) in kinds.into_iter().filter(|(_, differences)| !differences.is_empty()) {
            let rows = differences.into_iter().map(|Difference { paths, reason }| [codes(paths), reason]);
            page += &format!("\n{}", table([kind, "why"], rows));
        }
    }
    Ok(page)
}

pub(super) fn codes(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    words.into_iter().map(|word| format!("`{}`", word.as_ref())).collect::<Vec<_>>().join(", ")
}

pub(super) fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let head = [headings.map(str::to_owned), ["---"; N].map(str::to_owned)];
    head.into_iter().chain(rows).map(|row| format!("| {} |\n", row.map(|text| cell(&text)).join(" | "))).collect()
}

fn cell(text: &str) -> String {
    let outside_code = |(position, part): (usize, &str)| {
        if position % 2 == 0 { part.replace('<', "&lt;").replace('*', "\\*") } else { part.to_owned() }
    };
    text.trim()
        .split('`')
        .enumerate()
        .map(outside_code)
        .collect::<Vec<_>>()
        .join("`")
        .replace('|', "\\|")
        .replace('\n', " ")
}
