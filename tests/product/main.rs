//! Tests of the whole product, under the real engines. tests/scenarios/README.md says how to add one.

mod adopt;
mod aks_import;
mod chaos;
mod check;
mod differences;
mod fixtures;
mod gke;
mod gke_deletions;
mod hand_over;
mod harness;
mod judge;
mod karpenter;
mod kube;
mod manual;
mod parity;
mod preflight;
mod protocol;
mod providers;
mod replanning;
mod retiring;
mod sandbox;
mod schema;
mod source;
mod transport;

use std::path::Path;
use std::process::ExitCode;

use poolwright_testkit::{Result, scenario};

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn main() -> Result<ExitCode> {
    poolwright_testkit::main(env!("CARGO_BIN_EXE_poolwright"), || {
        let mut tests = Vec::new();
        tests.extend(hand_over::tests());
        tests.extend(scenario::tests(&repository().join("tests/scenarios"))?);
        tests.extend(adopt::tests());
        tests.extend(aks_import::tests());
        tests.extend(check::tests());
        tests.extend(gke::tests());
        tests.extend(kube::tests());
        tests.extend(judge::tests());
        tests.extend(parity::tests()?);
        tests.extend(gke_deletions::tests());
        tests.extend(sandbox::tests());
        tests.extend(schema::tests());
        tests.extend(preflight::tests()?);
        tests.extend(protocol::tests());
        tests.extend(harness::tests());
        tests.extend(manual::tests()?);
        tests.extend(retiring::tests());
        tests.extend(chaos::tests());
        tests.extend(replanning::tests());
        tests.extend(transport::tests());
        tests.extend(source::tests());
        Ok(tests)
    })
}
