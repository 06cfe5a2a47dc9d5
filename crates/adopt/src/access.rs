//! Who may read a file of ours. A copy can hold a secret, so nobody may who cannot read each of its originals.

use std::fs::{Metadata, Permissions};

/// `wanted`, less whatever one of `originals` denies. `copy` tells whose group the result will apply to.
#[cfg(unix)]
pub fn narrowed(wanted: Permissions, copy: &Metadata, originals: &[Metadata]) -> Permissions {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    let allowed = |original: &Metadata| {
        let mode = original.mode();
        let (group, others) = (mode >> 3 & 0o7, mode & 0o7);
        // To an original of another group, the members of the copy's group are just others.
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
