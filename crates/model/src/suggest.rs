//! Suggestions for a misspelt word.

/// The candidate that `text` was most likely meant to be, if any is close. Case and punctuation do not count.
pub fn suggest<'a>(text: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let letters = |word: &str| -> String {
        word.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).take(100).collect()
    };
    let wanted = letters(text);
    let distances =
        candidates.into_iter().map(|candidate| (strsim::osa_distance(&wanted, &letters(candidate)), candidate));
    let (distance, nearest) = distances.min_by_key(|(distance, _)| *distance)?;
    (distance <= (wanted.len() / 4).min(3)).then_some(nearest)
}
