//! HTTP with retries, polling and shared reads, for any cloud API.
//!
//! Nothing here knows a particular cloud. A provider supplies a [`TokenSource`] and says which refusals pass.

mod client;
pub mod create;
mod error;
mod message;
mod poll;
mod retry;
mod shared;
#[cfg(test)]
mod tests;
mod token;
mod transport;

pub use client::{Client, Tried, WRITE_TRIES, Written};
pub use error::{Error, Refusal, causes};
pub use message::{Reply, Request, segment};
pub use poll::{PollBudget, Progress, ended, pause, poll};
pub use retry::{Verdict, after_fault, while_busy};
pub use shared::{SharedRead, Writing};
pub use token::{Token, TokenSource};
pub use transport::{Network, Transport, TransportError, Unproxied};
