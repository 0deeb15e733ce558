//! Names of kernels and functions that are short enough to read.

use cpp_demangle::{DemangleOptions, Symbol};

const MOST_BYTES: usize = 80;
/// Template arguments that are nested deeper than this never fit.
const MOST_DEPTH: usize = 3;

/// Demangled, without parameters, and with as many levels of template arguments as fit.
pub fn short_name(symbol: &str) -> String {
    let name = demangled(symbol).unwrap_or_else(|| symbol.to_owned()).replace("(anonymous namespace)::", "");
    if name.len() <= MOST_BYTES {
        return name;
    }
    let mut shorter = (1..=MOST_DEPTH).rev().map(|depth| to_depth(&name, depth));
    shorter.find(|it| it.len() <= MOST_BYTES).unwrap_or_else(|| to_depth(&name, 0))
}

fn demangled(symbol: &str) -> Option<String> {
    let rest = symbol.strip_prefix("_Z")?;
    let options = DemangleOptions::new().no_params().no_return_type();
    let whole = Symbol::new(symbol).ok().and_then(|it| it.demangle_with_options(&options).ok());
    whole.or_else(|| leading_names(rest))
}

/// Compilers mangle more than the demangler knows, but such a symbol still begins with its scopes and its name.
fn leading_names(mangled: &str) -> Option<String> {
    let (mut rest, mut names) = (mangled.trim_start_matches('N'), Vec::new());
    while names.is_empty() || mangled.starts_with('N') {
        let digits = rest.trim_start_matches('L');
        let (length, text) = digits.split_at(digits.find(|it: char| !it.is_ascii_digit())?);
        let Ok(length) = length.parse() else { break };
        let (name, later) = text.split_at_checked(length)?;
        names.push(name);
        rest = later;
    }
    names.retain(|name| !name.starts_with("_GLOBAL__N"));
    (!names.is_empty()).then(|| names.join("::") + if rest.starts_with('I') { "<...>" } else { "" })
}

/// Puts `...` for the template arguments that lie within more than `most` brackets.
fn to_depth(name: &str, most: usize) -> String {
    let (mut short, mut depth) = (String::new(), 0_usize);
    for (at, character) in name.char_indices() {
        let is_operator = || name[..at].trim_end_matches(['<', '>', '-', '=']).ends_with("operator");
        let opens = character == '<' && !is_operator();
        if character == '>' && !is_operator() {
            depth = depth.saturating_sub(1);
        }
        if depth <= most {
            short.push(character);
            short.extend((opens && depth == most).then_some("..."));
        }
        depth += usize::from(opens);
    }
    short
}

#[cfg(test)]
mod tests {
    use super::short_name;

    #[test]
    fn names_are_demangled_and_lose_their_parameters() {
        for (symbol, wanted) in [
            ("_Z3addPii", "add"),
            ("_Z12sum_of_threeIfLi64EEvPKT_PS0_", "sum_of_three<float, 64>"),
            ("_ZN12_GLOBAL__N_14fillEPi", "fill"),
            ("matmul_kernel", "matmul_kernel"),
            ("i", "i"),
            ("_ZN3lib6detailL4scanI?unknown", "lib::detail::scan<...>"),
            ("_Z4scan3ab?", "scan"),
            ("_Z99short", "_Z99short"),
        ] {
            assert_eq!(short_name(symbol), wanted);
        }
    }

    #[test]
    fn a_long_name_loses_its_deepest_template_arguments() {
        let long = "x".repeat(80);
        for (name, wanted) in [
            (format!("scan<config<{long}>, pair<int, tile<4> > >"), "scan<config<...>, pair<...> >"),
            (format!("scan<{long}>::run"), "scan<...>::run"),
            (format!("tile<{long}>::operator<<"), "tile<...>::operator<<"),
        ] {
            assert_eq!(short_name(&name), wanted);
        }
    }
}
