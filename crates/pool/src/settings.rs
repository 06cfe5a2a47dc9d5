//! The arguments that steer a rotation.

use std::time::Duration;

use poolwright_cluster::DrainOptions;
use poolwright_model::{Arg, Form, Limit, Requirement, Table, Type, Value, parse_go_duration};

const DEFAULT_DRAIN_TIMEOUT: Duration = Duration::from_mins(15);
const DELETE_FIRST: &str = "delete_first";
pub(crate) const STATUS: &str = "rotation_status";
pub(crate) const STATUS_FIELD: &str = "@rotation";

/// Rows for every pool table, at the level whose JSON is the pool's document.
pub const ROTATION: Table = &[
    Arg::local("rotation", Type::Block(OPTIONS), "How the pool is drained when it is rotated or deleted."),
    Arg::output(
        STATUS,
        Type::Text,
        STATUS_FIELD,
        "Empty, unless a rotation was interrupted and has yet to be finished.",
    ),
];

/// A cloud may add its own limit on the name.
pub const TEMPORARY_NAME: Arg = Arg::local(
    "temporary_name_for_rotation",
    Type::Text,
    "The name of the temporary pool of a rotation. Without it, one is derived from the pool's name.",
);

const OPTIONS: Table = &[
    Arg::local("drain_timeout", Type::Form(&Form::GO_DURATION), "How long each node may take to empty. 15 minutes unless set."),
    Arg::local("force", Type::Bool, "Deletes the pods that are left when a node's time is up, whatever their budgets say."),
    Arg::local("allow_stranded", Type::Bool, "Lets a rotation go ahead although the forecast finds pods that would have nowhere to run."),
    Arg::local("strategy", Type::Text, "`delete_first` needs no spare quota, and leaves the pool without nodes for a while. `create_first` unless set.")
        .must(Requirement::new(Limit::OneOf(&["create_first", DELETE_FIRST])).timeless()),
];

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub temporary_name: Option<String>,
    pub drain: DrainOptions,
    pub allows_stranded: bool,
    pub deletes_first: bool,
}

impl Settings {
    /// `pool` is the resource's values, or those of the block that declares the pool.
    pub fn of(pool: &Value) -> Self {
        let time_limit = pool.at("rotation.drain_timeout").as_str().and_then(parse_go_duration);
        Self {
            temporary_name: pool.get(TEMPORARY_NAME.name).text().map(str::to_owned),
            drain: DrainOptions {
                time_limit: time_limit.unwrap_or(DEFAULT_DRAIN_TIMEOUT),
                force: pool.at("rotation.force").is_true(),
            },
            allows_stranded: pool.at("rotation.allow_stranded").is_true(),
            deletes_first: pool.at("rotation.strategy").as_str() == Some(DELETE_FIRST),
        }
    }
}
