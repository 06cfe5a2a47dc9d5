//! What a check found, whatever form it is shown in.

use std::collections::BTreeSet;

use jiff::civil::Date;
use poolwright_model::{Path, Severity};

use super::cluster_forecast::ClusterForecast;
use super::resource::Resource;
use super::sources::Place;

pub struct Report {
    pub scope: Scope,
    /// Errors first.
    pub findings: Vec<Finding>,
    pub allowed: Vec<Allowed>,
    pub undecided: Vec<Undecided>,
    pub forecasts: Vec<ClusterForecast>,
    /// The policy files that were applied.
    pub policies: BTreeSet<String>,
    /// The gate names findings of a forecast, and a change had none for want of `--kubeconfig`.
    pub is_gate_idle: bool,
    /// Sentences about the gate's own settings, such as a waiver that has expired. They fail nothing.
    pub notices: Vec<String>,
}

/// What was looked at.
pub enum Scope {
    /// `changes` counts those to resources of the types that we know.
    Plans { names: Vec<String>, changes: usize },
    /// `None` if the cluster could not be read.
    Nodes(Option<usize>),
}

/// The resource instance, or the node, that something was found in. For a plan as a whole, the address is empty.
#[derive(Clone, Default)]
pub struct Origin {
    /// The plan's position on the command line.
    pub plan: usize,
    pub address: String,
    pub module_address: String,
    pub type_name: String,
    pub name: String,
}

/// A rule that reads a value which the plan does not tell. It is no finding.
pub struct Undecided {
    pub code: String,
    pub origin: Origin,
}

#[derive(Default)]
pub struct Judged {
    pub findings: Vec<Finding>,
    pub undecided: Vec<Undecided>,
}

impl FromIterator<Self> for Judged {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), |mut all, part| {
            all.findings.extend(part.findings);
            all.undecided.extend(part.undecided);
            all
        })
    }
}

pub struct Finding {
    pub code: String,
    pub severity: Severity,
    pub origin: Origin,
    pub path: Path,
    pub message: String,
    pub place: Option<Place>,
    /// The position in [`Report::forecasts`] of the forecast that gave it.
    pub forecast: Option<usize>,
    /// Those that a forecast's finding is about, each as `namespace/name`.
    pub workloads: Vec<String>,
    /// Whether it makes the exit code 1.
    pub fails: bool,
}

/// A finding that was waived.
pub struct Allowed {
    pub finding: Finding,
    pub reason: String,
    pub until: Option<Date>,
}

impl Origin {
    pub fn of_node(name: &str) -> Self {
        Self { address: format!("node/{name}"), ..Self::default() }
    }
}

impl Finding {
    pub fn new(code: String, severity: Severity, resource: &Resource, path: Path, message: String) -> Self {
        Self { path, ..Self::about(resource.origin(), code, severity, message) }
    }

    /// `is_discreet` leaves out the values that the rule quotes.
    pub fn of_rule(found: poolwright_model::Finding, resource: &Resource, is_discreet: bool) -> Self {
        let message = if is_discreet { format!("{} {}", found.discreet, found.cure) } else { found.message() };
        Self::new(found.code, found.severity, resource, found.path, message)
    }

    pub fn about(origin: Origin, code: String, severity: Severity, message: String) -> Self {
        let (path, place, forecast, workloads, fails) = Default::default();
        Self { code, severity, origin, path, message, place, forecast, workloads, fails }
    }
}

impl Report {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    pub fn fails(&self) -> bool {
        self.findings.iter().any(|finding| finding.fails)
    }

    /// The name of the plan that something is in, where there are several.
    pub fn plan_of(&self, origin: &Origin) -> Option<&str> {
        match &self.scope {
            Scope::Plans { names, .. } if names.len() > 1 => names.get(origin.plan).map(String::as_str),
            _ => None,
        }
    }
}
