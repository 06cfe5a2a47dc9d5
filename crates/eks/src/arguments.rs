//! The paths of the nested arguments that several modules read.

pub(crate) const MIN_SIZE: &str = "scaling_config.min_size";
pub(crate) const MAX_SIZE: &str = "scaling_config.max_size";
pub(crate) const DESIRED_SIZE: &str = "scaling_config.desired_size";
pub(crate) const TEMPLATE_VERSION: &str = "launch_template.version";
