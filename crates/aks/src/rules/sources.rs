//! The evidence that rules cite as their `source`.

/// The source for a rule that Microsoft documents, but for which no report of the failure is known.
macro_rules! documented {
    ($page:literal) => {
        concat!("https://learn.microsoft.com/azure/aks/", $page)
    };
}
pub(super) use documented;

pub(super) const SPECIFICATION: &str = "The AKS API specification, version 2025-10-01";
pub(super) const UPSTREAM: &str = "The azurerm provider, 4.74.0, refuses it too";
pub(super) const MANUAL: &str = "The manual of the azurerm provider";
pub(super) const RELEASE_NOTES: &str = "https://github.com/Azure/AKS/blob/master/CHANGELOG.md";
