//! Pictures of a scene that went wrong: what was expected, what came, and the difference.

mod canvas;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, PoisonError};

use gfxmatrix_suite::Picture;

use self::canvas::{Camera, Canvas, Ink};
use crate::{Corners, Hit, Ray, counted, reference};

/// A result keeps the pictures of its first failure only, so a case that fails in ever new ways stops drawing.
const MOST_DRAWINGS: usize = 8;

type Drawing = Vec<(String, Vec<u8>)>;

/// A triangle as a leaf of a tree holds it.
#[derive(Clone, Copy)]
pub struct Held {
    pub number: u32,
    pub corners: Corners,
    pub is_in_wrong_box: bool,
}

/// Draws a case's failures, and remembers them, so that repeats do not draw again.
#[derive(Default)]
pub struct Gallery(Mutex<Vec<(u64, Drawing)>>);

impl Gallery {
    /// Draws what a tree over `scene` holds.
    pub fn show_tree(&self, scene: &[Corners], held: &[Held], pictures: &mut Vec<Picture>) {
        // Schedules order the leaves differently, which changes no picture.
        let digests =
            held.iter().map(|it| digest((it.number, bytemuck::bytes_of(&it.corners), it.is_in_wrong_box)));
        self.show(digests.fold(0, u64::wrapping_add), pictures, || draw_tree(scene, held));
    }

    /// As [`reference::check_nearest_hits`], and draws the hits if they are wrong.
    pub fn check_nearest_hits(
        &self,
        rays: &[Ray],
        scene: &[Corners],
        hits: &[Hit],
        pictures: &mut Vec<Picture>,
    ) -> Result<(), String> {
        reference::check_nearest_hits(rays, scene, hits).inspect_err(|_| {
            self.show(digest(bytemuck::cast_slice::<_, u8>(hits)), pictures, || draw_hits(rays, scene, hits))
        })
    }

    fn show(&self, key: u64, pictures: &mut Vec<Picture>, draw: impl FnOnce() -> Drawing) {
        let mut drawings = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if drawings.len() < MOST_DRAWINGS && drawings.iter().all(|(known, _)| *known != key) {
            drawings.push((key, draw()));
        }
        let shown = drawings.iter().filter(|(known, _)| *known == key).flat_map(|(_, drawing)| drawing);
        pictures.extend(shown.cloned().map(|(caption, png)| Picture { caption, png }));
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn draw_tree(scene: &[Corners], held: &[Held]) -> Drawing {
    let (mut is_held, mut wrong) = (vec![false; scene.len()], Vec::new());
    for Held { number, corners, is_in_wrong_box } in held {
        let is_first = is_held.get_mut(*number as usize).is_some_and(|seen| !std::mem::replace(seen, true));
        if !is_first
            || *is_in_wrong_box
            || !corners.iter().all(|corner| scene[*number as usize].contains(corner))
        {
            wrong.push(*corners);
        }
    }
    let missing: Vec<_> = scene.iter().zip(is_held).filter(|(_, held)| !held).map(|(it, _)| *it).collect();
    let camera = Camera::facing(scene);
    let expected = Canvas::new(camera).layer(Ink::Plain, scene.iter().copied());
    let actual = Canvas::new(camera).layer(Ink::Plain, held.iter().map(|it| it.corners));
    encode([
        (format!("Expected: {}", counted(scene.len(), "primitive")), expected),
        (format!("Actual: {} in the tree", counted(held.len(), "primitive")), actual),
        difference(camera, scene, ("missing", missing), ("repeated, misshapen or in a wrong box", wrong)),
    ])
}

fn draw_hits(rays: &[Ray], scene: &[Corners], hits: &[Hit]) -> Drawing {
    let (mut expected, mut missed, mut wrong) = (Vec::new(), Vec::new(), Vec::new());
    for (ray, hit) in rays.iter().zip(hits) {
        if reference::check_nearest_hit(ray, scene, *hit).is_ok() {
            expected.push(hit.triangle);
        } else {
            let due = reference::nearest_certain_hit(ray, scene);
            expected.extend(due);
            missed.extend(due.filter(|due| *due != hit.triangle));
            wrong.push(hit.triangle);
        }
    }
    let [expected, actual, missed, wrong] =
        [expected, hits.iter().map(|hit| hit.triangle).collect(), missed, wrong].map(|mut numbers| {
            numbers.sort_unstable();
            numbers.dedup();
            numbers.iter().filter_map(|number| scene.get(*number as usize)).copied().collect::<Vec<_>>()
        });
    let camera = Camera::facing(scene);
    let lit = |title: &str, hit: Vec<Corners>| {
        let caption = format!("{title}: rays hit {}, in blue", counted(hit.len(), "primitive"));
        (caption, Canvas::new(camera).layer(Ink::Muted, scene.iter().copied()).layer(Ink::Plain, hit))
    };
    encode([
        lit("Expected", expected),
        lit("Actual", actual),
        difference(camera, scene, ("missed", missed), ("hit wrongly", wrong)),
    ])
}

type Marked = (&'static str, Vec<Corners>);

fn difference(camera: Camera, scene: &[Corners], missing: Marked, wrong: Marked) -> (String, Canvas) {
    let parts = [(&missing, "red"), (&wrong, "amber")].into_iter().filter(|((_, all), _)| !all.is_empty());
    let parts: Vec<_> =
        parts.map(|((what, all), ink)| format!("{} {what}, marked {ink}", all.len())).collect();
    let caption = if parts.is_empty() { "none among the primitives".to_owned() } else { parts.join("; ") };
    let canvas = Canvas::new(camera).layer(Ink::Muted, scene.iter().copied());
    (format!("Difference: {caption}"), canvas.layer(Ink::Wrong, wrong.1).layer(Ink::Missing, missing.1))
}

/// All or none.
fn encode(pictures: [(String, Canvas); 3]) -> Drawing {
    let encoded = pictures.into_iter().map(|(caption, canvas)| Some((caption, canvas.png()?)));
    encoded.collect::<Option<_>>().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::*;

    /// Three triangles side by side, of which the last is smaller than a pixel.
    fn scene() -> Vec<Corners> {
        let triangle = |(x, size)| [Vec3::ZERO, Vec3::X, Vec3::Y].map(|corner| corner * size + Vec3::X * x);
        [(0.0, 1.0), (2.0, 1.0), (4.0, 1e-4)].map(triangle).into()
    }

    /// The colours within a few pixels of the middle of each triangle of the scene.
    fn colours(picture: &Picture) -> Vec<&'static str> {
        let mut decoder = png::Decoder::new(std::io::Cursor::new(&picture.png));
        decoder.set_transformations(png::Transformations::EXPAND);
        let mut pixels = vec![0; canvas::SIDE * canvas::SIDE * 4];
        decoder.read_info().unwrap().next_frame(&mut pixels).unwrap();
        let colour = |[a, b, c]: &Corners| {
            let middle = Camera::facing(&scene()).project((a + b + c) / 3.0);
            let row =
                pixels.as_chunks::<4>().0[middle.y as usize * canvas::SIDE + middle.x as usize..].iter();
            match row.take(9).find(|pixel| pixel[3] > 0).map(|pixel| pixel.map(u32::from)) {
                None => "clear",
                Some([red, green, ..]) if red > 2 * green => "red",
                Some([red, _, blue, _]) if red > 2 * blue => "amber",
                Some([red, _, blue, _]) if blue > 2 * red => "blue",
                Some(_) => "grey",
            }
        };
        scene().iter().map(colour).collect()
    }

    fn tree_pictures(held: &[(u32, Corners)]) -> Vec<Picture> {
        let held = held.iter().map(|&(number, corners)| Held { number, corners, is_in_wrong_box: false });
        let mut pictures = Vec::new();
        Gallery::default().show_tree(&scene(), &held.collect::<Vec<_>>(), &mut pictures);
        pictures
    }

    #[test]
    fn lost_primitives_are_marked_however_small() {
        let pictures = tree_pictures(&[(0, scene()[0])]);
        let shown: Vec<_> = pictures.iter().map(|picture| colours(picture).join(" ")).collect();
        assert_eq!(shown, ["blue blue clear", "blue clear clear", "grey red red"]);
        assert_eq!(pictures[2].caption, "Difference: 2 missing, marked red");
    }

    #[test]
    fn a_corrupt_tree_is_drawn() {
        let wild =
            [[Vec3::NAN; 3], [Vec3::MAX, Vec3::MIN, Vec3::X], [Vec3::splat(-1e9), Vec3::X * 1e9, Vec3::Y]];
        let pictures = tree_pictures(&[(0, wild[0]), (1, wild[1]), (77, wild[2])]);
        assert_eq!(
            pictures[2].caption,
            "Difference: 1 missing, marked red; 3 repeated, misshapen or in a wrong box, marked amber"
        );
    }

    #[test]
    fn only_wrong_hits_are_drawn() {
        let rays = [Ray { origin: Vec3::new(0.25, 0.25, 1.0), direction: -Vec3::Z, extent: f32::INFINITY }];
        let pictures_of = |triangle| {
            let mut pictures = Vec::new();
            let hits = [Hit { triangle, t: 1.0 }];
            let checked = Gallery::default().check_nearest_hits(&rays, &scene(), &hits, &mut pictures);
            assert_eq!(checked.is_ok(), pictures.is_empty());
            pictures.iter().map(|picture| colours(picture)[..2].join(" ")).collect::<Vec<_>>()
        };
        assert!(pictures_of(0).is_empty());
        assert_eq!(pictures_of(1), ["blue grey", "grey blue", "red amber"]);
    }

    #[test]
    fn repeats_do_not_draw_again() {
        let (gallery, mut draws, mut pictures) = (Gallery::default(), 0, Vec::new());
        for key in [0, 0].into_iter().chain(0..100).chain([0]) {
            pictures.clear();
            gallery.show(key, &mut pictures, || {
                draws += 1;
                vec![(key.to_string(), Vec::new())]
            });
        }
        assert_eq!((draws, &*pictures[0].caption), (MOST_DRAWINGS, "0"));
    }
}
