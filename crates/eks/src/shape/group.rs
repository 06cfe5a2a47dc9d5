//! The parts of a node group's document that decide what its nodes are like.

use poolwright_model::Json;

use crate::ami::{CUSTOM, DEFAULT_AMI_TYPE};
use crate::fields::count;
use crate::instance_type::{DEFAULT_INSTANCE_TYPE, InstanceType};

/// The document may be rebuilt from a plan, and then lacks both what EKS fills in and what is not known until apply.
#[derive(Clone, Copy)]
pub(super) struct Group<'a>(pub &'a Json);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Image {
    AmazonLinux,
    Bottlerocket,
    Windows,
    /// The launch template names the image, or may do so.
    Custom,
}

impl<'a> Group<'a> {
    pub(super) fn texts(self, key: &str) -> Vec<&'a str> {
        self.0[key].as_array().into_iter().flatten().filter_map(Json::as_str).collect()
    }

    pub(super) fn template(self) -> Option<&'a Json> {
        self.0.get("launchTemplate").filter(|template| template.is_object())
    }

    /// Each type that a new node may have, sorted, as EC2 falls back from one to the next. Empty if it is not known.
    pub(super) fn instance_types(self) -> Vec<&'a str> {
        let mut types = self.texts("instanceTypes");
        if types.len() < self.0["instanceTypes"].as_array().map_or(0, Vec::len) {
            return Vec::new();
        }
        if types.is_empty() && self.template().is_some() {
            types.extend(self.0["@templateInstanceType"].as_str());
        } else if types.is_empty() {
            types.push(DEFAULT_INSTANCE_TYPE);
        }
        types.sort_unstable();
        types.dedup();
        types
    }

    /// The figures of each instance type. Empty unless all are known.
    pub(super) fn machines(self) -> Vec<InstanceType> {
        self.instance_types().into_iter().map(InstanceType::named).collect::<Option<_>>().unwrap_or_default()
    }

    pub(super) fn ami_type(self) -> &'a str {
        let default = if self.template().is_some() { CUSTOM } else { DEFAULT_AMI_TYPE };
        self.0["amiType"].as_str().unwrap_or(default)
    }

    pub(super) fn image(self) -> Image {
        match self.ami_type().split('_').next() {
            Some("AL2" | "AL2023") => Image::AmazonLinux,
            Some("BOTTLEROCKET") => Image::Bottlerocket,
            Some("WINDOWS") => Image::Windows,
            _ => Image::Custom,
        }
    }

    /// `None` if a launch template decides it.
    pub(super) fn disk_gib(self) -> Option<u32> {
        let default = if self.image() == Image::Windows { 50 } else { 20 };
        self.template().is_none().then(|| count(self.0, "diskSize").filter(|gib| *gib > 0).unwrap_or(default))
    }

    /// A key for whatever decides the instance type. It is only compared for equality.
    pub(super) fn source_of_type(self) -> String {
        match (self.instance_types(), self.template()) {
            (types, Some(template)) if types.is_empty() => format!("{} {}", template["id"], template["version"]),
            (types, _) => types.join(" "),
        }
    }
}
