//! Lists every hazard in some code objects, reachable or not. This holds the rules against whole libraries.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    for path in std::env::args().skip(1) {
        let hazards = gfxmatrix_emulator::possible_hazards(&std::fs::read(&path)?)?;
        hazards.iter().for_each(|hazard| println!("{path}: {hazard}"));
    }
    Ok(())
}
