//! Lists, read a page at a time.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::client::{Patience, Request, escape};
use crate::{Cluster, Error};

const PAGE_SIZE: usize = 1000;

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMetadata,
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
struct PageMetadata {
    #[serde(default, rename = "continue")]
    next: String,
}

/// The query that selects objects with all of these labels.
pub(crate) fn label_query(labels: &BTreeMap<String, String>) -> String {
    let terms: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    if terms.is_empty() { String::new() } else { format!("&labelSelector={}", escape(&terms.join(","))) }
}

impl Cluster {
    /// Hands over each page as it arrives, so that only one is held as JSON. `query` is empty or starts with `&`.
    pub(crate) async fn pages<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &str,
        patience: Patience,
        mut take: impl FnMut(Vec<T>),
    ) -> Result<(), Error> {
        let first = format!("{path}?limit={PAGE_SIZE}{query}");
        let mut url = first.clone();
        loop {
            let page: Page<T> = self.send(&Request::get(url).with(patience)).await?;
            take(page.items.unwrap_or_default());
            if page.metadata.next.is_empty() {
                return Ok(());
            }
            url = format!("{first}&continue={}", escape(&page.metadata.next));
        }
    }

    pub(crate) async fn list<T: DeserializeOwned>(&self, path: &str, query: &str) -> Result<Vec<T>, Error> {
        let mut may_restart = true;
        loop {
            let mut items = Vec::new();
            match self.pages(path, query, Patience::USUAL, |page| items.extend(page)).await {
                // The server has compacted away the version that the earlier pages came from.
                Err(error) if error.has_code(410) && may_restart => may_restart = false,
                result => return result.map(|()| items),
            }
        }
    }
}
