//! How a message shows the path of a file that holds credentials.

use std::path::Path;

/// Shorter than any token or key. The shortest, a Kubernetes bootstrap token, has 23 characters.
const LONGEST_SHOWN: usize = 22;

/// The path, without its missing part if that is long enough to be a secret that was given in place of a path.
pub fn redacted_path(path: &Path) -> String {
    let existing = path.ancestors().find(|it| it.exists()).unwrap_or(Path::new(""));
    let missing = path.strip_prefix(existing).unwrap_or(path).as_os_str().len();
    let shown = if missing > LONGEST_SHOWN { &existing.join("(hidden, as it may be a secret)") } else { path };
    shown.display().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_missing_part_is_hidden() {
        let folder = tempfile::tempdir().unwrap();
        let long = folder.path().join("abcdef.0123456789abcdef");
        assert_eq!(redacted_path(&long), format!("{}/(hidden, as it may be a secret)", folder.path().display()));
        assert_eq!(redacted_path(Path::new(&"hush/".repeat(2000))), "(hidden, as it may be a secret)");

        std::fs::write(&long, "").unwrap();
        for path in [long, folder.path().join(".aws/credentials"), "kubeconfig.yaml".into()] {
            assert_eq!(redacted_path(&path), path.display().to_string());
        }
    }
}
