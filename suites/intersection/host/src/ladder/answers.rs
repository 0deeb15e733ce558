//! Decodes the unit's words, and holds them against the oracle.

use gfxmatrix_suites_common::reference::{check_distance, ray_box, ray_triangle};
use gfxmatrix_suites_common::{Bounds, Corners, NONE, Ray};

use super::forms::Format;
use super::nodes::{PRIMITIVES, Question, child_pointer};
use super::problems::Problem;
use crate::shapes::check_crossing;

pub fn check(
    problem: &Problem,
    format: Format,
    question: Question,
    answer: [[u32; 4]; 2],
) -> Result<(), String> {
    let (ray, count) = (&problem.ray, format.children());
    if matches!(question, Question::Boxes | Question::HalfBoxes) {
        return check_children(ray, &problem.boxes[..count], &answer.as_flattened()[..count]);
    }
    (0..2).zip(problem.triangles()).try_for_each(|(number, corners)| {
        let checked = match (format, question) {
            (Format::EightWide, _) => check_divided(ray, &corners, answer[number], PRIMITIVES[number]),
            _ => check_undivided(ray, &corners, answer[number], question),
        };
        checked.map_err(|cause| format!("triangle {number}: {cause}"))
    })
}

/// The boxes that the ray enters, nearest first, and then only misses.
fn check_children(ray: &Ray, boxes: &[Bounds], words: &[u32]) -> Result<(), String> {
    let mut expected: Vec<_> = boxes.iter().map(|bounds| ray_box(ray, bounds)).collect();
    let (hits, misses) = words.split_at(words.iter().position(|word| *word == NONE).unwrap_or(words.len()));
    if let Some(word) = misses.iter().find(|word| **word != NONE) {
        return Err(format!("{word:#x} comes after a miss"));
    }
    let mut reached = 0.0;
    for word in hits {
        let slot = (0..boxes.len()).find(|slot| child_pointer(*slot) == *word);
        let slot = slot.ok_or_else(|| format!("{word:#x} is no child of the node"))?;
        let entry =
            expected[slot].take().ok_or_else(|| format!("box {slot} is named twice, or must be missed"))?;
        if *entry.t.end() < reached {
            return Err(format!("box {slot} comes after a farther one"));
        }
        reached = entry.t.start().max(reached);
    }
    expected.iter().enumerate().try_for_each(|(slot, entry)| {
        check_distance(f32::INFINITY, entry.as_ref()).map_err(|cause| format!("box {slot}: {cause}"))
    })
}

/// The unit leaves the extent to software.
fn within(ray: &Ray, t: f32) -> f32 {
    if t > ray.extent { f32::INFINITY } else { t }
}

fn check_undivided(ray: &Ray, corners: &Corners, words: [u32; 4], question: Question) -> Result<(), String> {
    let [t, _, u, v] = words.map(|word| f32::from_bits(word) / f32::from_bits(words[1]));
    if question == Question::Weights {
        check_crossing(ray, corners, [within(ray, t), u, v])
    } else if (words[3] != 0) != t.is_finite() {
        Err(format!("the hit flag is {}, but t is {t}", words[3]))
    } else {
        check_distance(within(ray, t), ray_triangle(ray, corners).as_ref())
    }
}

fn check_divided(ray: &Ray, corners: &Corners, words: [u32; 4], primitive: u32) -> Result<(), String> {
    let [t, u, v, _] = words.map(f32::from_bits);
    if words[3] / 2 != primitive {
        return Err(format!("its primitive is {}, not {primitive}", words[3] / 2));
    }
    check_crossing(ray, corners, [within(ray, t), u, v])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ladder::problems::{for_boxes, for_triangles};

    #[test]
    fn only_the_entered_boxes_in_order_of_distance_pass() {
        let [far, aside, near, _] = [0, 1, 2, 3].map(child_pointer);
        let check = |words| check(&for_boxes()[0], Format::FourWide, Question::Boxes, [words, [NONE; 4]]);
        assert_eq!(check([near, far, NONE, NONE]), Ok(()));
        for (words, cause) in [
            ([far, near, NONE, NONE], "after a farther one"),
            ([near, NONE, far, NONE], "after a miss"),
            ([near, NONE, NONE, NONE], "box 0: it missed"),
            ([near, aside, far, NONE], "must be missed"),
            ([near, near, far, NONE], "named twice"),
            ([0; 4], "no child"),
        ] {
            assert!(check(words).unwrap_err().contains(cause), "{cause}");
        }
    }

    #[test]
    fn an_answer_of_all_ones_is_no_triangle_result() {
        for (format, question) in [
            (Format::FourWide, Question::Weights),
            (Format::FourWide, Question::HitFlags),
            (Format::EightWide, Question::Weights),
        ] {
            assert!(for_triangles().iter().all(|it| check(it, format, question, [[NONE; 4]; 2]).is_err()));
        }
    }
}
