//! Reads a label selector as `kubectl --selector` takes it.

use std::str::FromStr;

use poolwright_model::Taint;

use crate::labels::{Operator, Requirement, Selector};

/// The part of a label selector that could not be parsed.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "{0:?} is not a requirement. Write `key=value`, `key!=value`, `key in (a,b)`, `key notin (a,b)`, \
     `key` or `!key`, and join them with commas"
)]
pub struct SelectorError(String);

/// Longer signs come before those that they start with.
const SIGNS: [(&str, Operator); 7] = [
    ("==", Operator::In),
    ("=", Operator::In),
    ("!=", Operator::NotIn),
    (">", Operator::Gt),
    ("<", Operator::Lt),
    ("in", Operator::In),
    ("notin", Operator::NotIn),
];

/// An empty text is refused, although kubectl reads it as everything: it is what an unset shell variable leaves.
impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        let mut is_in_set = false;
        let parts = text.split(|letter| {
            is_in_set = letter == '(' || (is_in_set && letter != ')');
            letter == ',' && !is_in_set
        });
        let read = |part: &str| requirement(part.trim()).ok_or_else(|| SelectorError(part.trim().to_owned()));
        parts.map(read).collect::<Result<_, _>>().map(Self)
    }
}

fn requirement(text: &str) -> Option<Requirement> {
    let (key, rest) =
        text.split_at(text.find(|it: char| it.is_whitespace() || "=!<>".contains(it)).unwrap_or(text.len()));
    let (key, operator, values) = match (key, rest.trim_start()) {
        ("", rest) => (rest.strip_prefix('!')?.trim_start(), Operator::DoesNotExist, Vec::new()),
        (key, "") => (key, Operator::Exists, Vec::new()),
        (key, rest) => {
            let (sign, operator) = SIGNS.into_iter().find(|(sign, _)| rest.starts_with(sign))?;
            let operand = rest[sign.len()..].trim_start();
            let values = match sign {
                "in" | "notin" => operand.strip_prefix('(')?.strip_suffix(')')?.split(',').map(str::trim).collect(),
                ">" | "<" => operand.parse::<i64>().ok().map(|_| vec![operand])?,
                _ => vec![operand],
            };
            (key, operator, values)
        }
    };
    // A taint's key and value have the syntax of a label's.
    let is_valid = Taint::check_key(key).is_ok() && values.iter().all(|value| Taint::check_value(value).is_ok());
    is_valid.then(|| Requirement { key: key.into(), operator, values: values.into_iter().map(Into::into).collect() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read() {
        let text = "a=1, b == 2,c!=3,example.com/d in (x, y),e notin(z),f,! g,h>4,i<5,j=";
        let read = "a=1,b=2,c!=3,example.com/d in (x,y),e!=z,f,!g,h>4,i<5,j=";
        assert_eq!(text.parse::<Selector>().unwrap().to_string(), read);
    }

    #[test]
    fn a_fault_is_quoted() {
        for fault in ["", "=1", "a:1", "a=1 b=2", "a in x", "a in (x", "a>b", "!a=1", "a=é", "a inside (x)", "a=b=c"] {
            assert_eq!(format!("ok,{fault}").parse::<Selector>(), Err(SelectorError(fault.into())));
        }
    }
}
