//! One program: its sources, its name expressions, and what they compile to.

use std::ffi::{CStr, CString};
use std::path::{Component, Path, PathBuf};

use gfxmatrix_exec_protocol::Event;

use super::Failure;
use super::options::Options;
use super::toolchain::{Logged, Toolchain};
use crate::lock::lock;
use crate::origin::SOURCES;
use crate::report;

const NAME_VARIABLE: &str = "__hiprtc_name_";
/// How far up a header's name may lead with `..`.
const HEADER_DEPTH: usize = 8;
/// Findings pass over files under `include/hip`, and name the program's line that called into them.
const PRELUDE_NAME: &str = "<hiprtc>/include/hip/built_in.h";
const WITHOUT_ROCM: &str = "It had only the built-in header; with ROCM_PATH set, it gets all of ROCm's.\n";

pub struct Source {
    pub name: String,
    pub text: Vec<u8>,
}

pub struct Program {
    source: Source,
    headers: Vec<Source>,
    expressions: Vec<String>,
    log: String,
    compiled: Option<Compiled>,
}

struct Compiled {
    output: Vec<u8>,
    is_bitcode: bool,
    /// One for each expression.
    names: Vec<CString>,
}

/// Diagnostics and findings then give the program's own names, and not those of scratch files.
fn marked(name: &str, text: &[u8]) -> Vec<u8> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    [format!("\n#line 1 \"{}\"\n", name.replace(['\\', '"', '\n'], "/")).as_bytes(), text].concat()
}

impl Program {
    pub fn new(source: Source, headers: Vec<Source>) -> Self {
        Self { source, headers, expressions: Vec::new(), log: String::new(), compiled: None }
    }

    pub fn add_name(&mut self, expression: String) -> Result<(), Failure> {
        if self.compiled.is_some() {
            return Err(Failure::NameAfterCompilation);
        }
        self.expressions.push(expression);
        Ok(())
    }

    pub fn lowered(&self, expression: &str) -> Result<&CStr, Failure> {
        let names = &self.compiled.as_ref().ok_or(Failure::NameBeforeCompilation)?.names;
        let index = self.expressions.iter().position(|known| known == expression);
        index.map(|index| names[index].as_c_str()).ok_or(Failure::UnknownName)
    }

    pub fn log(&self) -> Vec<u8> {
        self.log.bytes().chain((!self.log.is_empty()).then_some(0)).collect()
    }

    /// `-fgpu-rdc` gives bitcode, and all else a code object.
    pub fn output(&self, bitcode: bool) -> Result<&[u8], Failure> {
        let compiled = self.compiled.as_ref().filter(|compiled| compiled.is_bitcode == bitcode);
        compiled.map(|compiled| &compiled.output[..]).ok_or(Failure::InvalidProgram)
    }

    pub fn compile(&mut self, options: &[String]) -> Result<(), Failure> {
        self.headers.iter().chain([&self.source]).for_each(|it| lock(&SOURCES).give(&it.name, &it.text));
        (self.compiled, self.log) = match self.build(options) {
            Ok((compiled, warnings)) => (Some(compiled), warnings),
            Err(errors) => {
                let first = errors.lines().find(|line| line.contains("error")).or(errors.lines().next());
                let mut message =
                    format!("hiprtc could not compile {}: {}", self.source.name, first.unwrap_or_default());
                if errors.ends_with(WITHOUT_ROCM) {
                    message += " (without ROCM_PATH, so with only the built-in header)";
                }
                report::event(&Event::FailedCall(message));
                (None, errors)
            }
        };
        self.compiled.as_ref().map(drop).ok_or(Failure::Compilation)
    }

    fn build(&self, options: &[String]) -> Logged<(Compiled, String)> {
        let toolchain = Toolchain::new()?;
        let Options { mut flags, prelude, has_headers, makes_bitcode } = Options::new(&toolchain, options);
        // clang would derive the unit's id from the scratch folder. Units that are linked must differ in it.
        let unit = blake3::hash(
            &[flags.concat().as_bytes(), &marked(&self.source.name, &self.source.text)].concat(),
        );
        flags.push(format!("-cuid={}", &unit.to_hex()[..16]));
        let inputs = self.write_sources(&toolchain, &prelude)?;
        let arguments = |mode: &[&str]| -> Vec<_> {
            flags
                .iter()
                .chain(&inputs)
                .map(String::as_str)
                .chain(mode.iter().copied())
                .map(Into::into)
                .collect()
        };
        let advise = |errors: String| if has_headers { errors } else { errors + WITHOUT_ROCM };
        // The preprocessed text covers every header, wherever it was found.
        let text = (toolchain.run(&arguments(&["-E"])).map_err(advise)?.escape_ascii().to_string())
            .replace(&toolchain.scratch().as_os_str().as_encoded_bytes().escape_ascii().to_string(), "");
        let joined = flags.join("\0");
        let cached = |mode: &[&str], keep: fn(Vec<u8>, String) -> Vec<u8>| {
            toolchain.run_cached(
                &[&mode.concat(), &joined, &text].map(String::as_bytes),
                &arguments(mode),
                keep,
            )
        };
        let entry = cached(if makes_bitcode { &["-c", "-emit-llvm"] } else { &[] }, |output, log| {
            [log.replace('\0', "").as_bytes(), &[0], &output].concat()
        });
        let entry = entry.map_err(advise)?;
        let log = CStr::from_bytes_until_nul(&entry).unwrap_or_default();
        let output = entry[log.count_bytes() + 1..].to_vec();
        let mut names = Vec::new();
        if !self.expressions.is_empty() {
            let listing = cached(&["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"], |ir, _| {
                let lines = ir.split_inclusive(|byte| *byte == b'\n');
                lines
                    .filter(|line| line[1..].starts_with(NAME_VARIABLE.as_bytes()))
                    .flatten()
                    .copied()
                    .collect()
            })?;
            names = self.read_names(&String::from_utf8_lossy(&listing))?;
        }
        Ok((Compiled { output, is_bitcode: makes_bitcode, names }, log.to_string_lossy().into_owned()))
    }

    /// Gives the compiler's arguments for them.
    fn write_sources(&self, toolchain: &Toolchain, prelude: &str) -> Logged<[String; 4]> {
        let folder = toolchain.scratch().join(PathBuf::from_iter(["in"; HEADER_DEPTH + 1]));
        for Source { name, text } in &self.headers {
            let ups = Path::new(name).components().filter(|part| *part == Component::ParentDir).count();
            if Path::new(name).is_absolute() || ups > HEADER_DEPTH {
                return Err(format!("the header name `{name}` must be a relative path"));
            }
            toolchain.write(folder.join(name), &marked(name, text))?;
        }
        // Taking each address also instantiates the template, and keeps the symbol.
        let definitions = self.expressions.iter().enumerate().map(|(index, expression)| {
            let address = if expression.trim_start().starts_with('&') { "" } else { "&" };
            let variable = format!(
                "extern \"C\" __attribute__((device, weak)) const void *const {NAME_VARIABLE}{index}"
            );
            format!("{variable} = (const void *){address}{expression};\n")
        });
        let names = marked("<name expressions>", definitions.collect::<String>().as_bytes());
        let main = toolchain.write(
            folder.join(".program.hip"),
            &[marked(&self.source.name, &self.source.text), names].concat(),
        )?;
        // Programs include these, although the prelude has already supplied what they declare.
        for name in ["runtime", "fp16", "vector_types"] {
            toolchain.write(format!("builtin/hip/hip_{name}.h"), b"")?;
        }
        let prelude = toolchain.write("builtin/prelude.h", &marked(PRELUDE_NAME, prelude.as_bytes()))?;
        let paths = [
            ("-I", folder),
            ("-idirafter", toolchain.scratch().join("builtin")),
            ("-include", prelude),
            ("", main),
        ];
        Ok(paths.map(|(flag, path)| format!("{flag}{}", path.display())))
    }

    /// Each line of `listing` defines one of our variables in LLVM's IR, as a pointer to a symbol.
    fn read_names(&self, listing: &str) -> Logged<Vec<CString>> {
        let name = |(index, expression)| {
            let prefix = format!("@{NAME_VARIABLE}{index} ");
            let symbol = listing.lines().find_map(|line| line.strip_prefix(&prefix)?.split('@').nth(1));
            let symbol = symbol.and_then(|rest| rest.split([' ', ',', ')']).next());
            let name = symbol.and_then(|symbol| CString::new(symbol.trim_matches('"')).ok());
            name.ok_or_else(|| format!("the name expression `{expression}` names no kernel or variable"))
        };
        self.expressions.iter().enumerate().map(name).collect()
    }
}
