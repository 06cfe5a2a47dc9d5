//! The paths of the nested arguments that several modules read.

pub const MIN_SIZE: &str = "scaling_config.min_size";
pub const MAX_SIZE: &str = "scaling_config.max_size";
pub const DESIRED_SIZE: &str = "scaling_config.desired_size";
pub const TEMPLATE_VERSION: &str = "launch_template.version";
