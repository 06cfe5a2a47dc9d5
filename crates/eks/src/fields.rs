//! Reads sizes, tags and labels from a node group's document.

use std::collections::BTreeMap;

use poolwright_model::{Json, document};

pub(crate) const DESIRED: &str = "scalingConfig.desiredSize";
pub(crate) const MIN: &str = "scalingConfig.minSize";
pub(crate) const MAX: &str = "scalingConfig.maxSize";

pub(crate) fn count(group: &Json, path: &str) -> Option<u32> {
    document::get(group, path).as_u64()?.try_into().ok()
}

/// The number of nodes. A planned document may have one outside its bounds, which an update brings within them.
pub(crate) fn size(group: &Json) -> Option<u32> {
    let nodes = count(group, DESIRED)?;
    Some(nodes.min(count(group, MAX).unwrap_or(nodes)).max(count(group, MIN).unwrap_or_default()))
}

/// Whether the group's launch template names the image.
pub(crate) fn has_custom_ami(group: &Json) -> bool {
    group["amiType"] == "CUSTOM"
}

/// Reads a map of strings, such as tags or labels.
pub(crate) fn strings_at(group: &Json, field: &str) -> BTreeMap<String, String> {
    let tags = group[field].as_object().into_iter().flatten();
    tags.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}
