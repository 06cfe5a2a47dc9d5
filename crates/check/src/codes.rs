//! The findings that only `check` and `forecast` give, as it takes a whole plan or a live cluster to see them.

use poolwright_model::{Path, PathStep, RuleEntry, Severity, Stage};

use super::report::{Origin, ReportedFinding};
use super::resource::PlannedResource;

#[derive(PartialEq)]
pub(crate) struct Code {
    pub code: &'static str,
    pub severity: Severity,
    pub reason: &'static str,
    /// Must read well alone, as it is also shown without the reason below a table of workloads.
    pub cure: &'static str,
}

pub(crate) const REPLACEMENT: Code = Code {
    code: "plan/replacement",
    severity: Severity::Warning,
    reason: "The plan replaces a cluster or a pool.",
    cure: "Take the change back, or make it with Poolwright where the finding says that it needs no replacement.",
};
pub(crate) const DELETION: Code = Code {
    code: "plan/deletion",
    severity: Severity::Note,
    reason: "The plan deletes a cluster or a pool.",
    cure: "If it was only renamed, add a `moved` block. If it is meant to go, allow that in `poolwright.toml`.",
};
pub(crate) const UNNAMED_ROTATION: Code = Code {
    code: "plan/unnamed-rotation",
    severity: Severity::Warning,
    reason: "azurerm makes this change through a temporary pool, and fails at apply without a name for it.",
    cure: "Set `temporary_name_for_rotation`, or make the change with Poolwright, which needs none.",
};
pub(crate) const NAME_TAKEN: Code = Code {
    code: "plan/name-taken",
    severity: Severity::Warning,
    reason: "The replacement is to be created while the old object still has its name, so the apply fails.",
    cure: "Give it a new name, or remove `create_before_destroy`.",
};
pub(crate) const INCOMPLETE: Code = Code {
    code: "plan/incomplete",
    severity: Severity::Warning,
    reason: "Planning stopped at an error, so the plan lacks changes, and they were not checked.",
    cure: "Mend the error and plan again.",
};
pub(crate) const STRANDED: Code = Code {
    code: "forecast/stranded",
    severity: Severity::Warning,
    reason: "Pods would be evicted with nowhere to run.",
    cure: "Give the stranded pods a place on other nodes first.",
};
pub(crate) const LOST: Code = Code {
    code: "forecast/lost",
    severity: Severity::Warning,
    reason: "Pods would be evicted, and nothing would recreate them.",
    cure: "Run what the lost pods do somewhere else first, unless they are meant to go.",
};
pub(crate) const BROKEN: Code = Code {
    code: "forecast/budget-broken",
    severity: Severity::Warning,
    reason: "More pods would go at once than a disruption budget allows.",
    cure: "Drain the nodes first, as a drain honours budgets.",
};
pub(crate) const BLOCKS: Code = Code {
    code: "forecast/budget-blocks",
    severity: Severity::Warning,
    reason: "A disruption budget would stall the drain.",
    cure: "Loosen the budget, or add replicas or room, first.",
};
pub(crate) const OUTAGE: Code = Code {
    code: "forecast/outage",
    severity: Severity::Note,
    reason: "A workload would have no Ready pod for a time.",
    cure: "To keep a workload up, give it several replicas, a disruption budget and room on nodes that stay.",
};
pub(crate) const UNCERTAIN: Code = Code {
    code: "forecast/uncertain",
    severity: Severity::Note,
    reason: "Pods would be evicted, and the outcome rests on something that is not known.",
    cure: "Check by hand what the forecast could not tell.",
};
pub(crate) const AT_RISK: Code = Code {
    code: "forecast/at-risk",
    severity: Severity::Note,
    reason: "Pods would keep running, but no node would take them after a restart.",
    cure: "Change the selectors or tolerations of the pods at risk before they restart.",
};
pub(crate) const UNKNOWN: Code = Code {
    code: "forecast/unknown",
    severity: Severity::Warning,
    reason: "A forecast was asked for, and could not be made.",
    cure: "Remove the cause and run it again.",
};

/// The codes that a forecast gives, worst first.
pub(crate) const FORECAST_CODES: [&Code; 8] =
    [&STRANDED, &LOST, &BROKEN, &BLOCKS, &OUTAGE, &UNCERTAIN, &AT_RISK, &UNKNOWN];
/// The codes which say that a part of the change was not checked.
pub(crate) const INCONCLUSIVE_CODES: [&Code; 3] = [&INCOMPLETE, &UNCERTAIN, &UNKNOWN];
pub(crate) const CODES: [Code; 13] = [
    REPLACEMENT,
    DELETION,
    UNNAMED_ROTATION,
    NAME_TAKEN,
    INCOMPLETE,
    STRANDED,
    LOST,
    BROKEN,
    BLOCKS,
    OUTAGE,
    UNCERTAIN,
    AT_RISK,
    UNKNOWN,
];

impl Code {
    pub(crate) fn at(&self, resource: &PlannedResource, argument: Option<&str>, message: String) -> ReportedFinding {
        let steps =
            argument.into_iter().flat_map(|it| it.split('.')).map(|name| PathStep::Attribute(name.to_owned().into()));
        ReportedFinding::new(self.code.to_owned(), self.severity, resource, Path(steps.collect()), message)
    }

    pub(crate) fn for_the_plan(&self, plan: usize) -> ReportedFinding {
        let origin = Origin { plan, ..Origin::default() };
        ReportedFinding::about(origin, self.code.to_owned(), self.severity, format!("{} {}", self.reason, self.cure))
    }

    pub(crate) fn entry(&self) -> RuleEntry {
        RuleEntry {
            code: self.code.to_owned(),
            severity: self.severity,
            stage: Stage::Plan,
            arguments: Vec::new(),
            reason: self.reason.to_owned(),
            cure: self.cure.to_owned(),
            source: "Found by `poolwright check`, from the whole plan.",
        }
    }
}
