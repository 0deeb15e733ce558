//! hiprtc.

use std::ffi::{CStr, c_char};
use std::sync::{Arc, Mutex};

use gfxmatrix_exec_protocol::Event;

use super::export::{Answer, api};
use crate::c::{Array, Out, Pointer, Text};
use crate::handles::{Handle, Handles};
use crate::lock::lock;
use crate::report;
use crate::rtc::{Failure, Link, Program, Source};
use crate::status::Status;
use crate::version::{major_version, minor_version};

type Result<T = ()> = std::result::Result<T, Failure>;

/// `hiprtcJITInputType`.
const BITCODE: i32 = 100;
const BUNDLED_BITCODE: i32 = 101;

/// Each has a lock of its own, so that threads compile side by side.
type Table<T> = Mutex<Handles<Arc<Mutex<T>>>>;
static PROGRAMS: Table<Program> = Mutex::new(Handles::new(Status::InvalidHandle));
static LINKS: Table<Link> = Mutex::new(Handles::new(Status::InvalidHandle));

const NAMES: [&CStr; 12] = [
    c"HIPRTC_SUCCESS",
    c"HIPRTC_ERROR_OUT_OF_MEMORY",
    c"HIPRTC_ERROR_PROGRAM_CREATION_FAILURE",
    c"HIPRTC_ERROR_INVALID_INPUT",
    c"HIPRTC_ERROR_INVALID_PROGRAM",
    c"HIPRTC_ERROR_INVALID_OPTION",
    c"HIPRTC_ERROR_COMPILATION",
    c"HIPRTC_ERROR_BUILTIN_OPERATION_FAILURE",
    c"HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION",
    c"HIPRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION",
    c"HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID",
    c"HIPRTC_ERROR_INTERNAL_ERROR",
];

impl Answer for Result {
    type C = i32;

    fn into_c(self, call: &str) -> i32 {
        let code = self.map_or_else(|failure| failure as i32, |()| 0);
        // A compilation reports its own failure, with the compiler's words.
        if code != 0 && code != Failure::Compilation as i32 {
            report::event(&Event::FailedCall(format!(
                "{call} failed with {}",
                name_of(code).to_string_lossy()
            )));
        }
        code
    }

    fn for_trace(&self) -> String {
        crate::trace::outcome(self)
    }

    fn after_panic() -> Self {
        Err(Failure::Internal)
    }
}

fn name_of(code: i32) -> &'static CStr {
    let other =
        if code == Failure::Linking as i32 { c"HIPRTC_ERROR_LINKING" } else { c"Invalid HIPRTC error code" };
    NAMES.get(code as usize).unwrap_or(&other)
}

fn with<T, U>(table: &Table<T>, handle: Handle, act: impl FnOnce(&mut T) -> Result<U>) -> Result<U> {
    let entry = lock(table).get(handle)?.clone();
    act(&mut lock(&entry))
}

fn texts(array: Array<Text>, count: i32) -> Result<Vec<Text>> {
    Ok(array.first(usize::try_from(count).or(Err(Failure::InvalidInput))?)?)
}

fn add_input(link: Handle, kind: i32, input: &[u8]) -> Result {
    if kind != BITCODE && kind != BUNDLED_BITCODE {
        return Err(report::unsupported(&format!("hiprtc link inputs of type {kind}")).into());
    }
    with(&LINKS, link, |link| link.add(input))
}

api!(
    fn hiprtcGetErrorString(code: i32) -> *const c_char {
        name_of(code).as_ptr()
    }
    fn hiprtcVersion(major: Out<i32>, minor: Out<i32>) -> Result {
        Ok(major.set(major_version()).and(minor.set(minor_version()))?)
    }
    fn hiprtcCreateProgram(
        program: Out<Handle>,
        text: Text,
        name: Text,
        count: i32,
        headers: Array<Text>,
        names: Array<Text>,
    ) -> Result {
        let name = name.text().ok().filter(|name| !name.is_empty()).unwrap_or("default_program".to_owned());
        let headers = texts(names, count)?.into_iter().zip(texts(headers, count)?);
        let headers =
            headers.map(|(name, text)| Ok(Source { name: name.text()?, text: text.bytes()?.to_vec() }));
        let new =
            Program::new(Source { name, text: text.bytes()?.to_vec() }, headers.collect::<Result<_>>()?);
        program.create(|| Ok(lock(&PROGRAMS).add(Arc::new(new.into())))).or(Err(Failure::InvalidProgram))
    }
    fn hiprtcDestroyProgram(program: Out<Handle>) -> Result {
        lock(&PROGRAMS).remove(program.get()?).or(Err(Failure::InvalidProgram))?;
        Ok(program.set(0)?)
    }
    fn hiprtcAddNameExpression(program: Handle, expression: Text) -> Result {
        with(&PROGRAMS, program, |program| program.add_name(expression.text()?))
    }
    fn hiprtcCompileProgram(program: Handle, count: i32, options: Array<Text>) -> Result {
        let options = texts(options, count)?.into_iter().map(|option| Ok(option.text()?));
        with(&PROGRAMS, program, |program| program.compile(&options.collect::<Result<Vec<_>>>()?))
    }
    fn hiprtcGetLoweredName(program: Handle, expression: Text, name: Out<*const c_char>) -> Result {
        with(&PROGRAMS, program, |program| Ok(name.set(program.lowered(&expression.text()?)?.as_ptr())?))
    }
    /// The size counts a final NUL, unless the log is empty.
    fn hiprtcGetProgramLogSize(program: Handle, bytes: Out<usize>) -> Result {
        with(&PROGRAMS, program, |program| Ok(bytes.set(program.log().len())?))
    }
    fn hiprtcGetProgramLog(program: Handle, log: Pointer) -> Result {
        with(&PROGRAMS, program, |program| Ok(log.write(&program.log())?))
    }
    fn hiprtcGetCodeSize(program: Handle, bytes: Out<usize>) -> Result {
        with(&PROGRAMS, program, |program| Ok(bytes.set(program.output(false)?.len())?))
    }
    fn hiprtcGetCode(program: Handle, code: Pointer) -> Result {
        with(&PROGRAMS, program, |program| Ok(code.write(program.output(false)?)?))
    }
    fn hiprtcGetBitcodeSize(program: Handle, bytes: Out<usize>) -> Result {
        with(&PROGRAMS, program, |program| Ok(bytes.set(program.output(true)?.len())?))
    }
    fn hiprtcGetBitcode(program: Handle, bitcode: Pointer) -> Result {
        with(&PROGRAMS, program, |program| Ok(bitcode.write(program.output(true)?)?))
    }
    /// The options tune code generation or ask for logs. None is used.
    fn hiprtcLinkCreate(_count: u32, _options: Pointer, _values: Pointer, link: Out<Handle>) -> Result {
        Ok(link.create(|| Ok(lock(&LINKS).add(Arc::default())))?)
    }
    fn hiprtcLinkAddData(link: Handle, kind: i32, input: Pointer, bytes: usize) -> Result {
        add_input(link, kind, input.bytes(bytes)?)
    }
    fn hiprtcLinkAddFile(link: Handle, kind: i32, path: Text) -> Result {
        add_input(link, kind, &std::fs::read(path.path()?).or(Err(Failure::InvalidInput))?)
    }
    /// The code lives as long as the link.
    fn hiprtcLinkComplete(link: Handle, code: Out<*const u8>, bytes: Out<usize>) -> Result {
        with(&LINKS, link, |link| {
            let linked = link.complete()?;
            Ok(code.set(linked.as_ptr()).and(bytes.set(linked.len()))?)
        })
    }
    fn hiprtcLinkDestroy(link: Handle) -> Result {
        Ok(lock(&LINKS).remove(link).map(drop)?)
    }
);
