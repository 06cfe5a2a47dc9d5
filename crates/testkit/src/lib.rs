//! Drives real Terraform and OpenTofu against the sandbox, for tests. tests/scenarios/README.md is its manual.

mod availability;
mod kit;
mod kubernetes;
mod pattern;
mod run;
pub mod scenario;
mod setup;
mod tolerated;
mod workspace;

pub use anyhow::{Context, Result, bail, ensure};
pub use availability::AvailabilityWatch;
pub use kit::{Engine, Kit, Launch, ProviderSet, UPSTREAMS, Upstream, each_engine, folders, kit, main, test, with_kit};
pub use kubernetes::Kubernetes;
pub use libtest_mimic::Trial;
pub use pattern::check;
pub use poolwright_sandbox as sandbox;
pub use run::{Action, Diagnostic, Run, Running, Signaller};
pub use setup::Setup;
pub use tolerated::faults as tolerated_faults;
pub use workspace::Workspace;
