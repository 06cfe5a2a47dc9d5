use std::io::{self, Write};

use poolwright_forecast::Forecast;
use poolwright_model::Severity;
use serde::Serialize;

use crate::check::report::{Report, Status};

#[derive(Serialize)]
struct Document<'a> {
    format_version: u32,
    findings: Vec<Finding<'a>>,
    undecided: Vec<Undecided<'a>>,
    forecast: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Undecided<'a> {
    code: &'a str,
    address: &'a str,
}

#[derive(Serialize)]
struct Finding<'a> {
    code: &'a str,
    severity: Severity,
    address: &'a str,
    argument: String,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
}

#[derive(Serialize)]
struct Entry<'a> {
    addresses: Vec<String>,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(flatten)]
    forecast: &'a Forecast,
}

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let findings = report.findings.iter().map(|finding| Finding {
        code: &finding.code,
        severity: finding.severity,
        address: finding.address(),
        argument: finding.path.argument(),
        message: &finding.message,
        file: finding.place.as_ref().map(|place| &*place.file),
        line: finding.place.as_ref().map(|place| place.line),
    });
    let none = Forecast::default();
    let forecast = report.forecasts.iter().map(|entry| {
        let (status, reason, forecast) = match &entry.status {
            Status::Known(forecast) => ("known", None, forecast),
            Status::Unknown(reason) => ("unknown", Some(&**reason), &none),
            Status::NotAsked => ("unknown", Some("no --kubeconfig was given"), &none),
        };
        Entry { addresses: entry.addresses().collect(), status, reason, forecast }
    });
    let undecided =
        report.undecided.iter().map(|it| Undecided { code: &it.code, address: &it.origin.address }).collect();
    let document =
        Document { format_version: 1, findings: findings.collect(), undecided, forecast: forecast.collect() };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}
