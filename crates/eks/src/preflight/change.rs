//! What a plan asks of EKS for one group.

use poolwright_model::{Plan, Update, Value};

use super::facts::Facts;
use crate::arguments::TEMPLATE_VERSION;
use crate::template_version::{alias, running};

const MAY_NOT_ROTATE: &str = "What rotates the group is not known until apply, and may turn out the same.";
const MAY_NOT_UPGRADE: &str = "That holds only if the template's version turns out to be another than the group runs.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ChangeKind {
    Create,
    Rotate,
    Update,
}

/// A create or an update of one group. A replacement is represented by its create.
pub(crate) struct GroupChange<'a> {
    pub plan: &'a Plan,
    pub kind: ChangeKind,
    pub is_ours: bool,
}

impl<'a> GroupChange<'a> {
    /// `None` for a group with an unfinished rotation, so that no rule keeps the rotation from finishing.
    pub(crate) fn of(plan: &'a Plan, is_ours: bool) -> Option<Self> {
        let kind = match plan.patch.update() {
            _ if plan.prior.is_null() => ChangeKind::Create,
            Some(Update::Rotate | Update::Replace) if is_ours => ChangeKind::Rotate,
            _ => ChangeKind::Update,
        };
        plan.prior.get("rotation_status").text().is_none().then_some(Self { plan, kind, is_ours })
    }

    pub(crate) fn creates_group(&self) -> bool {
        self.kind != ChangeKind::Update
    }

    /// The argument's new value, if the configuration changes it. A value that EKS will choose does not count.
    pub(crate) fn new_value(&self, argument: &str) -> Option<&'a Value> {
        let value = self.plan.config.at(argument);
        (!value.is_empty() && self.plan.planned.at(argument) != self.plan.prior.at(argument)).then_some(value)
    }

    pub(crate) fn changes_template_version(&self, facts: &Facts) -> bool {
        let number = facts.template.as_ref().and_then(|template| template.number).map(|number| number.to_string());
        let held = facts.live.and_then(running).or(self.plan.prior.at(TEMPLATE_VERSION).text());
        let is_running = number.is_some() && number.as_deref() == held;
        self.new_value(TEMPLATE_VERSION).is_some() && !is_running
    }

    fn changes_version(&self) -> bool {
        ["version", "release_version"].iter().any(|argument| self.new_value(argument).is_some())
    }

    /// Whether EKS will replace the existing group's nodes.
    pub(crate) fn is_upgrade(&self, facts: &Facts) -> bool {
        self.kind == ChangeKind::Update && (self.changes_version() || self.changes_template_version(facts))
    }

    /// Why the rotation or the upgrade may not happen after all.
    pub(crate) fn doubt(&self, facts: &Facts) -> Option<&'static str> {
        let mut rotating = self.plan.patch.changes.iter().filter(|change| change.update >= Update::Rotate);
        let is_resolved = facts.template.as_ref().is_some_and(|it| it.number.is_some() || it.is_new);
        let is_held_unknown = alias(&self.plan.prior).is_some() && facts.live.and_then(running).is_none();
        let has_alias = is_held_unknown || (alias(&self.plan.planned).is_some() && !is_resolved);
        match self.kind {
            ChangeKind::Rotate if rotating.all(|change| change.after.has_unknown()) => Some(MAY_NOT_ROTATE),
            ChangeKind::Update if has_alias && !self.changes_version() => Some(MAY_NOT_UPGRADE),
            _ => None,
        }
    }
}
