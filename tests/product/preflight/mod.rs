//! Preflight, against a sandbox with limits. The sandbox shares no code with the rules, so it is an independent check.

mod cases;
mod reads;
mod stack;

use poolwright_testkit::{Result, Trial};

pub(crate) fn tests() -> Result<Vec<Trial>> {
    Ok(cases::tests()?.into_iter().chain(reads::tests()).collect())
}
