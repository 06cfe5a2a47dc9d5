//! The values of a resource that the user has marked as sensitive.

use std::collections::HashSet;

use poolwright_model::table::Kind;
use poolwright_model::{Json, Table};

use super::input::Diff;

/// Stored word by word, as a message may quote a part of a value, or change its case.
#[derive(Default)]
pub(crate) struct Secrets(HashSet<String>);

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

impl Secrets {
    pub(crate) fn in_diff(table: Table, diff: &Diff) -> Self {
        let mut secrets = Self::default();
        // A value that is marked only before or only after the change is sensitive on both sides.
        for values in [&diff.before, &diff.after] {
            [&diff.before_sensitive, &diff.after_sensitive]
                .into_iter()
                .for_each(|marks| secrets.add(table, values, marks));
        }
        secrets
    }

    fn add(&mut self, table: Table, value: &Json, marks: &Json) {
        let is_marked = *marks == true;
        match value {
            _ if !is_marked && !marks.is_object() && !marks.is_array() => {}
            Json::Object(entries) => {
                for (key, value) in entries {
                    let row = table.iter().find(|arg| arg.names().any(|name| name == key));
                    // No message quotes an argument that is always sensitive, or a credential that is only read.
                    if row.is_some_and(|arg| arg.sensitive || matches!(arg.kind, Kind::Output)) {
                        continue;
                    }
                    self.0.extend(words(key).filter(|_| is_marked && table.is_empty()));
                    let inner = row.and_then(|arg| arg.ty.table()).unwrap_or_default();
                    self.add(inner, value, if is_marked { marks } else { &marks[key] });
                }
            }
            Json::Array(items) => {
                for (position, item) in items.iter().enumerate() {
                    self.add(table, item, if is_marked { marks } else { &marks[position] });
                }
            }
            Json::String(text) if is_marked => self.0.extend(words(text).chain([text.clone()])),
            Json::Bool(_) | Json::Number(_) if is_marked => self.0.extend(words(&value.to_string())),
            _ => {}
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn are_in(&self, text: &str) -> bool {
        !self.is_empty() && words(text).any(|word| self.0.contains(&word))
    }
}
