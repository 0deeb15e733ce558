//! Files of values: NumPy's `.npy`, or bare little-endian elements.

use std::path::Path;

use regex_lite::Regex;

use super::Element;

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

/// The header, which is a Python dictionary, and the values that follow it.
fn split_npy(file: &[u8]) -> Option<(&str, &[u8])> {
    let (length, rest) = match file.strip_prefix(b"\x93NUMPY")? {
        [1, 0, a, b, rest @ ..] => ([*a, *b, 0, 0], rest),
        [2 | 3, 0, a, b, c, d, rest @ ..] => ([*a, *b, *c, *d], rest),
        _ => return None,
    };
    let (header, values) = rest.split_at_checked(u32::from_le_bytes(length) as usize)?;
    Some((str::from_utf8(header).ok()?, values))
}

fn read_npy(file: &[u8]) -> Result<(Element, Vec<u8>), String> {
    let (header, bytes) = split_npy(file).ok_or("it is no .npy file: it lacks the header")?;
    let entry = |key: &str, value: &str| {
        let pattern = Regex::new(&format!(r#"['"]{key}['"]\s*:\s*{value}"#)).ok();
        let found = pattern.and_then(|it| Some(it.captures(header)?.get(1)?.as_str()));
        found.ok_or_else(|| format!("it is no .npy file: its header has no valid `{key}`"))
    };
    if entry("descr", r"(\[)").is_ok() {
        return Err("it holds records, not numbers".to_owned());
    }
    let spelt = entry("descr", r#"['"]([<>|][^'"]+)['"]"#)?;
    // A length beyond 64 bits is too large for any file, as the size then shows.
    let lengths = entry("shape", r"\(((?:\s*\d+\s*,)*\s*\d*\s*)\)")?.split(',').map(str::trim);
    let shape = Vec::from_iter(lengths.filter(|it| !it.is_empty()).map(|it| it.parse().unwrap_or(u64::MAX)));
    let code = |it: &Element| format!("{}{}", it.to_string().trim_end_matches(char::is_numeric), it.bytes());
    let element = Element::ALL.into_iter().find(|element| spelt[1..].replace("b1", "u1") == code(element));
    let element = element.ok_or_else(|| format!("no buffer can hold its type, `{spelt}`"))?;
    if entry("fortran_order", "(True|False)")? == "True" && shape.iter().filter(|it| **it > 1).count() > 1 {
        return Err("it is in Fortran order; save `numpy.ascontiguousarray` of it".to_owned());
    }
    let size = shape.iter().fold(element.bytes() as u64, |size, length| size.saturating_mul(*length));
    if size != bytes.len() as u64 {
        return Err(format!("its header promises {size} bytes of values, but {} follow", bytes.len()));
    }
    let mut values = bytes.to_vec();
    if spelt.starts_with('>') {
        values.chunks_mut(element.bytes()).for_each(<[u8]>::reverse);
    }
    Ok((element, values))
}
