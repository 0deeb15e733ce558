//! Libraries, calls between code objects, and `.kpack` archives.

use std::fs;

use gfxmatrix_testing::{llvm_tool, run};
use serde_json::{Value, json};

use super::{FIXTURES, HIP, assert_says, build, exec, findings};
use crate::project::Project;

/// The parts share one test, since building takes longer than they do.
#[test]
fn code_comes_from_libraries_and_archives() {
    let project = build("code.hip", &format!("{HIP} --offload-arch=gfx942 -DSTORED=0"), "-lamdhip64");
    let [first, second] = [("first", 1), ("second", 2)].map(|(name, stored)| {
        let only_code = ["--offload-arch=gfx942", "--offload-device-only", "--no-gpu-bundle-output"];
        let source = [format!("-DSTORED={stored}"), format!("{FIXTURES}/code.hip"), "-o".to_owned()];
        run(llvm_tool("clang++").args(HIP.split(' ')).args(only_code).args(source).arg(project.path(name)));
        fs::read(project.path(name)).unwrap()
    });
    a_kernel_calls_into_another_code_object(&project);
    split_off_code_is_found(&project, &first, &second);
}

fn a_kernel_calls_into_another_code_object(project: &Project) {
    assert_says(&exec(project, "--target gfx942 -- ./program 1", 0), "called 142\n");
    exec(project, "--target gfx942 -- ./program 2", 1);
    let source = fs::read_to_string(format!("{FIXTURES}/code.hip")).unwrap();
    let line = source.lines().position(|line| line.contains("values[index]")).unwrap() + 1;
    let found = &findings(project)[0];
    assert_eq!(
        [&found["kind"], &found["kernel"], &found["line"]],
        [&json!("out-of-bounds"), &json!("call"), &json!(line)]
    );
}

fn split_off_code_is_found(project: &Project, first: &[u8], second: &[u8]) {
    let line = "--target gfx942 -- ./program split-off";
    let write =
        |id: &str, bytes: &[u8]| fs::write(project.path(&format!(".kpack/own_{id}.kpack")), bytes).unwrap();
    assert_says(
        &exec(project, line, 3),
        "has no code for gfx942 in a .kpack archive; it looks in: .kpack/own_",
    );
    assert_says(&project.call("doctor program", 2), "no .kpack archive holds");
    fs::create_dir(project.path(".kpack")).unwrap();
    write("gfx942:xnack+", b"not for this target");
    write("gfx9-4-generic", &archive("gfx9-4-generic", false, &[(0, first), (1, first)]));
    assert_says(&exec(project, "--target gfx942:xnack- -- ./program split-off", 0), "stored 1;stored 1;");
    // An archive for the processor itself wins for the bundles that it has.
    let own = archive("gfx942", true, &[(7, first), (1, second)]);
    write("gfx942:xnack+", &archive("gfx942:xnack+", true, &[]));
    write("gfx942", &own);
    assert_says(&exec(project, line, 0), "stored 1;stored 2;");
    assert_says(&project.call("doctor program", 0), "gfx9-4-generic  4 kernels");
    write("gfx942", &own[..own.len() / 2]);
    assert_says(&exec(project, line, 3), "cannot read the .kpack archive");
}

/// Each entry has the number of its bundle.
fn archive(target_id: &str, is_compressed: bool, entries: &[(u32, &[u8])]) -> Vec<u8> {
    const HEADER_BYTES: usize = 16;
    let (mut body, mut blobs, mut toc) =
        ((entries.len() as u32).to_le_bytes().to_vec(), Vec::new(), json!({}));
    for (ordinal, (index, code)) in entries.iter().enumerate() {
        // A zstd frame with a window of 128 KiB, and one last block that is stored as it is.
        let block = &((code.len() as u32) << 3 | 1).to_le_bytes()[..3];
        let frame = [b"\x28\xb5\x2f\xfd\0\x38", block, code].concat();
        body.extend((frame.len() as u32).to_le_bytes().into_iter().chain(frame));
        blobs.push(json!({"offset": HEADER_BYTES + body.len() - code.len(), "size": code.len()}));
        toc[format!("bin/program#{index}")] =
            json!({target_id: {"type": "hsaco", "ordinal": ordinal, "original_size": code.len()}});
    }
    let contents = match is_compressed {
        true => json!({"compression_scheme": "zstd-per-kernel", "zstd_offset": HEADER_BYTES, "toc": toc}),
        false => json!({"compression_scheme": "none", "blobs": blobs, "toc": toc}),
    };
    let table_at = ((HEADER_BYTES + body.len()) as u64).to_le_bytes();
    [b"KPAK\x01\0\0\0", &table_at[..], &body, &message_pack(&contents)].concat()
}

/// In the forms that have a count of 32 bits.
fn message_pack(value: &Value) -> Vec<u8> {
    let with = |marker: u8, count: usize, rest: Vec<u8>| {
        [&[marker][..], &(count as u32).to_be_bytes(), &rest].concat()
    };
    match value {
        Value::String(text) => with(0xdb, text.len(), text.as_bytes().to_vec()),
        Value::Array(items) => with(0xdd, items.len(), items.iter().flat_map(message_pack).collect()),
        Value::Object(map) => {
            let pairs =
                map.iter().flat_map(|(key, value)| [message_pack(&json!(key)), message_pack(value)].concat());
            with(0xdf, map.len(), pairs.collect())
        }
        number => with(0xce, number.as_u64().unwrap() as usize, Vec::new()),
    }
}

#[test]
fn a_run_counts_what_hiprtc_compiles() {
    let project = super::build("rtc.cpp", "-O1", "-l:libamdhip64.so.7 -l:libhiprtc.so.7");
    project.write("matrix.toml", "targets = 'gfx1201'\nsuites = '.'\nchecks.shift = 'off'");
    project.write("suite.toml", "name = 's'\nkind = 'command'\n[[case]]\nname = 'c'\nrun = './program'");
    for counts in ["4 compiled, 0 from the cache", "0 compiled, 4 from the cache"] {
        crate::project::assert_has(&project.run("", 1).printed, counts);
    }
}
