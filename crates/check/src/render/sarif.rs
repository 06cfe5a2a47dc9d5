use std::collections::HashSet;
use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};

use super::{severity_name, subject};
use crate::report::{Checked, Report, ReportedFinding};
use crate::resource_types::ResourceTypes;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const RESERVED_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// In a SARIF message, brackets make links and braces make placeholders.
fn message(text: &str) -> Value {
    let escaped = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({"text": escaped.replace('{', "{{").replace('}', "}}")})
}

/// Code scanning refuses a result with no file, so a finding with no location is put at the start of its plan.
fn location(report: &Report, ReportedFinding { origin, location, .. }: &ReportedFinding) -> Option<Value> {
    let plan = match &report.checked {
        Checked::Plans { names, .. } => names.get(origin.plan).filter(|name| *name != "-"),
        Checked::Nodes(_) => None,
    };
    let mut entry = Map::new();
    if let Some((file, line)) = location.as_ref().map(|it| (&it.file, it.line)).or(plan.map(|name| (name, 1))) {
        let path = file.replace(std::path::MAIN_SEPARATOR, "/");
        let scheme = if path.starts_with('/') { "file://" } else { "" };
        let uri = format!("{scheme}{}", utf8_percent_encode(&path, RESERVED_IN_A_PATH));
        let physical = json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line}});
        entry.insert("physicalLocation".into(), physical);
    }
    if !origin.address.is_empty() {
        entry.insert("logicalLocations".into(), json!([{"fullyQualifiedName": origin.address, "kind": "resource"}]));
    }
    (!entry.is_empty()).then(|| entry.into())
}

pub(super) fn write(report: &Report, types: &ResourceTypes, out: &mut impl Write) -> io::Result<()> {
    let codes: HashSet<_> = report.findings.iter().map(|finding| &finding.code).collect();
    let rules = types.rules().into_iter().filter(|rule| codes.contains(&rule.code)).map(|rule| {
        json!({
            "id": rule.code,
            "shortDescription": {"text": rule.reason},
            "help": {"text": rule.cure},
            "defaultConfiguration": {"level": severity_name(rule.severity)},
        })
    });
    let results = report.findings.iter().map(|finding| {
        json!({
            "ruleId": finding.code,
            "level": severity_name(finding.severity),
            "message": message(&format!("{}: {}", subject(report, finding), finding.message)),
            "locations": Vec::from_iter(location(report, finding)),
        })
    });
    let driver = json!({"name": "Poolwright", "version": VERSION, "rules": Vec::from_iter(rules)});
    let notices = report.notices.iter().map(|notice| json!({"level": "warning", "message": message(notice)}));
    let invocation = json!({"executionSuccessful": true, "toolConfigurationNotifications": Vec::from_iter(notices)});
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "invocations": [invocation], "results": Vec::from_iter(results)}],
    });
    serde_json::to_writer_pretty(&mut *out, &log)?;
    writeln!(out)
}
