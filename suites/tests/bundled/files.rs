//! The files that `init` writes.

use gfxmatrix_suites::FILES;

fn contents(path: &str) -> &'static str {
    FILES.iter().find(|(name, _)| *name == path).unwrap_or_else(|| panic!("{path} is not bundled")).1
}

#[test]
fn the_matrix_its_suites_and_every_included_header_are_bundled() {
    let matrix: toml::Table = contents("matrix.toml").parse().unwrap();
    for suite in matrix["suites"].as_array().unwrap().iter().map(|suite| suite.as_str().unwrap()) {
        let manifest: toml::Table = contents(&format!("{suite}/suite.toml")).parse().unwrap();
        assert!(contents(&format!("{suite}/{}", manifest["source"].as_str().unwrap())).contains("#include"));
    }
    for line in FILES.iter().flat_map(|(_, text)| text.lines()) {
        if let Some(header) = line.strip_prefix("#include ") {
            let header = header.trim_matches(['<', '>', '"']);
            assert!(FILES.iter().any(|(path, _)| path.ends_with(header)), "{header}");
        }
    }
    assert!(!FILES.iter().any(|(path, _)| path.ends_with(".rs") || path.ends_with("Cargo.toml")));
}

/// Triples of (suite's folder, canary, header).
fn overlays() -> Vec<(&'static str, &'static str, &'static str)> {
    let split = |path: &'static str| {
        let (suite, rest) = path.split_once("/canaries/")?;
        let (canary, header) = rest.split_once('/')?;
        Some((suite, canary, header))
    };
    FILES.iter().filter_map(|(path, _)| split(path)).collect()
}

#[test]
fn each_canary_is_one_header_that_differs_only_in_what_one_function_returns() {
    let overlays = overlays();
    assert!(overlays.len() >= 6);
    assert!(overlays.windows(2).all(|pair| pair[0].1 != pair[1].1), "a canary has two headers");
    for (suite, canary, header) in overlays {
        let [fixed, faulty] = ["library".to_owned(), format!("canaries/{canary}")]
            .map(|version| contents(&format!("{suite}/{version}/{header}")).split_once(") {\n").unwrap());
        assert_eq!(fixed.0, faulty.0, "{canary} differs before the function's body");
        assert!(fixed.1.starts_with("    return ") && fixed.1.lines().count() == 2, "{header} holds more");

        let code = faulty.1.strip_suffix("}\n").unwrap().lines().map(str::trim);
        let code: Vec<_> =
            code.filter(|line| !line.starts_with(['/', '#']) && !line.starts_with("defined")).collect();
        assert!(code.iter().all(|line| line.starts_with("return ")), "{canary} does more than return");
        assert_ne!(code, [fixed.1.lines().next().unwrap().trim()], "{canary} has no fault");
    }
}
