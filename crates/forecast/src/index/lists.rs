//! Many short lists in one allocation, as there may be one for each pod.

/// Numbered from 0. A list that was never added is empty.
pub(crate) struct Lists<T> {
    items: Vec<T>,
    ends: Vec<usize>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { items: Vec::new(), ends: Vec::new() }
    }
}

impl<T> Lists<T> {
    pub(super) fn push(&mut self, list: impl IntoIterator<Item = T>) {
        list.into_iter().for_each(|item| self.items.push(item));
        self.ends.push(self.items.len());
    }
}

impl<T: Copy + Default> Lists<T> {
    /// Puts each item on the list whose number comes with it, which must be less than `count`.
    pub(super) fn grouping(count: usize, items: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut ends = vec![0; count];
        items.clone().for_each(|(list, _)| ends[list] += 1);
        // Each end starts out as its list's beginning, and moves as the list fills.
        let total = ends.iter_mut().fold(0, |start, length| start + std::mem::replace(length, start));
        let mut grouped = vec![T::default(); total];
        items.for_each(|(list, item)| {
            grouped[ends[list]] = item;
            ends[list] += 1;
        });
        Self { items: grouped, ends }
    }
}

impl<T> std::ops::Index<usize> for Lists<T> {
    type Output = [T];

    fn index(&self, list: usize) -> &[T] {
        let Some(&end) = self.ends.get(list) else { return &[] };
        &self.items[list.checked_sub(1).map_or(0, |previous| self.ends[previous])..end]
    }
}
