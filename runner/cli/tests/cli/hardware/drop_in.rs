//! Our own drop-in runtime behind the HIP back end.

use super::host::{Host, MI300};
use crate::project::assert_has;

const PROGRAM: &str = env!("CARGO_BIN_EXE_gfxmatrix");

/// On a host whose topology lists `gpus`.
fn under_exec(gpus: &[&str], line: &str, code: i32) -> (Host, String) {
    let mut host = Host::kernels(gpus, &["gfx942"], "", &["one"]);
    host.environment.push(("GFXMATRIX_CACHE", env!("CARGO_TARGET_TMPDIR").to_owned() + "/drop-in"));
    let printed = host.call(&format!("exec --target gfx942 -- '{PROGRAM}' {line}"), code);
    (host, printed)
}

#[test]
fn it_is_labelled_emulated_even_where_the_host_has_that_gpu() {
    for gpus in [&[][..], &[MI300]] {
        let (host, printed) = under_exec(gpus, "run --out out --device hardware", 3);
        let run = host.stored("out");
        assert_eq!(run.rows(&["verdict", "evidence", "device"]), ["pass emulated emulator"]);
        assert_eq!(run.results()[0]["devices"][0]["time"], serde_json::Value::Null);
        assert_has(&printed, "1 launch emulated on gfx942");
    }
}
