//! Picks a few fields out of EC2's XML.

use aws_smithy_xml::decode::{Document, ScopedDecoder, XmlDecodeError, try_data};

/// For each element at `path` under the root, the texts at `fields`, which are paths with `/`. Empty counts as absent.
pub(super) fn records<const N: usize>(
    body: &[u8],
    path: &[&str],
    fields: [&str; N],
) -> Result<Vec<[Option<String>; N]>, &'static str> {
    const FOREIGN: &str = "it is not the XML that EC2 sends";
    let text = std::str::from_utf8(body).map_err(|_| FOREIGN)?;
    let mut document = Document::new(text);
    let mut root = document.root_element().map_err(|_| FOREIGN)?;
    // The decoder accepts a truncated document, and would report the fields after the cut as absent.
    if !text.trim_end().ends_with(&format!("</{}>", root.start_el().local())) {
        return Err(FOREIGN);
    }
    let mut records = Vec::new();
    gather(&mut root, path, &fields, &mut records).map_err(|_| FOREIGN)?;
    Ok(records)
}

fn gather<const N: usize>(
    scope: &mut ScopedDecoder<'_, '_>,
    path: &[&str],
    fields: &[&str; N],
    records: &mut Vec<[Option<String>; N]>,
) -> Result<(), XmlDecodeError> {
    let [next, rest @ ..] = path else {
        let mut record = [const { None }; N];
        fill(scope, "", fields, &mut record)?;
        records.push(record);
        return Ok(());
    };
    while let Some(mut element) = scope.next_tag() {
        if element.start_el().local() == *next {
            gather(&mut element, rest, fields, records)?;
        }
    }
    Ok(())
}

fn fill(
    scope: &mut ScopedDecoder<'_, '_>,
    prefix: &str,
    fields: &[&str],
    record: &mut [Option<String>],
) -> Result<(), XmlDecodeError> {
    while let Some(mut element) = scope.next_tag() {
        let path = format!("{prefix}{}", element.start_el().local());
        let inside = format!("{path}/");
        if let Some((_, value)) = fields.iter().zip(record.iter_mut()).find(|(field, _)| **field == path) {
            *value = Some(try_data(&mut element)?.trim().to_owned()).filter(|text| !text.is_empty());
        } else if fields.iter().any(|field| field.starts_with(&inside)) {
            fill(&mut element, &inside, fields, record)?;
        }
    }
    Ok(())
}
