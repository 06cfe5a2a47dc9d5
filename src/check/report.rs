//! What a check found, whatever form it is shown in.

use poolwright_forecast::{BudgetEffect, Fate, Forecast};
use poolwright_model::{Path, RuleEntry, Severity, Stage, Step};

use super::resource::Resource;
use super::sources::Place;

pub struct Report<'a> {
    /// Errors first.
    pub findings: Vec<Finding>,
    pub undecided: Vec<Undecided>,
    pub forecasts: Vec<ClusterForecast<'a>>,
    /// How many changes were to resources of the types that we know.
    pub checked: usize,
}

/// The resource instance that something was found in.
#[derive(Clone)]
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
    /// `None` for the plan as a whole.
    pub origin: Option<Origin>,
    pub path: Path,
    pub message: String,
    pub place: Option<Place>,
}

pub struct ClusterForecast<'a> {
    /// The resources whose changes could disturb a pod. Never empty.
    pub causes: Vec<&'a Resource<'a>>,
    pub status: Status,
}

pub enum Status {
    Known(Forecast),
    /// Holds a clause that says why.
    Unknown(String),
    NotAsked,
}

/// A warning that only `check` gives, as it takes a whole plan to see it.
pub struct Warning {
    pub code: &'static str,
    pub reason: &'static str,
    pub cure: &'static str,
}

pub const REPLACEMENT: Warning = Warning {
    code: "plan/replacement",
    reason: "The plan replaces a cluster or a pool.",
    cure: "Take the change back, or make it with Poolwright where the finding says that it needs no replacement.",
};
pub const UNNAMED_ROTATION: Warning = Warning {
    code: "plan/unnamed-rotation",
    reason: "azurerm makes this change through a temporary pool, and fails at apply without a name for it.",
    cure: "Set `temporary_name_for_rotation`, or make the change with Poolwright, which needs none.",
};
pub const INCOMPLETE: Warning = Warning {
    code: "plan/incomplete",
    reason: "Planning stopped at an error, so the plan lacks changes, and they were not checked.",
    cure: "Mend the error and plan again.",
};
const STRANDED: Warning = Warning {
    code: "forecast/stranded",
    reason: "Pods would be evicted with nowhere to run.",
    cure: "Give them a toleration or room elsewhere first.",
};
const LOST: Warning = Warning {
    code: "forecast/lost",
    reason: "Pods would be evicted, and nothing would recreate them.",
    cure: "Give them a toleration or a controller first, unless they are meant to go.",
};
const BROKEN: Warning = Warning {
    code: "forecast/budget-broken",
    reason: "More pods would go at once than a disruption budget allows.",
    cure: "Drain the nodes first, as a drain honours budgets.",
};
const BLOCKS: Warning = Warning {
    code: "forecast/budget-blocks",
    reason: "A disruption budget would stall the drain.",
    cure: "Loosen the budget, or add replicas or room, first.",
};
const UNKNOWN: Warning = Warning {
    code: "forecast/unknown",
    reason: "A forecast was asked for, and could not be made.",
    cure: "Check the plan with a kubeconfig that reaches this cluster, once the values are known.",
};

pub const WARNINGS: [Warning; 8] = [REPLACEMENT, UNNAMED_ROTATION, INCOMPLETE, STRANDED, LOST, BROKEN, BLOCKS, UNKNOWN];

impl Warning {
    pub fn at(&self, resource: &Resource, argument: Option<&str>, message: String) -> Finding {
        let steps =
            argument.into_iter().flat_map(|it| it.split('.')).map(|name| Step::Attribute(name.to_owned().into()));
        Finding::new(self.code.to_owned(), Severity::Warning, resource, Path(steps.collect()), message)
    }

    pub fn for_the_plan(&self) -> Finding {
        let (code, message) = (self.code.to_owned(), format!("{} {}", self.reason, self.cure));
        Finding { code, severity: Severity::Warning, origin: None, path: Path::default(), message, place: None }
    }

    pub fn entry(&self) -> RuleEntry {
        RuleEntry {
            code: self.code.to_owned(),
            severity: Severity::Warning,
            stage: Stage::Plan,
            arguments: Vec::new(),
            reason: self.reason.to_owned(),
            cure: self.cure.to_owned(),
            source: "Found by `poolwright check`, from the whole plan.",
        }
    }
}

impl Finding {
    pub fn new(code: String, severity: Severity, resource: &Resource, path: Path, message: String) -> Self {
        Self { code, severity, origin: Some(resource.origin()), path, message, place: None }
    }

    pub fn address(&self) -> &str {
        self.origin.as_ref().map_or("", |origin| &origin.address)
    }
}

/// The first few, and how many more there are.
pub fn some_of(names: impl IntoIterator<Item = String>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(3).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

impl<'a> ClusterForecast<'a> {
    pub fn addresses(&self) -> impl Iterator<Item = String> {
        self.causes.iter().map(|resource| resource.entry.address.clone())
    }

    /// The warnings by which a pipeline can be stopped.
    pub fn findings(&self) -> Vec<Finding> {
        let warn = |warning: &Warning, particulars: String| {
            let message = format!("{}: {particulars}. {}", warning.reason.trim_end_matches('.'), warning.cure);
            self.causes.first().filter(|_| !particulars.is_empty()).map(|cause| warning.at(cause, None, message))
        };
        let forecast = match &self.status {
            Status::Known(forecast) => forecast,
            Status::Unknown(reason) => return Vec::from_iter(warn(&UNKNOWN, reason.trim_end_matches('.').to_owned())),
            Status::NotAsked => return Vec::new(),
        };
        let groups = forecast.groups();
        let pods = |fate| {
            let alike = groups.iter().filter(|group| group.example.fate == fate);
            some_of(alike.map(|it| format!("{} of {}/{}", it.count, it.example.namespace, it.example.workload)))
        };
        let budgets = |effect| {
            let alike = forecast.budgets.iter().filter(|budget| budget.effect == effect);
            some_of(alike.map(|budget| format!("{}/{}", budget.namespace, budget.name)))
        };
        let warnings = [
            warn(&STRANDED, pods(Fate::Stranded)),
            warn(&LOST, pods(Fate::Lost)),
            warn(&BROKEN, budgets(BudgetEffect::Broken)),
            warn(&BLOCKS, budgets(BudgetEffect::Blocks)),
        ];
        warnings.into_iter().flatten().collect()
    }
}

impl Report<'_> {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}
