//! Lists, read a page at a time.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::client::{ApiRequest, RetryPolicy, escape};
use crate::{Cluster, Error};

const PAGE_SIZE: usize = 1000;

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMetadata,
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
struct PageMetadata {
    #[serde(default, rename = "resourceVersion")]
    version: String,
    #[serde(default, rename = "continue")]
    next: String,
}

/// The query that selects objects with all of these labels.
pub(crate) fn label_query(labels: &BTreeMap<String, String>) -> String {
    let terms: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    if terms.is_empty() { String::new() } else { format!("&labelSelector={}", escape(&terms.join(","))) }
}

/// Takes a list's pages as they arrive, so that only one is held as JSON.
pub(crate) trait PageCollector {
    /// Returns the token of the next page, if there is one.
    fn add_page(&mut self, page: &[u8]) -> Result<Option<String>, impl Display>;

    fn start_again(&mut self);
}

impl<T: DeserializeOwned> PageCollector for Vec<T> {
    fn add_page(&mut self, page: &[u8]) -> Result<Option<String>, impl Display> {
        serde_json::from_slice(page).map(|Page { metadata, items }| {
            self.extend(items.into_iter().flatten());
            Some(metadata.next).filter(|token| !token.is_empty())
        })
    }

    fn start_again(&mut self) {
        self.clear();
    }
}

/// A list, and the resource version from which a watch of it starts.
pub(crate) struct Versioned<T> {
    pub items: Vec<T>,
    pub version: String,
}

impl<T: DeserializeOwned> PageCollector for Versioned<T> {
    fn add_page(&mut self, page: &[u8]) -> Result<Option<String>, impl Display> {
        let Page { metadata, items } = serde_json::from_slice(page).map_err(|error| error.to_string())?;
        // An error's body has `metadata` too, and must not read as an empty list.
        if metadata.version.is_empty() {
            return Err("the list has no resourceVersion".to_owned());
        }
        self.items.extend(items.into_iter().flatten());
        self.version = metadata.version;
        Ok(Some(metadata.next).filter(|token| !token.is_empty()))
    }

    fn start_again(&mut self) {
        self.items.clear();
    }
}

impl Cluster {
    /// Reads every page of a list. `query` is empty or starts with `&`.
    pub(crate) async fn list<T: DeserializeOwned>(&self, path: &str, query: &str) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        self.collect(path, query, RetryPolicy::DEFAULT, &mut items).await?;
        Ok(items)
    }

    pub(crate) async fn collect(
        &self,
        path: &str,
        query: &str,
        retry_policy: RetryPolicy,
        collector: &mut impl PageCollector,
    ) -> Result<(), Error> {
        let mut position = String::new();
        let mut may_start_again = true;
        loop {
            let request = ApiRequest::get(format!("{path}?limit={PAGE_SIZE}{query}{position}")).with(retry_policy);
            let page = self.send_then(&request, |page| collector.add_page(page).map_err(|error| error.to_string()));
            match page.await {
                Ok(None) => return Ok(()),
                Ok(Some(token)) => position = format!("&continue={}", escape(&token)),
                // The server has compacted away the version that the earlier pages came from.
                Err(error) if error.has_code(410) && may_start_again => {
                    collector.start_again();
                    (position, may_start_again) = (String::new(), false);
                }
                Err(error) => return Err(error),
            }
        }
    }
}
