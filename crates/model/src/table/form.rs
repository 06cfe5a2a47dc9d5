//! Kinds of text that have a syntax, or several spellings of one meaning.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::{Taint, Version, parse_go_duration};

/// One kind of text: how it is checked, and how it is compared.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// For the manual: "a CIDR range".
    pub name: &'static str,
    /// Refuses, in `validate`, what can never be valid. The reason completes "... is not valid: ".
    pub check: fn(&str) -> Result<(), String>,
    /// Whether the first text, which is wanted, is satisfied by the second, which is there.
    pub same: fn(&str, &str) -> bool,
    /// What tells the items of a list apart, where that is less than the whole text.
    pub identity: Option<fn(&str) -> String>,
    /// Valid texts with different meanings, for the manual and for property tests.
    pub examples: &'static [&'static str],
    /// The text is another object's id. An unknown one comes from that object, so it is assumed to be valid.
    pub is_id: bool,
}

impl Form {
    /// Any text, equal only to itself. The base for `Form { same: .., ..Form::any(..) }`.
    pub const fn any(name: &'static str, examples: &'static [&'static str]) -> Self {
        Self { name, check: |_| Ok(()), same: |wanted, held| wanted == held, identity: None, examples, is_id: false }
    }

    /// Whether `check` refuses anything. Every syntax refuses a control character, so that is the probe.
    pub(crate) fn has_syntax(&self) -> bool {
        (self.check)("\0").is_err()
    }

    /// Text in which case means nothing.
    pub const CASELESS: Self = Self { same: str::eq_ignore_ascii_case, ..Self::any("text, in any case", &[]) };

    /// A region, where `West Europe` is the same as `westeurope`.
    pub const LOCATION: Self = Self {
        same: |wanted, held| wanted.replace(' ', "").eq_ignore_ascii_case(&held.replace(' ', "")),
        ..Self::any("a region", &["westeurope", "eastus"])
    };

    /// A Kubernetes version, where a wanted `1.33` is satisfied by `1.33.2`.
    pub const VERSION: Self = Self {
        same: |wanted, held| {
            wanted == held || Version::parse(wanted).zip(Version::parse(held)).is_some_and(|(a, b)| a.covers(&b))
        },
        ..Self::any("a Kubernetes version", &["1.33.2", "1.34.1"])
    };

    /// A duration, where `60s` is the same as `1m`.
    pub const GO_DURATION: Self = Self {
        check: |text| parse_go_duration(text).map(drop).ok_or_else(|| "write a duration such as 100ms or 1h30m".into()),
        same: |wanted, held| {
            wanted == held || parse_go_duration(wanted).is_some_and(|d| parse_go_duration(held) == Some(d))
        },
        ..Self::any("a duration", &["100ms", "30s"])
    };

    /// An IPv4 or IPv6 range.
    pub const CIDR: Self = Self {
        check: |text| text.parse::<IpNet>().map(drop).map_err(|_| "write a range such as 10.0.0.0/16".into()),
        ..Self::any("a CIDR range", &["10.0.0.0/16", "10.4.0.0/14"])
    };

    /// An IPv4 or IPv6 address.
    pub const IP_ADDRESS: Self = Self {
        check: |text| text.parse::<IpAddr>().map(drop).map_err(|_| "write an address such as 10.0.0.10".into()),
        ..Self::any("an IP address", &["10.0.0.10", "10.4.0.10"])
    };

    /// A taint, which a list identifies by its key and effect.
    pub const TAINT: Self = Self {
        check: |text| text.parse::<Taint>().map(drop).map_err(|error| error.to_string()),
        same: |wanted, held| wanted == held || wanted.parse::<Taint>().is_ok_and(|taint| held.parse() == Ok(taint)),
        identity: Some(|text| match text.parse::<Taint>() {
            Ok(taint) => format!("{}:{}", taint.key, taint.effect),
            Err(_) => text.to_owned(),
        }),
        ..Self::any("a taint, written as key=value:Effect", &["gpu=yes:NoSchedule", "gpu=yes:NoExecute"])
    };
}

/// The type of a text for which these words mean the same as none, as the cloud leaves its default out of replies.
#[macro_export]
macro_rules! text_or_default {
    ($($default:literal),+) => {
        $crate::Type::Form(&$crate::Form {
            same: |wanted, held| wanted == held || [wanted, held].iter().all(|word| matches!(*word, "" $(| $default)+)),
            ..$crate::Form::any("text", &[])
        })
    };
}
