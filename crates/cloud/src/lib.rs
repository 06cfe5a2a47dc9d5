//! HTTP with retries, polling and shared reads, for any cloud API.
//!
//! Nothing here knows a particular cloud. A provider supplies a [`TokenSource`] or an [`Authoriser`], and says how its
//! errors are read and which of them are transient.

mod authorise;
mod client;
pub mod create;
mod error;
mod message;
mod poll;
mod renewing;
mod retry;
mod shared;
#[cfg(test)]
mod tests;
mod token;
mod transport;

pub use authorise::{Authoriser, Credential};
pub use client::{Client, WRITE_TRIES, WriteAttempt, WriteOutcome};
pub use error::{Error, ErrorReader, Refusal, causes};
pub use message::{Reply, Request, segment};
pub use poll::{PollBudget, PollStatus, ended, pause, poll};
pub use renewing::CredentialCache;
pub use retry::{FailureKind, after_fault, while_busy};
pub use shared::{InvalidateOnDrop, SharedRead};
pub use token::{Token, TokenSource};
pub use transport::{Network, Transport, TransportError, Trust, Unproxied};
