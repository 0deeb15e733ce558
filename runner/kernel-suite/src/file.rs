//! Files of values: NumPy's `.npy`, or bare little-endian elements.

use std::path::Path;

use npyz::{DType, NpyHeader, Order};

use super::Element;

/// The header's parser takes exponential time over nested brackets, and an array of numbers needs only two.
const MOST_BRACKETS: usize = 8;
const RECORDS: &str = "it holds records, not numbers";

/// The values as little-endian bytes. `element` is what the buffer declares.
pub fn read(path: &Path, element: Option<Element>) -> Result<(Element, Vec<u8>), String> {
    let bytes = std::fs::read(path).map_err(|cause| cause.to_string())?;
    let is_npy = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"));
    let (found, values) = match element {
        _ if is_npy => read_npy(&bytes)?,
        Some(element) => (element, bytes),
        None => return Err("the buffer needs a `type`, which only a .npy file states".to_owned()),
    };
    match element {
        Some(element) if element != found => Err(format!("it holds {found}, but the buffer holds {element}")),
        _ if values.is_empty() => Err("it holds no values".to_owned()),
        _ if values.len() % found.bytes() != 0 => Err(format!("its size is no whole number of {found}")),
        _ => Ok((found, values)),
    }
}

/// As much as the file has of its header's text.
fn header_text(bytes: &[u8]) -> &[u8] {
    let (length, rest) = match bytes.strip_prefix(b"\x93NUMPY") {
        Some([1, _, a, b, rest @ ..]) => ([*a, *b, 0, 0], rest),
        Some([_, _, a, b, c, d, rest @ ..]) => ([*a, *b, *c, *d], rest),
        _ => return &[],
    };
    rest.get(..u32::from_le_bytes(length) as usize).unwrap_or(rest)
}

fn read_npy(mut bytes: &[u8]) -> Result<(Element, Vec<u8>), String> {
    let text = String::from_utf8_lossy(header_text(bytes));
    if text.matches(['(', '[', '{']).count() > MOST_BRACKETS {
        let nested = "it is no .npy file: its header has too many brackets";
        return Err(if text.contains("[('") { RECORDS } else { nested }.to_owned());
    }
    let header =
        NpyHeader::from_reader(&mut bytes).map_err(|cause| format!("it is no .npy file: {cause}"))?;
    let DType::Plain(spelt) = header.dtype() else { return Err(RECORDS.to_owned()) };
    let spelt = spelt.to_string();
    let code = |it: &Element| format!("{}{}", it.to_string().trim_end_matches(char::is_numeric), it.bytes());
    let element = Element::ALL.into_iter().find(|element| spelt[1..].replace("b1", "u1") == code(element));
    let element = element.ok_or_else(|| format!("no buffer can hold its type, `{spelt}`"))?;
    if header.order() == Order::Fortran && header.shape().iter().filter(|length| **length > 1).count() > 1 {
        return Err("it is in Fortran order; save `numpy.ascontiguousarray` of it".to_owned());
    }
    let size =
        header.shape().iter().fold(element.bytes() as u64, |size, length| size.saturating_mul(*length));
    if size != bytes.len() as u64 {
        return Err(format!("its header promises {size} bytes of values, but {} follow", bytes.len()));
    }
    let mut values = bytes.to_vec();
    if spelt.starts_with('>') {
        values.chunks_mut(element.bytes()).for_each(<[u8]>::reverse);
    }
    Ok((element, values))
}
