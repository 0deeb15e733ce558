//! Placeholders and the names of tests, as text.

use std::collections::BTreeMap;

use gfxmatrix_config::{Template, TestId, Values};

#[test]
fn only_names_in_braces_are_filled() {
    let mut values = Values::default();
    values.set("a", "{a}!");
    let text = values.text(&Template::parse("{a} {{a}} ${a} { a; } {} {1} {\"k\":{a}} {"));
    assert_eq!(text, "{a}! {a} ${a} { a; } {} {1} {\"k\":{a}!} {");
}

#[test]
fn flags_are_words_when_alone_and_quoted_within_text() {
    let mut values = Values::default();
    values.add_flags(["-Ia b", "-DX=1"].map(str::to_owned));
    let words = values.words(&["{flags}", "F={flags}"].map(Template::parse));
    assert_eq!(words, ["-Ia b", "-DX=1", "F='-Ia b' -DX=1"]);
}

#[test]
fn tests_are_stored_by_their_names() {
    let tests = BTreeMap::from([(TestId::Whole, TestId::named("a")), (TestId::named("b"), TestId::Whole)]);
    let text = serde_json::to_string(&tests).unwrap();
    assert_eq!(text, r#"{"":"a","b":""}"#);
    assert_eq!(serde_json::from_str::<BTreeMap<_, _>>(&text).unwrap(), tests);
}
