//! Value types shared by the Azure and Google limits. Each is validated as it is deserialized.

use std::fmt;

use ipnet::Ipv4Net;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};

/// Written as a number, or as `{ limit, used }`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quota {
    pub limit: u64,
    /// The amount in use outside the sandbox.
    pub used: u64,
}

impl Quota {
    /// The total in use, given `own`, the amount that the sandbox's nodes use.
    pub(crate) fn usage(self, own: u64) -> u64 {
        self.used.saturating_add(own)
    }

    pub(crate) fn free(self, own: u64) -> u64 {
        self.limit.saturating_sub(self.usage(own))
    }
}

// An untagged enum would hide which key of the table is wrong.
impl<'de> Deserialize<'de> for Quota {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(QuotaVisitor)
    }
}

struct QuotaVisitor;

impl<'de> Visitor<'de> for QuotaVisitor {
    type Value = Quota;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a whole number that is not negative, or a table with `limit` and `used`")
    }

    fn visit_u64<E: de::Error>(self, limit: u64) -> Result<Quota, E> {
        Ok(Quota { limit, used: 0 })
    }

    fn visit_i64<E: de::Error>(self, limit: i64) -> Result<Quota, E> {
        let limit = u64::try_from(limit).map_err(|_| E::invalid_value(Unexpected::Signed(limit), &self))?;
        self.visit_u64(limit)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Quota, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct LimitAndUsed {
            limit: u64,
            #[serde(default)]
            used: u64,
        }
        LimitAndUsed::deserialize(MapAccessDeserializer::new(table))
            .map(|LimitAndUsed { limit, used }| Quota { limit, used })
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AddressRange {
    #[serde(deserialize_with = "prefix")]
    pub prefix: Ipv4Net,
    /// The number of addresses in use outside the sandbox.
    #[serde(default)]
    pub used: u64,
}

impl AddressRange {
    /// A range with no addresses in use outside the sandbox. None unless the text is an IPv4 prefix.
    pub(crate) fn unused(prefix: &str) -> Option<Self> {
        Some(Self { prefix: prefix.parse().ok()?, used: 0 })
    }

    /// The range as a quota of addresses, less the `reserved` ones that the cloud keeps.
    pub(crate) fn quota(self, reserved: u64) -> Quota {
        let size = 1_u64 << (32 - self.prefix.prefix_len());
        Quota { limit: size.saturating_sub(reserved), used: self.used }
    }
}

pub(super) fn prefix<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Ipv4Net, D::Error> {
    let text = String::deserialize(deserializer)?;
    text.parse().map_err(|_| de::Error::invalid_value(Unexpected::Str(&text), &"an IPv4 prefix such as 10.0.0.0/24"))
}
