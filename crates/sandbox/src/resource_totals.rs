//! How much of each quota or address range some machines take.

use std::collections::BTreeMap;

pub(crate) struct ResourceTotals<K>(BTreeMap<K, u64>);

impl<K: Ord> ResourceTotals<K> {
    pub(crate) fn get(&self, key: &K) -> u64 {
        self.0.get(key).copied().unwrap_or(0)
    }

    pub(crate) fn add(&mut self, key: K, amount: u64) {
        let total = self.0.entry(key).or_insert(0);
        *total = total.saturating_add(amount);
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        self.into_iter().chain(other).collect()
    }

    /// The larger of the two totals for each key.
    pub(crate) fn max(mut self, other: Self) -> Self {
        for (key, amount) in other {
            let total = self.0.entry(key).or_insert(0);
            *total = amount.max(*total);
        }
        self
    }

    /// The keys whose total exceeds that in `before`, each with the increase. The clouds check only increases, so that
    /// an account that is over a limit can still shrink or edit a pool.
    pub(crate) fn growth<'a>(&'a self, before: &'a Self) -> impl Iterator<Item = (&'a K, u64)> {
        self.0.iter().map(|(key, amount)| (key, amount.saturating_sub(before.get(key)))).filter(|(_, more)| *more > 0)
    }
}

impl<K> Default for ResourceTotals<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> FromIterator<(K, u64)> for ResourceTotals<K> {
    fn from_iter<I: IntoIterator<Item = (K, u64)>>(amounts: I) -> Self {
        let mut totals = Self::default();
        amounts.into_iter().for_each(|(key, amount)| totals.add(key, amount));
        totals
    }
}

impl<K> IntoIterator for ResourceTotals<K> {
    type Item = (K, u64);
    type IntoIter = std::collections::btree_map::IntoIter<K, u64>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
