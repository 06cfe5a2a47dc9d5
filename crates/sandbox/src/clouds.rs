//! The registry of clouds. To add a cloud, give it a module and an entry here.

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::ser::{Error as _, SerializeMap as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::cloud::{CloudKind, SimulatedCloud};
use crate::message::{Call, Purpose};

/// The first cloud is also the fallback for requests and ids that no other cloud claims.
pub(crate) const KINDS: &[CloudKind] = &[crate::aks::KIND, crate::gke::KIND, crate::eks::KIND];

/// An index into [`KINDS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CloudId(usize);

impl CloudId {
    pub(crate) fn all() -> impl DoubleEndedIterator<Item = Self> {
        (0..KINDS.len()).map(Self)
    }

    /// The cloud that an object's id belongs to.
    pub(crate) fn owning(id: &str) -> Self {
        Self::all().find(|cloud| (cloud.kind().owns)(id)).unwrap_or_default()
    }

    /// The cloud that a request is for, and the request's purpose.
    pub(crate) fn claiming(call: &mut Call) -> Option<(Self, Purpose)> {
        Self::all().rev().find_map(|cloud| Some((cloud, (cloud.kind().claim)(call)?)))
    }

    pub(crate) fn kind(self) -> &'static CloudKind {
        &KINDS[self.0]
    }
}

/// The objects of every cloud. Each is stored under its [`CloudKind::name`], and is empty if that is absent.
pub(crate) struct Clouds(Vec<Box<dyn SimulatedCloud>>);

impl Clouds {
    pub(crate) fn get(&self, cloud: CloudId) -> &dyn SimulatedCloud {
        &*self.0[cloud.0]
    }

    pub(crate) fn get_mut(&mut self, cloud: CloudId) -> &mut dyn SimulatedCloud {
        &mut *self.0[cloud.0]
    }

    pub(crate) fn from_stored(mut stored: BTreeMap<String, Value>) -> serde_json::Result<Self> {
        KINDS.iter().map(|kind| (kind.load)(stored.remove(kind.name))).collect::<Result<_, _>>().map(Self)
    }
}

impl Serialize for Clouds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(KINDS.len()))?;
        for (kind, cloud) in KINDS.iter().zip(&self.0) {
            map.serialize_entry(kind.name, &cloud.to_stored().map_err(S::Error::custom)?)?;
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Clouds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_stored(BTreeMap::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
