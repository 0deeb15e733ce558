//! What the bundled suites share: scenes, rays and their f64 reference, and a way to run kernels.

mod generate;
mod geometry;
mod kernels;
mod mesh_file;
mod pictures;
mod random;
mod rays;
pub mod reference;
mod scene;
mod selection;

pub use geometry::{Bounds, Corners, Hit, Mesh, NONE, Ray};
pub use kernels::Kernels;
pub use pictures::{Gallery, Held};
pub use random::Random;
pub use rays::Aim;
pub use scene::Scene;
pub use selection::Selection;

/// "1 ray", "2 rays".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Reports the first of the wrong results, and how many there are.
pub fn all_right(noun: &str, results: impl Iterator<Item = Result<(), String>>) -> Result<(), String> {
    let (mut total, mut wrong, mut first) = (0, 0, None);
    for result in results {
        total += 1;
        if let Err(message) = result {
            wrong += 1;
            first.get_or_insert(message);
        }
    }
    first.map_or(Ok(()), |first| Err(format!("{wrong} of {} wrong; {first}", counted(total, noun))))
}
