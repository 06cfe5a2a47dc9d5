//! The UUIDs that the clouds generate.

use uuid::{Builder, Uuid};

/// A version 4 UUID. It draws on `fastrand`, so that a seeded test gets the same ids in every run.
pub(crate) fn random() -> String {
    Builder::from_random_bytes(fastrand::u128(..).to_le_bytes()).into_uuid().to_string()
}

/// A UUID derived from `text`. Sandbox folders hold these and updates derive them again, so the bit layout is fixed.
pub(crate) fn stable(text: &str) -> String {
    let hash = crate::fingerprint(text);
    let bits = |start: u32, width: u32| (hash >> start) & ((1 << width) - 1);
    let (version, variant) = (0x4000 | bits(48, 12), 0x8000 | bits(60, 12));
    let value = (bits(0, 32) << 96) | (bits(32, 16) << 80) | (version << 64) | (variant << 48) | bits(72, 48);
    Uuid::from_u128(value).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stable_uuid_is_the_one_that_earlier_releases_stored() {
        assert_eq!(stable("network contributor"), "e2312b64-b860-4893-8016-a6eba15da54c");
    }

    #[test]
    fn a_seed_decides_the_random_uuids() {
        let draw = || {
            fastrand::seed(1);
            [random(), random()]
        };
        let first = draw();
        assert_eq!(first, draw());
        assert_ne!(first[0], first[1]);
    }
}
