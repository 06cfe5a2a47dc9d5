//! Tests against a scripted server on loopback. The scenarios cover what only a real control plane can judge.

mod drains;
mod faults;
mod server;
mod sign_in;
