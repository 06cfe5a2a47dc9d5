use std::collections::HashSet;
use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{severity_name, subject};
use crate::check::report::{Finding, Report};
use crate::providers::VERSION;

const RESERVED_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// In a SARIF message, brackets make links and braces make placeholders.
fn message(text: &str) -> Value {
    let escaped = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({"text": escaped.replace('{', "{{").replace('}', "}}")})
}

fn location(finding: &Finding) -> Option<Value> {
    let logical = json!([{"fullyQualifiedName": finding.origin.as_ref()?.address, "kind": "resource"}]);
    let Some(place) = &finding.place else { return Some(json!({"logicalLocations": logical})) };
    let path = place.file.replace(std::path::MAIN_SEPARATOR, "/");
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(&path, RESERVED_IN_A_PATH));
    let physical = json!({"artifactLocation": {"uri": uri}, "region": {"startLine": place.line}});
    Some(json!({"physicalLocation": physical, "logicalLocations": logical}))
}

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let codes: HashSet<_> = report.findings.iter().map(|finding| &finding.code).collect();
    let rules = crate::rules::all().into_iter().filter(|rule| codes.contains(&rule.code)).map(|rule| {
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
            "message": message(&format!("{}: {}", subject(finding), finding.message)),
            "locations": Vec::from_iter(location(finding)),
        })
    });
    let driver = json!({"name": "Poolwright", "version": VERSION, "rules": Vec::from_iter(rules)});
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": Vec::from_iter(results)}],
    });
    serde_json::to_writer_pretty(&mut *out, &log)?;
    writeln!(out)
}
