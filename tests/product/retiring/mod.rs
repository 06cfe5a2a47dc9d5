//! Rotations and deletions on every cloud, with slow pods on a real control plane, under an availability watch.
//!
//! What needs no pod is in the scenarios whose names end in `_retiring`.

mod eks;
mod first_release;
mod health;
mod holds;
mod kills;
mod new_nodes;
mod plans;
mod races;
mod settings;
mod status;
mod test_env;
mod undo;

use poolwright_testkit::{Context, Result, Trial, test};

use self::test_env::{AKS, Cloud, EKS, GKE, TestEnv};

type Case = (&'static str, fn(&TestEnv) -> Result<()>);

/// A list of test functions, each with its name.
macro_rules! cases {
    ($($case:ident),* $(,)?) => { &[$((stringify!($case), $case)),*] };
}
use cases;

pub(crate) fn tests() -> Vec<Trial> {
    let groups = [health::GROUPS, holds::GROUPS, undo::GROUPS, races::GROUPS, settings::GROUPS, plans::GROUPS];
    let groups = groups.into_iter().chain([kills::GROUPS, status::GROUPS, new_nodes::GROUPS]).flatten();
    let mut tests = Vec::from_iter(groups.flat_map(|(name, cases)| [&AKS, &GKE].map(|it| on(it, name, cases))));
    tests.extend(eks::GROUPS.iter().map(|(name, cases)| on(&EKS, name, cases)));
    tests.extend(kills::tests());
    tests.extend(first_release::tests());
    tests
}

/// A control plane takes longer to start than most cases to run, so a group's cases share one.
fn on(cloud: &'static Cloud, group: &str, cases: &'static [Case]) -> Trial {
    test(&format!("retiring::{}::{group}", cloud.name), move || {
        let env = TestEnv::with_pods(cloud)?;
        cases.iter().try_for_each(|(name, case)| case(&env).and_then(|()| env.clear()).context(*name))
    })
}
