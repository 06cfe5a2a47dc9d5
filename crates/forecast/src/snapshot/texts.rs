//! One copy of each string and label. A StatefulSet's pods differ in a label or two, and repeat all the others.

use std::collections::HashSet;
use std::sync::Arc;

use crate::labels::{Label, Labels, Text};

#[derive(Debug, Default)]
pub(super) struct TextInterner {
    texts: HashSet<Text>,
    labels: HashSet<Label>,
}

impl TextInterner {
    pub(super) fn share<'a>(&mut self, texts: impl IntoIterator<Item = &'a mut Text>) {
        for text in texts {
            match self.texts.get(text) {
                Some(shared) => *text = Arc::clone(shared),
                None => _ = self.texts.insert(Arc::clone(text)),
            }
        }
    }

    /// `names` are strings that are kept anyway, and that a label often repeats.
    pub(super) fn share_labels(&mut self, labels: &mut Labels, names: &[&Text]) {
        for label in labels.each_mut() {
            if let Some(shared) = self.labels.get(label) {
                *label = Arc::clone(shared);
                continue;
            }
            let (key, value) = Arc::make_mut(label);
            self.share([key]);
            if let Some(name) = names.iter().find(|name| **name == value) {
                *value = Arc::clone(name);
            }
            self.labels.insert(Arc::clone(label));
        }
    }
}
