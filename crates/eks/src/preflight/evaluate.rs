//! Evaluates every preflight rule on one group.

use poolwright_model::Finding;

use super::change::Change;
use super::facts::Facts;
use super::{placement, templates, versions};

pub fn judge(change: &Change, facts: &Facts) -> Vec<Finding> {
    [placement::judge, templates::judge, versions::judge].iter().flat_map(|judge| judge(change, facts)).collect()
}
