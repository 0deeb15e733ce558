use std::process::ExitCode;

fn main() -> ExitCode {
    gfxmatrix::main(gfxmatrix_suites::DRIVERS, gfxmatrix_suites::FILES)
}
