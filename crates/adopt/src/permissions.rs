//! The permissions of generated files. A copied provider block can hold a secret, so a copy must be no more readable
//! than any file that it was copied from.

use std::fs::{Metadata, Permissions};

/// `wanted`, minus whatever one of `originals` denies. `copy` gives the group that the result will apply to.
#[cfg(unix)]
pub(crate) fn narrowed(wanted: Permissions, copy: &Metadata, originals: &[Metadata]) -> Permissions {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    let allowed = |original: &Metadata| {
        let mode = original.mode();
        let (group, others) = (mode >> 3 & 0o7, mode & 0o7);
        // If the original has another group, members of the copy's group count as "others" for it.
        let group = if original.gid() == copy.gid() { group } else { group & others };
        !0o77 | group << 3 | others
    };
    Permissions::from_mode(originals.iter().fold(wanted.mode(), |mode, original| mode & allowed(original)))
}

/// Windows keeps readers in access lists, which a new file inherits from its folder.
#[cfg(not(unix))]
pub fn narrowed(wanted: Permissions, _: &Metadata, _: &[Metadata]) -> Permissions {
    wanted
}
