//! A local AKS, EKS and GKE on loopback.
//!
//! It imports no other crate of Poolwright, so that it can catch their mistakes.

mod aks;
mod cloud;
mod clouds;
mod conditions;
mod eks;
mod environment;
mod fault;
mod fence;
mod fields;
mod gke;
mod instances;
mod limits;
mod message;
mod operation;
mod pki;
mod plane;
mod ports;
mod resource_totals;
mod sandbox;
mod server;
mod store;
#[cfg(test)]
mod tests;
mod token_review;
mod uuids;
mod version;
mod world;

pub use aks::{CLIENT_SECRET, SUBSCRIPTION};
pub use conditions::{Conditions, Controls};
pub use eks::{AWS_ACCESS_KEY_ID, AWS_ACCOUNT, AWS_REGION, AWS_SECRET_ACCESS_KEY};
pub use fault::{Effect, Fault};
pub use fence::Fence;
pub use gke::{ACCESS_TOKEN, PROJECT};
pub use http::Method;
pub use limits::Limits;
pub use message::{Exchange, Reply};
pub use plane::{
    Access, CLIENT_USER, ControlPlane, DeletedPod, KubeApi, NEVER_READY_ANNOTATION, NOT_READY_ANNOTATION, Programs,
    START_ANNOTATION, STOP_ANNOTATION, Taint, Watch, WatchEvent, objects,
};
pub use sandbox::{Options, Sandbox};
pub use token_review::TokenReview;

/// Locks a mutex even if a test's hook panicked while holding it, so that the first failure is the one reported.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// FNV-1a. Stored names depend on it, so it must not change between releases as the standard hasher may.
fn fingerprint(text: &str) -> u128 {
    text.bytes().fold(0x6c62272e07bb014262b821756295c58d, |hash, byte| {
        (hash ^ u128::from(byte)).wrapping_mul(0x1000000000000000000013b)
    })
}
