//! `poolwright sandbox`, the sandbox's real control planes, and the parts of the test kit that watch them.

mod autoscaler;
mod availability;
mod clients;
mod command;
mod conditions;
mod drains;
mod eks;
mod limits;
mod pools;
mod volumes;

use poolwright_testkit::Trial;

pub(crate) fn tests() -> Vec<Trial> {
    let mut tests = Vec::new();
    tests.extend(autoscaler::tests());
    tests.extend(availability::tests());
    tests.extend(clients::tests());
    tests.extend(command::tests());
    tests.extend(conditions::tests());
    tests.extend(drains::tests());
    tests.extend(eks::tests());
    tests.extend(limits::tests());
    tests.extend(pools::tests());
    tests.extend(volumes::tests());
    tests
}
