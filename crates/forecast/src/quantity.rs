//! Kubernetes quantities such as `250m`, `1.5Gi` and `1e3`, read without floating point.

use std::fmt;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer};

/// An amount in thousandths of its unit, rounded up and capped at `i64::MAX`, as Kubernetes does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Quantity(pub i64);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quantity such as 250m, 2 or 1.5Gi")]
pub(crate) struct QuantityError(String);

/// More digits than this cannot be multiplied by the largest binary suffix in 128 bits.
const MAX_DIGITS: usize = 20;

impl Quantity {
    pub(crate) fn whole(units: u32) -> Self {
        Self(i64::from(units) * 1000)
    }

    /// Bytes as a manifest would give them, rounded up to two decimals.
    pub(crate) fn in_binary_units(self) -> String {
        let bytes = self.0 / 1000;
        let unit = [(40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")].into_iter().find(|(shift, _)| bytes >> shift > 0);
        let (shift, suffix) = unit.unwrap_or((0, ""));
        format!("{}{suffix}", (bytes as f64 / (1_i64 << shift) as f64 * 100.0).ceil() / 100.0)
    }
}

/// A suffix as a power of ten and a power of two.
fn scale(suffix: &str) -> Option<(i64, u32)> {
    if let Some(position) = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|known| *known == suffix) {
        return Some((0, 10 * (position as u32 + 1)));
    }
    if let Some(position) = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|known| *known == suffix)
    {
        return Some((3 * (position as i64 - 3), 0));
    }
    Some((suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(), 0))
}

fn thousandths(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (number, suffix) =
        unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || whole.len() + fraction.len() == 0 {
        return None;
    }
    let (tens, twos) = scale(suffix)?;

    let mut digits = whole.bytes().chain(fraction.bytes()).skip_while(|digit| *digit == b'0');
    let kept = digits.by_ref().take(MAX_DIGITS).fold(0_u128, |sum, digit| sum * 10 + u128::from(digit - b'0'));
    let (dropped, inexact) = digits.fold((0, false), |(count, inexact), digit| (count + 1, inexact || digit != b'0'));
    let mantissa = (kept + u128::from(inexact)) << twos;

    let exponent = tens + 3 + dropped - fraction.len() as i64;
    let power = 10_u128.saturating_pow(exponent.unsigned_abs().min(40) as u32);
    let amount = if exponent < 0 { mantissa.div_ceil(power) } else { mantissa.saturating_mul(power) };
    let amount = i64::try_from(amount).unwrap_or(i64::MAX);
    Some(if text.starts_with('-') { -amount } else { amount })
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        thousandths(text).map(Self).ok_or_else(|| QuantityError(text.to_owned()))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 % 1000 == 0 { write!(f, "{}", self.0 / 1000) } else { write!(f, "{}m", self.0) }
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrNumber)
    }
}

/// The API server makes every built-in quantity a string, but leaves a custom resource's as it was written.
struct TextOrNumber;

impl de::Visitor<'_> for TextOrNumber {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn reads_every_notation() {
        for (text, expected) in [
            ("250m", 250),
            ("2", 2000),
            ("+.5", 500),
            ("5.", 5000),
            ("-1k", -1_000_000),
            ("1.5Gi", 1_610_612_736_000),
            ("129e6", 129_000_000_000),
            ("1E3", 1_000_000),
            ("1e-3", 1),
            ("1n", 1),
            ("0.0010000000000000000000000001", 2),
            ("0e2000000000", 0),
            ("1E", i64::MAX),
            ("99999999999999999999999999Ei", i64::MAX),
        ] {
            assert_eq!(text.parse(), Ok(Quantity(expected)), "{text}");
        }
    }

    #[test]
    fn refuses_what_kubernetes_refuses() {
        for text in ["", ".", "m", "1.2.3", "1K", "1 Gi", "1gi", "1e", "1e1.5", "--1", "١"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_text_panics(text in "[-+]?[0-9]{0,45}\\.?[0-9]{0,45}([numkMGTPE]i?|[eE][-+]?[0-9]{1,11}|\\PC{0,3})") {
            if let Ok(quantity) = text.parse::<Quantity>() {
                prop_assert_eq!(quantity.to_string().parse(), Ok(quantity));
            }
        }

        #[test]
        fn notations_of_one_amount_agree(whole in 0..1_000_000_i64, fraction in 0..1000_i64) {
            let amount = whole * 1000 + fraction;
            for text in [
                format!("{amount}m"),
                format!("{whole}.{fraction:03}"),
                format!("{amount}e-3"),
                format!("{amount}000u"),
            ] {
                prop_assert_eq!(text.parse(), Ok(Quantity(amount)));
            }
            prop_assert_eq!(format!("{whole}.{fraction:03}Mi").parse(), Ok(Quantity(amount << 20)));
        }
    }
}
