//! What a check found, whatever form it is shown in.

use std::collections::BTreeSet;

use jiff::civil::Date;
use poolwright_model::{Path, Severity};

use super::cluster_forecast::ClusterForecast;
use super::locations::Location;
use super::resource::PlannedResource;

/// The findings and forecasts of one run. [`Format::render`](crate::Format::render) writes it out.
pub struct Report {
    pub(crate) checked: Checked,
    /// Errors first.
    pub(crate) findings: Vec<ReportedFinding>,
    pub(crate) allowed: Vec<Allowed>,
    pub(crate) undecided: Vec<Undecided>,
    pub(crate) forecasts: Vec<ClusterForecast>,
    /// The policy files that were applied.
    pub(crate) policies: BTreeSet<String>,
    /// The gate is set to fail on forecast findings, but a change was not forecast as `--kubeconfig` was not given.
    pub(crate) lacks_gated_forecast: bool,
    /// Sentences about the gate's own settings, such as a waiver that has expired. They fail nothing.
    pub(crate) notices: Vec<String>,
}

/// What the run checked.
pub(crate) enum Checked {
    /// `changes` counts only the changes to resource types that we know.
    Plans { names: Vec<String>, changes: usize },
    /// The number of nodes, or `None` if the cluster could not be read.
    Nodes(Option<usize>),
}

/// The resource instance, or the node, that something was found in. For a plan as a whole, the address is empty.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    /// The plan's position on the command line.
    pub plan: usize,
    pub address: String,
    pub module_address: String,
    pub type_name: String,
    pub name: String,
}

/// A rule that could not be evaluated, as it reads a value that the plan does not show. It is not a finding.
pub(crate) struct Undecided {
    pub code: String,
    pub origin: Origin,
}

#[derive(Default)]
pub(crate) struct Assessment {
    pub findings: Vec<ReportedFinding>,
    pub undecided: Vec<Undecided>,
}

impl FromIterator<Self> for Assessment {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), |mut all, part| {
            all.findings.extend(part.findings);
            all.undecided.extend(part.undecided);
            all
        })
    }
}

pub(crate) struct ReportedFinding {
    pub code: String,
    pub severity: Severity,
    pub origin: Origin,
    pub path: Path,
    pub message: String,
    pub location: Option<Location>,
    /// The position in [`Report::forecasts`] of the forecast that gave it.
    pub forecast: Option<usize>,
    /// The workloads that a forecast's finding is about, each as `namespace/name`.
    pub workloads: Vec<String>,
    /// Whether it makes the exit code 1.
    pub fails: bool,
}

/// A finding that was waived.
pub(crate) struct Allowed {
    pub finding: ReportedFinding,
    pub reason: String,
    pub until: Option<Date>,
}

impl Origin {
    pub(crate) fn of_node(name: &str) -> Self {
        Self { address: format!("node/{name}"), ..Self::default() }
    }
}

impl ReportedFinding {
    pub(crate) fn new(
        code: String,
        severity: Severity,
        resource: &PlannedResource,
        path: Path,
        message: String,
    ) -> Self {
        Self { path, ..Self::about(resource.origin(), code, severity, message) }
    }

    /// `must_redact` leaves out the values that the rule quotes.
    pub(crate) fn of_rule(found: poolwright_model::Finding, resource: &PlannedResource, must_redact: bool) -> Self {
        let message = if must_redact { found.redacted_message() } else { found.message() };
        Self::new(found.code, found.severity, resource, found.path, message)
    }

    pub(crate) fn about(origin: Origin, code: String, severity: Severity, message: String) -> Self {
        let (path, location, forecast, workloads, fails) = Default::default();
        Self { code, severity, origin, path, message, location, forecast, workloads, fails }
    }
}

impl Report {
    pub(crate) fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// Whether any finding fails the gate.
    pub fn fails(&self) -> bool {
        self.findings.iter().any(|finding| finding.fails)
    }

    /// The name of the plan that `origin` is in, or `None` if there is only one plan.
    pub(crate) fn plan_of(&self, origin: &Origin) -> Option<&str> {
        match &self.checked {
            Checked::Plans { names, .. } if names.len() > 1 => names.get(origin.plan).map(String::as_str),
            _ => None,
        }
    }
}
