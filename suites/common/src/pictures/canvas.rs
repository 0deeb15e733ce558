//! Draws triangles into a small indexed PNG. The background is clear, so it suits light and dark pages.

use glam::{Mat3, Vec2, Vec3, Vec3Swizzles};

use crate::{Bounds, Corners};

pub const SIDE: usize = 320;
const MARGIN: f32 = 12.0;
/// Turns the view a little off an axis, so that faces along the axes differ in shade.
const TILT: Vec2 = Vec2::new(-0.35, 0.3);
/// Each ink has this many shades of face, after one for its edges.
const SHADES: u8 = 5;
/// Edges would drown triangles of fewer pixels than this.
const LEAST_OUTLINED_AREA: f32 = 30.0;
const HATCH_PERIOD: usize = 6;
const RING_RADIUS: f32 = 8.0;
/// Bounds the time spent on a scene of very many, or very large, triangles.
const MOST_PIXEL_VISITS: usize = 20_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Ink {
    Muted,
    Plain,
    /// Red, with slanted hatching.
    Missing,
    /// Amber, with level hatching.
    Wrong,
}

/// In the order of `Ink`.
const COLOURS: [[f32; 3]; 4] =
    [[178.0, 186.0, 198.0], [105.0, 165.0, 250.0], [255.0, 72.0, 80.0], [255.0, 190.0, 50.0]];

impl Ink {
    /// Shade 0 is the darkest.
    fn colour(self, shade: u8) -> u8 {
        1 + self as u8 * (SHADES + 1) + shade
    }

    fn is_mark(self) -> bool {
        matches!(self, Self::Missing | Self::Wrong)
    }

    fn hatches(self, x: usize, y: usize) -> bool {
        self.is_mark() && (if self == Self::Missing { x + y } else { y }).is_multiple_of(HATCH_PERIOD)
    }
}

/// A parallel projection that fits a scene into the picture, seen across its thinnest side.
#[derive(Clone, Copy)]
pub struct Camera {
    turn: Mat3,
    centre: Vec3,
    scale: f32,
}

impl Camera {
    pub fn facing(scene: &[Corners]) -> Self {
        let points = || scene.iter().flatten().copied().filter(|point| point.is_finite());
        let Bounds { low, high } = Bounds::around(points());
        let [x, y, z] = Vec3::AXES;
        let axes = [[z, y, -x], [x, -z, y], [x, y, z]][(high - low).min_position()];
        let along = Mat3::from_cols(axes[0], axes[1], axes[2]).transpose();
        let turn = Mat3::from_rotation_x(TILT.x) * Mat3::from_rotation_y(TILT.y) * along;
        let Bounds { low, high } = Bounds::around(points().map(|point| turn * point));
        let extent = (high - low).xy().max_element().max(f32::MIN_POSITIVE.sqrt());
        Self { turn, centre: low.midpoint(high), scale: (SIDE as f32 - 2.0 * MARGIN) / extent }
    }

    /// Pixels to the right, down, and toward the viewer.
    pub fn project(&self, point: Vec3) -> Vec3 {
        let middle = SIDE as f32 / 2.0;
        (self.turn * point - self.centre) * self.scale * Vec3::new(1.0, -1.0, 1.0)
            + Vec3::new(middle, middle, 0.0)
    }
}

pub struct Canvas {
    camera: Camera,
    pixels: Vec<u8>,
    visits: usize,
}

impl Canvas {
    pub fn new(camera: Camera) -> Self {
        Self { camera, pixels: vec![0; SIDE * SIDE], visits: 0 }
    }

    /// Draws over what is there. Within the layer, the nearest triangle shows.
    pub fn layer(mut self, ink: Ink, triangles: impl IntoIterator<Item = Corners>) -> Self {
        let mut depths = vec![f32::NEG_INFINITY; SIDE * SIDE];
        for corners in triangles {
            let corners = corners.map(|corner| self.camera.project(corner));
            if self.visits <= MOST_PIXEL_VISITS && corners.iter().all(|corner| corner.is_finite()) {
                self.triangle(ink, corners, &mut depths);
            }
        }
        self
    }

    fn triangle(&mut self, ink: Ink, [a, b, c]: Corners, depths: &mut [f32]) {
        let normal = (b - a).cross(c - a);
        let shade = 1 + (normal.normalize_or_zero().z.abs() * f32::from(SHADES - 1)).round() as u8;
        let is_outlined = normal.z.abs() / 2.0 >= LEAST_OUTLINED_AREA;
        let Bounds { low, high } = Bounds::around([a, b, c]);
        let span = |axis: usize| low[axis] as usize..(high[axis] as usize).saturating_add(1).min(SIDE);
        self.visits += 1 + span(0).len() * span(1).len();
        let edges = [(b, c), (c, a), (a, b)].map(|(from, to)| (from.xy(), (to - from).xy()));
        let lengths = Vec3::from(edges.map(|(_, edge)| edge.length()));
        for (x, y) in span(1).flat_map(|y| span(0).map(move |x| (x, y))) {
            let point = Vec2::new(x as f32, y as f32) + 0.5;
            let areas = Vec3::from(edges.map(|(from, edge)| edge.perp_dot(point - from)));
            let weights = areas / normal.z;
            let depth = weights.dot(Vec3::new(a.z, b.z, c.z));
            if weights.cmpge(Vec3::ZERO).all() && depth > depths[y * SIDE + x] {
                let is_edge = is_outlined && (areas.abs() / lengths).min_element() < 1.0;
                depths[y * SIDE + x] = depth;
                self.pixels[y * SIDE + x] = ink.colour(if is_edge || ink.hatches(x, y) { 0 } else { shade });
            }
        }
        // A mark must show even if its triangle is tiny, or is seen edge-on.
        if ink.is_mark() && !is_outlined {
            self.ring(ink, (a + b + c).xy() / 3.0);
        }
    }

    fn ring(&mut self, ink: Ink, centre: Vec2) {
        const STEPS: usize = 64;
        self.visits += 2 * STEPS;
        for direction in
            (0..STEPS).map(|step| Vec2::from_angle(step as f32 / STEPS as f32 * std::f32::consts::TAU))
        {
            for point in [RING_RADIUS, RING_RADIUS - 1.0].map(|radius| centre + direction * radius) {
                if point.min_element() >= 0.0 && point.max_element() < SIDE as f32 {
                    self.pixels[point.y as usize * SIDE + point.x as usize] = ink.colour(SHADES);
                }
            }
        }
    }

    /// `None` if the scene was too much to draw whole, since a part of it would mislead.
    pub fn png(&self) -> Option<Vec<u8>> {
        if self.visits > MOST_PIXEL_VISITS {
            return None;
        }
        let light =
            |shade: u8| if shade == 0 { 0.55 } else { 0.7 + 0.3 * f32::from(shade) / f32::from(SHADES) };
        let shades =
            |colour: [f32; 3]| (0..=SHADES).flat_map(move |at| colour.map(|it| (it * light(at)) as u8));
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, SIDE as u32, SIDE as u32);
        encoder.set_color(png::ColorType::Indexed);
        encoder
            .set_palette([0; 3].into_iter().chain(COLOURS.into_iter().flat_map(shades)).collect::<Vec<_>>());
        encoder.set_trns(&[0]);
        encoder.set_filter(png::Filter::NoFilter);
        let mut writer = encoder.write_header().ok()?;
        writer.write_image_data(&self.pixels).and_then(|()| writer.finish()).ok()?;
        Some(file)
    }
}
