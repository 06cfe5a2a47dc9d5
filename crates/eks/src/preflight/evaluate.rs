//! Evaluates every preflight rule on one group.

use poolwright_model::Finding;

use super::change::GroupChange;
use super::facts::Facts;
use super::{placement, templates, versions};

pub(crate) fn evaluate(change: &GroupChange, facts: &Facts) -> Vec<Finding> {
    [placement::check, templates::check, versions::check].iter().flat_map(|check| check(change, facts)).collect()
}
