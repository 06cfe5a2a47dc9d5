//! Sets of nodes as bitmaps, so that a filter checks 64 nodes in one step.

const WORD: usize = u64::BITS as usize;

/// A set of node numbers. Bits past the last word count as 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct NodeSet(Vec<u64>);

/// A bitmap that omits its empty words, for when there are as many sets as nodes, such as one for each hostname.
#[derive(Clone, Debug, Default)]
pub(crate) struct SparseNodeSet(Vec<(usize, u64)>);

fn locate(node: usize) -> (usize, u64) {
    (node / WORD, 1 << (node % WORD))
}

impl NodeSet {
    /// The nodes from 0 up to `count`.
    pub(crate) fn first_n(count: usize) -> Self {
        let (full, bit) = locate(count);
        let mut words = vec![u64::MAX; full + 1];
        words[full] = bit - 1;
        Self(words)
    }

    fn word(&self, position: usize) -> u64 {
        self.0.get(position).copied().unwrap_or(0)
    }

    fn grow(&mut self, words: usize) {
        if self.0.len() < words {
            self.0.resize(words, 0);
        }
    }

    pub(crate) fn contains(&self, node: usize) -> bool {
        let (word, bit) = locate(node);
        self.word(word) & bit != 0
    }

    pub(crate) fn insert(&mut self, node: usize) {
        self.set(node, true);
    }

    pub(crate) fn remove(&mut self, node: usize) {
        self.set(node, false);
    }

    pub(crate) fn set(&mut self, node: usize, is_member: bool) {
        let (word, bit) = locate(node);
        self.grow(word + 1);
        self.0[word] = self.0[word] & !bit | if is_member { bit } else { 0 };
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    // `is_empty`, `intersects` and `is_within` read every word, as a loop with no early exit is vectorised.
    pub(crate) fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    pub(crate) fn intersects(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).fold(0, |any, (ours, theirs)| any | ours & theirs) != 0
    }

    pub(crate) fn is_within(&self, other: &Self) -> bool {
        let (shared, rest) = self.0.split_at(self.0.len().min(other.0.len()));
        shared.iter().zip(&other.0).fold(0, |any, (ours, theirs)| any | ours & !theirs) == 0
            && rest.iter().all(|it| *it == 0)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub(crate) fn first(&self) -> Option<usize> {
        self.first_from(0)
    }

    pub(crate) fn first_from(&self, node: usize) -> Option<usize> {
        let (start, bit) = locate(node);
        let (position, word) = match self.word(start) & !(bit - 1) {
            0 => self.0.iter().copied().enumerate().skip(start + 1).find(|(_, word)| *word != 0)?,
            word => (start, word),
        };
        Some(position * WORD + word.trailing_zeros() as usize)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> {
        std::iter::successors(self.first(), |node| self.first_from(node + 1))
    }

    pub(crate) fn intersect(&mut self, other: &Self) {
        self.0.truncate(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours &= theirs);
    }

    pub(crate) fn subtract(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours &= !theirs);
    }

    pub(crate) fn unite(&mut self, other: &Self) {
        self.grow(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours |= theirs);
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(ours, theirs)| ours & theirs).collect())
    }

    pub(crate) fn difference(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.subtract(other);
        rest
    }

    /// Moves the nodes that are also in `these` to another set.
    pub(crate) fn move_to(&mut self, target: &mut Self, these: &Self) {
        target.grow(self.0.len());
        for ((ours, moved), these) in self.0.iter_mut().zip(&mut target.0).zip(&these.0) {
            *moved |= *ours & these;
            *ours &= !these;
        }
    }

    pub(crate) fn unite_sparse(&mut self, other: &SparseNodeSet) {
        for &(word, bits) in &other.0 {
            self.grow(word + 1);
            self.0[word] |= bits;
        }
    }

    pub(crate) fn subtract_sparse(&mut self, other: &SparseNodeSet) {
        for &(word, bits) in &other.0 {
            if let Some(ours) = self.0.get_mut(word) {
                *ours &= !bits;
            }
        }
    }

    pub(crate) fn intersects_sparse(&self, other: &SparseNodeSet) -> bool {
        other.0.iter().any(|(word, bits)| self.word(*word) & bits != 0)
    }

    /// Without empty words at its end, so that equal sets compare equal.
    pub(crate) fn trimmed(mut self) -> Self {
        self.0.truncate(self.0.iter().rposition(|word| *word != 0).map_or(0, |last| last + 1));
        self
    }
}

impl SparseNodeSet {
    /// The set stays smallest if nodes are inserted in ascending order.
    pub(crate) fn insert(&mut self, node: usize) {
        let (word, bit) = locate(node);
        match self.0.last_mut() {
            Some((last, bits)) if *last == word => *bits |= bit,
            Some(_) => self.0.push((word, bit)),
            None => self.0 = vec![(word, bit)],
        }
    }
}
