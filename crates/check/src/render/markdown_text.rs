//! Escapes user input for Markdown, so that it is never read as markup.

use super::one_line;

/// One huge name or message must not take the room of all the others.
const LONGEST: usize = 1_000;

fn clipped(text: &str) -> String {
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A code span, in which nothing is markup, a link or a mention.
pub(super) fn code(text: &str) -> String {
    let text = &clipped(text);
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{padding}{}{padding}{fence}", one_line(text))
}

/// A sentence, in which each word that could be read as more than text becomes a code span.
pub(super) fn prose(text: &str) -> String {
    let is_plain = |word: &str| word.chars().all(|letter| letter.is_alphanumeric() || "-,;'\"%()".contains(letter));
    let word = |word: &str| {
        let (stem, end) = word.split_at(word.trim_end_matches(['.', ',', ':', ';']).len());
        if is_plain(stem) { word.to_owned() } else { code(stem) + end }
    };
    let text = clipped(text);
    let parts = text.split('`').enumerate().filter(|(_, part)| !part.is_empty()).map(|(position, part)| {
        if position % 2 == 1 { code(part) } else { part.split(' ').map(word).collect::<Vec<_>>().join(" ") }
    });
    // Two spans that touched would read as one longer fence.
    parts.fold(String::new(), |text, part| {
        let gap = if text.ends_with('`') && part.starts_with('`') { " " } else { "" };
        text + gap + &part
    })
}

/// In a table, a bar ends the cell even inside a code span, unless it is escaped. Renderers differ on a backslash
/// before that escape, so backslashes are replaced by the full-width character.
pub(super) fn cell(markdown: &str) -> String {
    markdown.replace('\\', "\u{ff3c}").replace('|', "\\|")
}
