//! Typed lists and watches of a Kubernetes API.

use std::marker::PhantomData;

use anyhow::{Context as _, Result, bail};
use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::KubeApi;
use super::access::REQUEST_TIME_LIMIT;
use super::objects::List;

/// One change that a [`Watch`] reports.
#[derive(Clone, Debug)]
pub enum WatchEvent<T> {
    /// The object was added or modified.
    Applied(T),
    /// The object was deleted. It has its last state, and the `resourceVersion` of the deletion.
    Deleted(T),
}

/// Every change to a collection since it was listed, in order and with no gaps.
pub struct Watch<T> {
    api: KubeApi,
    path: String,
    /// Where to resume when the server ends the response.
    resource_version: String,
    response: Option<reqwest::Response>,
    unread: Vec<u8>,
    item: PhantomData<fn() -> T>,
}

#[derive(Deserialize)]
struct Line<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

impl KubeApi {
    /// Lists the collection at `path`, which may have a query. A refusal is an error.
    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<List<T>> {
        let response = self.request(Method::GET, path).timeout(REQUEST_TIME_LIMIT).send().await?;
        let body = response.error_for_status()?.bytes().await?;
        serde_json::from_slice(&body).with_context(|| format!("cannot read the list at {path}"))
    }

    /// Lists a collection, and watches it from that list's `resourceVersion`. `path` may have a query.
    pub async fn list_and_watch<T: DeserializeOwned>(&self, path: &str) -> Result<(Vec<T>, Watch<T>)> {
        let List { metadata, items } = self.list(path).await?;
        let watch = Watch {
            api: self.clone(),
            path: path.to_owned(),
            resource_version: metadata.resource_version,
            response: None,
            unread: Vec::new(),
            item: PhantomData,
        };
        Ok((items, watch))
    }
}

impl<T: DeserializeOwned> Watch<T> {
    /// Waits for the next change. Dropping the future loses none. After an error, the caller must list again.
    pub async fn next(&mut self) -> Result<WatchEvent<T>> {
        loop {
            let line = self.next_line().await?;
            let Line { r#type, object } = serde_json::from_slice(&line)?;
            if r#type == "ERROR" {
                bail!("the watch of {} failed: {object}", self.path);
            }
            self.resource_version = serde_json::from_str::<Versioned>(object.get())?.metadata.resource_version;
            match r#type {
                "BOOKMARK" => {}
                "DELETED" => return Ok(WatchEvent::Deleted(serde_json::from_str(object.get())?)),
                _ => return Ok(WatchEvent::Applied(serde_json::from_str(object.get())?)),
            }
        }
    }

    async fn next_line(&mut self) -> Result<Vec<u8>> {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let rest = self.unread.split_off(end + 1);
                return Ok(std::mem::replace(&mut self.unread, rest));
            }
            let Some(response) = &mut self.response else {
                let query =
                    [("watch", "true"), ("allowWatchBookmarks", "true"), ("resourceVersion", &self.resource_version)];
                let request = self.api.request(Method::GET, &self.path).query(&query);
                self.response = Some(request.send().await?.error_for_status()?);
                continue;
            };
            match response.chunk().await {
                Ok(Some(chunk)) => self.unread.extend_from_slice(&chunk),
                // The server ends a watch that is old or slow. If the server is gone, the next request says so.
                Ok(None) | Err(_) => {
                    self.response = None;
                    self.unread.clear();
                }
            }
        }
    }
}
