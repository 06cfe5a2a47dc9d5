//! The `timeouts` block.

use std::time::Duration;

use crate::{Arg, Form, Job, Stop, Table, Type, Value, parse_go_duration};

/// A resource's default time limits, in minutes.
#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    /// The default of `timeouts.create`.
    pub create: u64,
    /// The default of `timeouts.read`.
    pub read: u64,
    /// The default of `timeouts.update`.
    pub update: u64,
    /// The default of `timeouts.delete`.
    pub delete: u64,
}

const LIMIT: Type = Type::Form(&Form::GO_DURATION);

impl Timeouts {
    /// The row of `timeouts.create`.
    pub const CREATE: Arg = Arg::local("create", LIMIT, "How long a create may take.");
    /// The row of `timeouts.read`.
    pub const READ: Arg = Arg::local("read", LIMIT, "How long a read may take.");
    /// The row of `timeouts.update`.
    pub const UPDATE: Arg = Arg::local("update", LIMIT, "How long an update may take.");
    /// The row of `timeouts.delete`.
    pub const DELETE: Arg = Arg::local("delete", LIMIT, "How long a delete may take.");
    /// The block with all four limits.
    pub const ALL: Arg = Self::block(&[Self::CREATE, Self::READ, Self::UPDATE, Self::DELETE]);

    /// The block with only these limits.
    pub const fn block(limits: Table) -> Arg {
        Arg::local("timeouts", Type::Single(limits), "Time limits, which include waits and retries.")
    }

    pub(crate) fn job(values: &Value, operation: &Arg, default_minutes: u64, stop: &Stop) -> Job {
        let written = values.get("timeouts").get(operation.name).as_str().and_then(parse_go_duration);
        let mut job = Job::new(stop.clone(), written.unwrap_or(Duration::from_mins(default_minutes)));
        job.is_timeout_written = written.is_some();
        job
    }
}
