//! Tests against a scripted server on loopback. The scenarios cover what needs a real control plane.

mod drains;
mod faults;
mod server;
mod sign_in;
