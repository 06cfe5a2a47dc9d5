//! The variables for proxies and trusted roots, read as a Go program reads them.
//!
//! The upstream providers, the engines and kubectl are written in Go, so a machine's variables are set up to suit Go.
//! Rust's libraries each read them a little differently.
//!
//! The crate also holds the [`Backoff`] schedule that both HTTP clients share.

mod backoff;
mod proxies;
mod restate;

pub use backoff::{Backoff, jitter};
pub use proxies::{BadProxy, Proxies};
pub use restate::{Restatement, restate_proxies, restate_roots};

/// Reads an environment variable.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;
