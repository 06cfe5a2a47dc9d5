//! AMI types, and the Kubernetes version that an AMI release is for.

use poolwright_model::Version;

pub(crate) const CUSTOM: &str = "CUSTOM";
/// EKS chooses an image for x86, whatever the instance type.
pub(crate) const DEFAULT_AMI_TYPE: &str = "AL2023_x86_64_STANDARD";

/// The Kubernetes version of an Amazon Linux release such as `1.33.5-20260101`, or of a Windows one such as
/// `1.33-2026.01.01`. Bottlerocket's `1.40.0-807acc8b` has numbers of its own, and a commit in place of the date.
pub(crate) fn kubernetes_minor(release: &str) -> Option<Version> {
    let (version, date) = release.split_once('-')?;
    let date = date.replace('.', "");
    let is_date = date.len() == 8 && date.starts_with("20") && date.bytes().all(|byte| byte.is_ascii_digit());
    Version::parse(version).filter(|_| is_date).map(|version| version.to_minor())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_dated_release_names_a_kubernetes_version() {
        let releases = ["1.33.5-20260101", "1.32-2026.01.01", "1.40.0-807acc8b", "ami-20260101", ""];
        let minors = releases.map(|release| kubernetes_minor(release).map(|it| it.to_string()).unwrap_or_default());
        assert_eq!(minors, ["1.33", "1.32", "", "", ""]);
    }
}
