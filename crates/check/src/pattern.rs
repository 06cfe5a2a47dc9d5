//! The patterns of `--fail-on` and of the policy file, in which `*` matches anything and all else is literal.

use std::fmt;

use anyhow::{Result, bail};
use poolwright_model::{RuleEntry, suggest};

#[derive(Clone)]
pub(crate) struct Pattern(pub String);

impl Pattern {
    /// Refuses a pattern that matches no code, as a gate with a mistyped code would let everything pass.
    pub(crate) fn of_codes(text: &str, known: &[RuleEntry]) -> Result<Self> {
        let pattern = Self(text.trim().to_lowercase());
        if known.iter().any(|rule| pattern.matches(&rule.code)) {
            return Ok(pattern);
        }
        let group = pattern.0.trim_end_matches(['/', '*']);
        let groups = known.iter().filter_map(|rule| rule.code.split('/').next());
        match suggest(group, groups) {
            Some(near) => bail!("there is no rule {text:?}. Did you mean {near}/*? `poolwright rules` lists them."),
            None => bail!(no_such_rule(&pattern.0, known)),
        }
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        let mut parts = self.0.split('*');
        let (first, last) = (parts.next().unwrap_or_default(), parts.next_back());
        let Some(last) = last else { return text == first };
        let between = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
        between.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The message for a code that names none of `rules`. It suggests the nearest code, if one is near.
pub fn no_such_rule(code: &str, rules: &[RuleEntry]) -> String {
    let codes = || rules.iter().map(|rule| &*rule.code);
    let unprefixed = codes().find(|known| known.split_once('/').is_some_and(|(_, name)| name == code));
    let stem = code.trim_end_matches(['e', 's', 'd']);
    let completed = || codes().find(|known| stem.contains('/') && known.starts_with(stem));
    let hint =
        unprefixed.or_else(|| suggest(code, codes())).or_else(completed).map(|near| format!(" Did you mean {near}?"));
    format!("there is no rule {code:?}.{} `poolwright rules` lists them.", hint.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_star_is_special() {
        let pool = r#"module.a.pool["x?"]"#;
        for pattern in ["*", "**", pool, "module.*", r#"*["x?"]"#, "m*a*pool*", "*.a.*"] {
            assert!(Pattern(pattern.into()).matches(pool), "{pattern}");
        }
        for pattern in ["", "module.a", "module.a.pool", "module...*", r#"*["xy"]"#, "*pool*pool*", "Module.*"] {
            assert!(!Pattern(pattern.into()).matches(pool), "{pattern}");
        }
        assert!(!Pattern("ab*ba".into()).matches("aba"));
    }
}
