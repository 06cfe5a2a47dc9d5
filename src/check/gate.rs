//! Decides which findings are waived and which fail the run, and writes the report.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use poolwright_model::{Severity, Waivers};

use super::cluster_forecast::{ClusterForecast, Concern, Status, finding_of};
use super::codes::OF_A_FORECAST;
use super::pattern::Pattern;
use super::policy::{Policy, Waiver};
use super::render::Format;
use super::report::{Allowed, Judged, Origin, Report, Scope};

#[derive(clap::Args)]
pub struct GateOptions {
    /// How to show the result
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Also write the result to a file, as in `sarif=check.sarif`. It may be given more than once
    #[arg(long, value_name = "FORMAT=FILE", value_parser = output)]
    write: Vec<(Format, PathBuf)>,
    /// Exit with 1 on warnings too
    #[arg(long)]
    strict: bool,
    /// Exit with 1 on these findings, whatever their severity. `*` matches anything
    #[arg(long, value_delimiter = ',', value_name = "CODE,...")]
    fail_on: Vec<String>,
    /// What fails and what is allowed [default: poolwright.toml, in the configuration's folder or else in this one]
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
}

fn output(text: &str) -> Result<(Format, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(_, file)| !file.is_empty());
    let read = parts.and_then(|(format, file)| Some((Format::from_str(format, true).ok()?, file.into())));
    read.ok_or("write text, json, sarif or markdown, then `=` and the file's name")
}

pub struct Gate<'a> {
    options: &'a GateOptions,
    fail_on: Vec<Pattern>,
    /// One for each plan.
    pub policies: Vec<Policy>,
    variable: Waivers,
    today: Date,
}

/// Why a finding is allowed, and until when.
type Grounds = (String, Option<Date>);

fn is_of_a_forecast(pattern: &Pattern) -> bool {
    OF_A_FORECAST.iter().any(|code| pattern.matches(code.code))
}

impl GateOptions {
    /// Refuses a `--write` that would overwrite one of these plans, which are given by their canonical paths.
    pub fn spare(&self, plans: &HashSet<PathBuf>) -> Result<()> {
        match self.write.iter().find(|(_, path)| path.canonicalize().is_ok_and(|it| plans.contains(&it))) {
            Some((_, path)) => bail!("--write would overwrite the plan {path:?}. Name another file."),
            None => Ok(()),
        }
    }

    /// `policies` has one for each plan, or just one where there is no plan.
    pub fn with_policies(&self, policies: Vec<Policy>) -> Result<Gate<'_>> {
        let rules = if self.fail_on.is_empty() { Vec::new() } else { crate::rules::all() };
        let fail_on: Result<_> = self.fail_on.iter().map(|code| Pattern::of_codes(code, &rules)).collect();
        let (variable, today) = (crate::rules::waivers(), TimeZone::UTC.to_datetime(Timestamp::now()).date());
        Ok(Gate { options: self, fail_on: fail_on.context("--fail-on")?, policies, variable, today })
    }
}

impl Gate<'_> {
    pub fn report(&self, scope: Scope, judged: Judged, forecasts: Vec<ClusterForecast>) -> Report {
        let (mut findings, mut allowed, mut used) = (Vec::new(), Vec::new(), HashSet::new());
        for mut finding in judged.findings {
            match self.grounds(&finding.code, &[&finding.origin], &[], &mut used) {
                Some((reason, until)) => allowed.push(Allowed { finding, reason, until }),
                None => {
                    finding.fails = self.fails(&finding.code, finding.severity, &finding.origin);
                    findings.push(finding);
                }
            }
        }
        for (position, forecast) in forecasts.iter().enumerate() {
            let concerns = forecast.concerns();
            for code in OF_A_FORECAST {
                let mut by_grounds = BTreeMap::<Option<Grounds>, Vec<&Concern>>::new();
                for concern in concerns.iter().filter(|concern| concern.code == code) {
                    let grounds = self.grounds(code.code, &concern.causes, &concern.workloads, &mut used);
                    by_grounds.entry(grounds).or_default().push(concern);
                }
                for (grounds, concerns) in by_grounds {
                    let mut finding = finding_of(code, &concerns, position);
                    if let Some((reason, until)) = grounds {
                        allowed.push(Allowed { finding, reason, until });
                        continue;
                    }
                    let causes = concerns.iter().flat_map(|concern| concern.causes.iter().copied());
                    finding.fails =
                        causes.chain([&finding.origin]).any(|cause| self.fails(code.code, code.severity, cause));
                    findings.push(finding);
                }
            }
        }
        findings.sort_by(|a, b| {
            (a.severity, a.origin.plan, &a.origin.address).cmp(&(b.severity, b.origin.plan, &b.origin.address))
        });
        let mut fail_on = self.fail_on.iter().chain(self.policies.iter().flat_map(|policy| &policy.fail_on));
        let is_gate_idle =
            forecasts.iter().any(|it| matches!(it.status, Status::NotAsked)) && fail_on.any(is_of_a_forecast);
        let idle = is_gate_idle
            .then(|| "The gate names forecast findings, and there can be none without `--kubeconfig`.".to_owned());
        let notices = idle.into_iter().chain(self.stale_waivers(&scope, &used)).collect();
        let policies = self.policies.iter().filter_map(|policy| policy.file.clone()).collect();
        Report { scope, findings, allowed, undecided: judged.undecided, forecasts, policies, is_gate_idle, notices }
    }

    fn fails(&self, code: &str, severity: Severity, origin: &Origin) -> bool {
        severity == Severity::Error
            || (severity == Severity::Warning && self.options.strict)
            || self.fail_on.iter().chain(&self.policies[origin.plan].fail_on).any(|pattern| pattern.matches(code))
    }

    /// A finding is waived only if it is so for each of its causes and each of its workloads. `used` gains the place
    /// of every waiver that matches any of them, whether or not it has expired.
    fn grounds<'s>(
        &'s self,
        code: &str,
        causes: &[&Origin],
        workloads: &[String],
        used: &mut HashSet<&'s str>,
    ) -> Option<Grounds> {
        let whole_run = Origin::default();
        let causes = if causes.is_empty() { &[&whole_run][..] } else { causes };
        let workloads: Vec<_> =
            workloads.iter().map(|it| Some(&**it)).chain(workloads.is_empty().then_some(None)).collect();
        let (mut first, mut is_covered) = (None, true);
        for cause in causes {
            let waivers = &self.policies[cause.plan].waivers;
            is_covered &= !waivers.is_empty();
            for workload in workloads.iter().filter(|_| !waivers.is_empty()) {
                let matching: Vec<_> = waivers.iter().filter(|it| it.covers(code, &cause.address, *workload)).collect();
                used.extend(matching.iter().map(|waiver| &*waiver.place));
                let holding = matching.into_iter().find(|waiver| !self.has_expired(waiver));
                is_covered &= holding.is_some();
                first = first.or(holding);
            }
        }
        let by_policy = first.filter(|_| is_covered).map(|waiver| (waiver.reason.clone(), waiver.until));
        by_policy.or_else(|| self.variable.allows(code).then(|| (format!("{} names it.", Waivers::VARIABLE), None)))
    }

    fn has_expired(&self, waiver: &Waiver) -> bool {
        waiver.until.is_some_and(|until| until < self.today)
    }

    /// A sentence for each waiver that has expired or matches nothing.
    fn stale_waivers(&self, scope: &Scope, used: &HashSet<&str>) -> Vec<String> {
        // Plans may share a policy file.
        let mut seen = HashSet::new();
        let waivers = self.policies.iter().flat_map(|policy| &policy.waivers).filter(|it| seen.insert(&it.place));
        let waivers = waivers.filter(|it| matches!(scope, Scope::Plans { .. }) || is_of_a_forecast(&it.code));
        let (expired, holding): (Vec<_>, Vec<_>) = waivers.partition(|waiver| self.has_expired(waiver));
        let expired = expired.into_iter().filter_map(|Waiver { place, code, until, .. }| {
            Some(format!("{place}: the waiver of {code} expired after {}. Renew it or remove it.", (*until)?))
        });
        let unused = holding.into_iter().filter(|waiver| !used.contains(&*waiver.place));
        let unused = unused.map(|Waiver { place, code, .. }| format!("{place}: the waiver of {code} matches nothing."));
        expired.chain(unused).collect()
    }

    /// Writes the report in each form that was asked for, and ends the process.
    pub fn publish(&self, report: &Report) -> Result<ExitCode> {
        super::print(&self.options.format.render(report)?)?;
        for (format, path) in &self.options.write {
            let plain = anstream::adapter::strip_bytes(&format.render(report)?).into_vec();
            fs::write(path, plain).with_context(|| format!("{path:?} cannot be written"))?;
        }
        // Returning would first free a large plan, value by value.
        std::process::exit(report.fails().into())
    }
}
