//! Decides which findings are waived and which fail the run.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use poolwright_model::{Severity, Waivers};

use super::cluster_forecast::{ClusterForecast, Concern, ForecastStatus, finding_of};
use super::codes::FORECAST_CODES;
use super::pattern::{Pattern, no_such_rule};
use super::policy::{Policy, Waiver};
use super::report::{Allowed, Assessment, Checked, Origin, Report};
use super::resource_types::ResourceTypes;

/// What fails a run and what is waived, apart from the policy file's own settings.
pub struct GateOptions {
    /// Fail on warnings too.
    pub strict: bool,
    /// Patterns of codes that fail whatever their severity.
    pub fail_on: Vec<String>,
    /// The policy file. With `None`, `poolwright.toml` is looked for.
    pub policy: Option<PathBuf>,
    /// The codes in `POOLWRIGHT_ALLOW`.
    pub waivers: Waivers,
    /// Is called with a message for each code in `waivers` that names no rule.
    pub warn: fn(&str),
}

/// Turns findings into a report, in which each is waived, fails the run or is only shown.
pub struct Gate<'a> {
    options: &'a GateOptions,
    fail_on: Vec<Pattern>,
    /// One for each plan.
    pub(crate) policies: Vec<Policy>,
    today: Date,
}

/// Why a finding is allowed, and until when.
type Justification = (String, Option<Date>);

fn is_of_a_forecast(pattern: &Pattern) -> bool {
    FORECAST_CODES.iter().any(|code| pattern.matches(code.code))
}

impl<'a> Gate<'a> {
    /// The gate of [`forecast_nodes`](crate::forecast_nodes). Its default policy is the working folder's.
    pub fn without_plans(options: &'a GateOptions, types: &ResourceTypes) -> Result<Self> {
        let policy = Policy::load(options.policy.clone().or_else(|| Policy::file_in(Path::new("."))), types)?;
        Self::new(options, types, vec![policy])
    }

    /// `policies` has one for each plan, or just one where there is no plan.
    pub(crate) fn new(options: &'a GateOptions, types: &ResourceTypes, policies: Vec<Policy>) -> Result<Self> {
        let rules = LazyCell::new(|| types.rules());
        for code in options.waivers.codes().filter(|code| rules.iter().all(|rule| rule.code != *code)) {
            (options.warn)(&format!("{}: {}", Waivers::VARIABLE, no_such_rule(code, &rules)));
        }
        let fail_on: Result<_> = options.fail_on.iter().map(|code| Pattern::of_codes(code, &rules)).collect();
        let today = TimeZone::UTC.to_datetime(Timestamp::now()).date();
        Ok(Self { options, fail_on: fail_on.context("--fail-on")?, policies, today })
    }

    pub(crate) fn report(&self, checked: Checked, assessment: Assessment, forecasts: Vec<ClusterForecast>) -> Report {
        let (mut findings, mut allowed, mut used) = (Vec::new(), Vec::new(), HashSet::new());
        for mut finding in assessment.findings {
            match self.justification(&finding.code, &[&finding.origin], &[], &mut used) {
                Some((reason, until)) => allowed.push(Allowed { finding, reason, until }),
                None => {
                    finding.fails = self.fails(&finding.code, finding.severity, &finding.origin);
                    findings.push(finding);
                }
            }
        }
        for (position, forecast) in forecasts.iter().enumerate() {
            let concerns = forecast.concerns();
            for code in FORECAST_CODES {
                let mut by_justification = BTreeMap::<Option<Justification>, Vec<&Concern>>::new();
                for concern in concerns.iter().filter(|concern| concern.code == code) {
                    let justification = self.justification(code.code, &concern.causes, &concern.workloads, &mut used);
                    by_justification.entry(justification).or_default().push(concern);
                }
                for (justification, concerns) in by_justification {
                    let mut finding = finding_of(code, &concerns, position);
                    if let Some((reason, until)) = justification {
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
        let lacks_gated_forecast =
            forecasts.iter().any(|it| matches!(it.status, ForecastStatus::NotAsked)) && fail_on.any(is_of_a_forecast);
        let idle = lacks_gated_forecast
            .then(|| "The gate names forecast findings, and there can be none without `--kubeconfig`.".to_owned());
        let notices = idle.into_iter().chain(self.stale_waivers(&checked, &used)).collect();
        let policies = self.policies.iter().filter_map(|policy| policy.file.clone()).collect();
        Report {
            checked,
            findings,
            allowed,
            undecided: assessment.undecided,
            forecasts,
            policies,
            lacks_gated_forecast,
            notices,
        }
    }

    fn fails(&self, code: &str, severity: Severity, origin: &Origin) -> bool {
        severity == Severity::Error
            || (severity == Severity::Warning && self.options.strict)
            || self.fail_on.iter().chain(&self.policies[origin.plan].fail_on).any(|pattern| pattern.matches(code))
    }

    /// A finding is waived only if waivers cover each of its causes and each of its workloads. Adds to `used` the
    /// location of every waiver that matches any of them, even an expired one.
    fn justification<'s>(
        &'s self,
        code: &str,
        causes: &[&Origin],
        workloads: &[String],
        used: &mut HashSet<&'s str>,
    ) -> Option<Justification> {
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
                used.extend(matching.iter().map(|waiver| &*waiver.location));
                let holding = matching.into_iter().find(|waiver| !self.has_expired(waiver));
                is_covered &= holding.is_some();
                first = first.or(holding);
            }
        }
        let by_policy = first.filter(|_| is_covered).map(|waiver| (waiver.reason.clone(), waiver.until));
        by_policy
            .or_else(|| self.options.waivers.allows(code).then(|| (format!("{} names it.", Waivers::VARIABLE), None)))
    }

    fn has_expired(&self, waiver: &Waiver) -> bool {
        waiver.until.is_some_and(|until| until < self.today)
    }

    /// A sentence for each waiver that has expired or matches nothing.
    fn stale_waivers(&self, checked: &Checked, used: &HashSet<&str>) -> Vec<String> {
        // Plans may share a policy file.
        let mut seen = HashSet::new();
        let waivers = self.policies.iter().flat_map(|policy| &policy.waivers).filter(|it| seen.insert(&it.location));
        let waivers = waivers.filter(|it| matches!(checked, Checked::Plans { .. }) || is_of_a_forecast(&it.code));
        let (expired, holding): (Vec<_>, Vec<_>) = waivers.partition(|waiver| self.has_expired(waiver));
        let expired = expired.into_iter().filter_map(|Waiver { location, code, until, .. }| {
            Some(format!("{location}: the waiver of {code} expired after {}. Renew it or remove it.", (*until)?))
        });
        let unused = holding.into_iter().filter(|waiver| !used.contains(&*waiver.location));
        let unused =
            unused.map(|Waiver { location, code, .. }| format!("{location}: the waiver of {code} matches nothing."));
        expired.chain(unused).collect()
    }
}
