//! What all connections share: proxies, trusted roots, the cryptography of TLS, backoff and the redaction of paths.
//!
//! The variables for proxies and roots are read as Go reads them. The upstream providers, the engines and kubectl are
//! written in Go, so a machine is set up to suit Go, and Rust's libraries each read the variables a little differently.

mod backoff;
mod crypto;
mod paths;
mod post_quantum;
mod proxies;
mod restate;
mod roots;

pub use backoff::{Backoff, jitter};
pub use crypto::{crypto_provider, install_crypto_provider};
pub use paths::redacted_path;
pub use proxies::{BadProxy, Proxies};
pub use restate::{Restatement, restate_proxies, restate_roots};
pub use roots::{NoRoots, roots_from_env};

/// Reads an environment variable.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;
