//! The string literals of a crate, outside its tests.

use std::fs;

use poolwright_testkit::{Context, Result};
use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::rust_files;
use crate::repository;

#[derive(Clone)]
pub(super) struct Literal {
    /// From the `crates` folder.
    pub file: String,
    pub text: String,
    pub usage: Usage,
}

#[derive(Clone, PartialEq)]
pub(super) enum Usage {
    /// An argument of the function or method with this name.
    Call(String),
    /// `json["text"]`
    Index,
    Other,
}

pub(super) fn in_crate(name: &str) -> Result<Vec<Literal>> {
    let (crates, mut literals) = (repository().join("crates"), Vec::new());
    for path in rust_files(&crates.join(name).join("src"))? {
        let file = path.strip_prefix(&crates)?.display().to_string();
        if !file.contains("/tests") {
            let tokens = fs::read_to_string(&path)?.parse().ok().with_context(|| format!("{file} is not Rust"))?;
            collect(tokens, &Usage::Other, &file, &mut literals);
        }
    }
    Ok(literals)
}

fn collect(tokens: TokenStream, usage: &Usage, file: &str, literals: &mut Vec<Literal>) {
    let mut previous = None;
    for token in tokens {
        match (&token, &previous) {
            (TokenTree::Literal(literal), _) => {
                let quoted = literal.to_string();
                let text = quoted.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
                literals.extend(text.map(|text| Literal {
                    file: file.into(),
                    text: text.into(),
                    usage: usage.clone(),
                }));
            }
            (TokenTree::Group(group), before) => {
                let usage = match (group.delimiter(), before) {
                    (Delimiter::Brace, Some(TokenTree::Ident(name))) if name == "tests" => continue,
                    (Delimiter::Parenthesis, Some(TokenTree::Ident(name))) => Usage::Call(name.to_string()),
                    (Delimiter::Bracket, Some(TokenTree::Ident(name))) if name != "in" => Usage::Index,
                    (Delimiter::Bracket, Some(TokenTree::Group(_))) => Usage::Index,
                    _ => Usage::Other,
                };
                collect(group.stream(), &usage, file, literals);
            }
            _ => {}
        }
        previous = Some(token);
    }
}
