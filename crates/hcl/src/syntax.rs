//! One configuration file, in native or JSON syntax, as a tree of named items with their positions in the text.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use hcl_edit::Span;
use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::{Body, Structure};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::reads::{self, AttributeRead};

const LARGEST_FILE: u64 = 16 << 20;
/// Reading JSON recurses once for each level. The parser of native syntax has the same limit of its own.
const DEEPEST_NESTING: usize = 64;

/// A parsed configuration file. Offsets count bytes in the text that [`read_text`] gives.
pub struct File {
    /// The path that it was read from.
    pub path: PathBuf,
    text: String,
    /// Whether it is in JSON syntax, and not native HCL.
    pub is_json: bool,
    /// Whether it is an override file, such as `override.tf` or `x_override.tf`.
    pub is_override: bool,
    /// An item with no name, whose children are the top-level blocks and arguments.
    pub root: Item,
    /// Every attribute access in its expressions.
    pub reads: Vec<AttributeRead>,
    /// The offset of each line's end.
    line_ends: Vec<usize>,
}

/// Configuration text with its layout and comments gone, to be compared. Spaces inside a string are not layout.
#[derive(PartialEq)]
pub struct Normalized(Parsed);

#[derive(PartialEq)]
enum Parsed {
    Native(Body),
    Json(serde_json::Value),
    Unparsed(String),
}

impl Normalized {
    /// Text that does not parse is compared as it is written.
    pub fn of(text: &str, is_json: bool) -> Self {
        let parsed = match is_json {
            true => serde_json::from_str(text).ok().map(Parsed::Json),
            false => hcl_edit::parser::parse_body(&format!("{text}\n")).ok().map(Parsed::Native),
        };
        Self(parsed.unwrap_or_else(|| Parsed::Unparsed(text.to_owned())))
    }
}

/// An argument, a block, a block's label or an object's member. JSON syntax does not tell these apart.
#[derive(Default)]
pub struct Item {
    /// The argument's name, the block's type, the label or the member's key.
    pub name: String,
    /// From the name to the end of the value. In JSON, the value alone.
    pub span: Range<usize>,
    /// An expression as it is written, or a plain string's contents. `None` for a block or a JSON object.
    pub value: Option<String>,
    /// Where a block's text starts after its `{`.
    pub body_start: usize,
    /// A block's next label or else its body, or an object's members.
    pub children: Vec<Item>,
}

impl Item {
    /// Every child of this name.
    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Item> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The first child of this name.
    pub fn get(&self, name: &str) -> Option<&Item> {
        self.children.iter().find(|child| child.name == name)
    }

    /// The value of the first child of this name.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.value.as_deref()
    }

    /// The children of all blocks of this name: their first labels, or their arguments if they have no label.
    pub fn under<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Item> {
        self.all(name).flat_map(|block| &block.children)
    }
}

impl File {
    /// The name without `.tf`, `.tofu` or `.json`, if the engines read a file of this name.
    pub(crate) fn stem(name: &str) -> Option<&str> {
        let native = name.strip_suffix(".json").unwrap_or(name);
        native.strip_suffix(".tf").or(native.strip_suffix(".tofu")).filter(|_| !name.starts_with('.'))
    }

    /// Reads and parses a file, whose name decides the syntax. An error names the line.
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_json = name.ends_with(".json");
        let is_override = Self::stem(&name).is_some_and(|stem| stem == "override" || stem.ends_with("_override"));
        let text = read_text(path)?;
        let location = |line: usize| format!("{}:{line}", display_path(path));
        let (children, reads) = if is_json {
            let items = json_file(&text).map_err(|fault| match fault {
                JsonFault::Syntax(error) => anyhow!("{}: this is not a JSON object: {error}", location(error.line())),
                JsonFault::TooDeep(offset) => {
                    anyhow!("{}: brackets nest more than {DEEPEST_NESTING} deep", location(line_at(&text, offset)))
                }
            })?;
            let reads = reads::in_json(&items);
            (items, reads)
        } else {
            let body = hcl_edit::parser::parse_body(&text);
            let body = body.map_err(|error| {
                anyhow!("{}: this does not parse as HCL: {}", location(error.location().line()), error.message())
            })?;
            (native_body(&body, &text), reads::in_native(&body))
        };
        let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let root = Item { children, ..Item::default() };
        Ok(Self { path: path.to_owned(), text, is_json, is_override, root, reads, line_ends })
    }

    /// The text in `span`, or nothing if that is out of range.
    pub fn slice(&self, span: Range<usize>) -> &str {
        self.text.get(span).unwrap_or_default()
    }

    /// `path:line` of an offset, for a message.
    pub fn location(&self, offset: usize) -> String {
        format!("{}:{}", display_path(&self.path), self.line(offset))
    }

    /// The line of an offset, counted from 1.
    pub fn line(&self, offset: usize) -> usize {
        1 + self.line_ends.partition_point(|end| *end < offset)
    }
}

/// A file's text, with no byte order mark and with plain line ends.
pub fn read_text(path: &Path) -> Result<String> {
    let unreadable = || format!("{} cannot be read", display_path(path));
    let size = std::fs::metadata(path).with_context(unreadable)?.len();
    ensure!(size <= LARGEST_FILE, "{} is larger than {} MiB", display_path(path), LARGEST_FILE >> 20);
    let bytes = std::fs::read(path).with_context(unreadable)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n"))
}

/// A path for a message: relative if it is below the working directory, and with no control character.
pub fn display_path(path: &Path) -> String {
    let here = std::env::current_dir().and_then(std::fs::canonicalize).unwrap_or_default();
    let path = path.strip_prefix(here).unwrap_or(path);
    if path.as_os_str().is_empty() { ".".into() } else { path.to_string_lossy().replace(char::is_control, "?") }
}

/// `text` as an HCL string literal, with `${` and `%{` escaped.
pub fn quoted(text: &str) -> String {
    Expression::from(text).to_string()
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

fn native_body(body: &Body, text: &str) -> Vec<Item> {
    let item = |structure: &Structure| {
        let span = structure.span().unwrap_or_default();
        match structure {
            Structure::Attribute(attribute) => native_value(attribute.key.as_str(), span, &attribute.value, text),
            Structure::Block(block) => {
                let header = block.labels.last().map_or(block.ident.span(), Span::span).unwrap_or_default();
                let brace = text.get(header.end..).and_then(|rest| rest.find('{')).unwrap_or_default();
                let body_start = header.end + brace + 1;
                let wrap = |name: &str, children| Item {
                    name: name.into(),
                    span: span.clone(),
                    value: None,
                    body_start,
                    children,
                };
                let labels = block.labels.iter().rev();
                let children =
                    labels.fold(native_body(&block.body, text), |inner, label| vec![wrap(label.as_str(), inner)]);
                wrap(block.ident.as_str(), children)
            }
        }
    };
    body.iter().map(item).collect()
}

fn native_value(name: &str, span: Range<usize>, expression: &Expression, text: &str) -> Item {
    let written = |expression: &Expression| match expression.as_str() {
        Some(plain) => plain.to_owned(),
        None => expression.span().and_then(|span| text.get(span)).unwrap_or_default().to_owned(),
    };
    let members = expression.as_object().into_iter().flat_map(|object| object.iter()).map(|(key, value)| {
        let name = match key {
            ObjectKey::Ident(name) => name.as_str().to_owned(),
            ObjectKey::Expression(key) => written(key),
        };
        native_value(&name, value.expr().span().unwrap_or_default(), value.expr(), text)
    });
    let children = members.collect();
    Item { name: name.into(), span, value: Some(written(expression)), body_start: 0, children }
}

enum JsonFault {
    Syntax(serde_json::Error),
    /// At this offset.
    TooDeep(usize),
}

impl From<serde_json::Error> for JsonFault {
    fn from(error: serde_json::Error) -> Self {
        Self::Syntax(error)
    }
}

fn json_file(text: &str) -> Result<Vec<Item>, JsonFault> {
    let whole: &RawValue = serde_json::from_str(text)?;
    json_members(whole, text, 1)
}

fn json_members(object: &RawValue, text: &str, depth: usize) -> Result<Vec<Item>, JsonFault> {
    let mut items = Vec::new();
    for (name, value) in serde_json::Deserializer::from_str(object.get()).deserialize_map(Members)? {
        // A member of this name is a comment.
        if name != "//" {
            json_value(&name, value, text, depth, &mut items)?;
        }
    }
    Ok(items)
}

/// An array is read as one item for each element, all of the same name, as repeated blocks are.
fn json_value(name: &str, value: &RawValue, text: &str, depth: usize, items: &mut Vec<Item>) -> Result<(), JsonFault> {
    let raw = value.get();
    let start = raw.as_ptr().addr() - text.as_ptr().addr();
    let item = Item { name: name.into(), span: start..start + raw.len(), ..Item::default() };
    match raw.as_bytes().first() {
        Some(b'[' | b'{') if depth >= DEEPEST_NESTING => return Err(JsonFault::TooDeep(start)),
        Some(b'[') => {
            for element in serde_json::from_str::<Vec<&RawValue>>(raw)? {
                json_value(name, element, text, depth + 1, items)?;
            }
        }
        Some(b'{') => items.push(Item { children: json_members(value, text, depth + 1)?, ..item }),
        Some(b'"') => items.push(Item { value: Some(serde_json::from_str(raw)?), ..item }),
        _ => items.push(Item { value: Some(raw.into()), ..item }),
    }
    Ok(())
}

/// An object's members in order. A name may repeat, and each occurrence counts.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
