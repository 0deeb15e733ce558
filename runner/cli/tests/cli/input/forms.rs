//! Configurations, scenes and JUnit files from other systems and editors.

use std::fs;

use crate::project::{Project, assert_has, script};

#[test]
fn line_ends_reach_neither_a_script_nor_a_line_number() {
    let suite = "[[case]]\nname = 'lines'\nrun = ['sh', '-c', '''\nword=a\ntest $word = a\n''']";
    for end in ["\r\n", "\r"] {
        let project = Project::host_commands("", suite);
        let save = |name, text: String| project.write(name, &format!("\u{feff}{}", text.replace('\n', end)));
        ["matrix.toml", "demo/suite.toml"].into_iter().for_each(|name| save(name, project.read(name)));
        assert_eq!(project.run("", 0).column("verdict"), ["pass"]);
        save("matrix.toml", "targets = 'gfx942'\n\nsuits = 'demo'\n".to_owned());
        assert_has(&project.call("list", 2), "matrix.toml:3:1");
    }
}

#[test]
fn paths_may_hold_spaces_and_accents_and_endings_any_letter_case() {
    let project = Project::empty();
    project.write(
        "ma matrice é.toml",
        "targets = 'GFX942'\nsuites = 'mes essais/'\ntarget.Gfx942.evidence = 'Compiled'",
    );
    project.write("mes essais/suite.toml", "name = 'é'\nkind = 'COMMAND'");
    project.write(
        "mes essais/cases/Scène.TOML",
        "[[case]]\nname = 'c'\nscene = 'un carré.OBJ'\njunit = '{work}/résultat 1.XML'\n\
         run = ['sh', '-c', 'cp \"$0\" seen && cp tests.xml \"$1\"', '{scene}', '{work}/résultat 1.XML']",
    );
    project.write("mes essais/cases/._Scène.toml", "\0\u{5}\u{16}\u{7}");
    project.write(
        "mes essais/un carré.OBJ",
        "\u{feff}v 0 0 0\r\nv 1 0 0\r\nv 1 1 0\r\nv 0 1 0\r\nf -4 -3 -2 -1",
    );
    project.write("mes essais/tests.xml", "\u{feff}<TestSuite>\r\n<TestCase Name='à b'/>\r\n</TestSuite>");
    let run = project.run("--matrix 'ma matrice é.toml'", 0);
    assert_eq!(run.rows(&["suite", "case", "target", "verdict"]), ["é c/à b gfx942 pass"]);
    assert!(project.read("mes essais/seen").ends_with("f 1 2 3\nf 1 3 4\n"));
}

#[test]
fn a_buffers_words_may_have_any_letter_case() {
    let project = Project::commands(&["gfx942"], "", "");
    project.write("demo/k.hip", "");
    project.write(
        "demo/suite.toml",
        "name = 's'\nkind = 'Kernel'\nsource = 'k.hip'\n[[case]]\nname = 'c'\n\
         buffers.a = { type = 'F32', count = 1, data = 'Random', expect = 'AGREE' }\n\
         buffers.b = { type = 'I32', count = 1, data = 'Index' }\nlaunch = { kernel = 'k', grid = 1, block = 1 }",
    );
    assert_eq!(project.call("list", 0).lines().count(), 2);
}

#[test]
fn each_way_to_write_a_duration_gives_its_seconds() {
    let forms =
        ["90", "90.0", "'90'", "' 90s '", "'1m 30s'", "'1m30s'", "'1M 30S'", "'1.5 min'", "'90 seconds'"];
    let budgets: String = forms.iter().map(|form| format!("[[gate.budget]]\ntime = {form}\n")).collect();
    let run = Project::host_commands(&budgets, &script("c", "true")).run("", 0);
    let budgets = run.json["run"]["gate"]["budgets"].as_array().unwrap();
    assert_eq!(budgets.iter().map(|it| it["seconds"].as_f64().unwrap()).collect::<Vec<_>>(), [90.0; 9]);
}

#[test]
fn what_cannot_be_read_for_sure_is_refused_with_its_cause() {
    let project = Project::host_commands("", &script("c", "true"));
    let with = |line: &str| format!("targets = 'gfx942'\n{line}\n").into_bytes();
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, cause) in [
        (wide("\u{feff}targets = 'gfx942'"), "it is UTF-16 text"),
        (wide("targets = 'gfx942'"), "it is UTF-16 text"),
        (b"\n# caf\xe9".to_vec(), "line 2 is not UTF-8"),
        (with("suites = “demo”"), "typographic quotation mark"),
        (with("suites\u{a0}= 'demo'"), "invisible U+00A0"),
        (with(r#"suites = ".\demo""#), "separate folders with `/`"),
        (with(r#"suites = "demo\tests""#), "separate folders with `/`"),
        (with(r"suites = '.\demo'"), "separate folders with `/`"),
        (with("Suites = 'demo'"), "did you mean `suites`?"),
        (with("suites = 'Demo'"), "did you mean `demo`?"),
        (with("suites = 'demo'\ntimeout = '1:30'"), "\"1m 30s\""),
        (with("suites = 'demo'\ntimeout = '1,5s'"), "\"1m 30s\""),
    ] {
        fs::write(project.path("matrix.toml"), bytes).unwrap();
        assert_has(&project.call("list", 2), cause);
    }
}
