//! Loads that turn a tile as they deliver it, for the matrix units.

use super::super::address::Addressing;
use super::super::{Data, Observer};
use super::stage::{Span, Stage, Words};
use crate::execute::Stop;
use crate::lanes::{MOST_LANES, ROW_LANES, low_bits};

/// Which lane's address gives a lane its `n`th element. Of the elements there, a lane takes the one that its
/// own number picks, modulo their count.
#[derive(Clone, Copy)]
pub enum Rows {
    /// As many neighbours as there are elements give one each.
    Square,
    /// gfx950: 16 lanes hold rows of 16 elements, one row after the other.
    Sixteen,
    /// gfx1250: two tiles side by side take turns, in runs of this many lanes.
    Alternating(usize),
}

pub struct Transpose {
    pub addressing: Addressing,
    pub rows: Rows,
    pub element_bits: usize,
    /// At each address.
    pub bytes: usize,
    /// A wave of 64 takes its addresses from 32 lanes, and the upper lanes get the later half of the elements.
    pub is_folded: bool,
    pub dst: i32,
}

impl Transpose {
    fn source_lane(&self, lane: usize, n: usize, count: usize) -> usize {
        match self.rows {
            Rows::Square => lane / count * count + n,
            Rows::Sixteen => lane / 16 * 16 + n * (16 / count) + lane % 16 / count,
            Rows::Alternating(run) => {
                lane / (2 * count) * 2 * count + n / run * 2 * run + lane / count % 2 * run + n % run
            }
        }
    }

    /// Each lane gets that many elements.
    fn turn(&self, tile: &Data, turned: &mut Data, lanes: usize, taken: usize) {
        let rows: [u128; MOST_LANES] = std::array::from_fn(|lane| u128::from_le_bytes(tile.bytes(lane)));
        let (bits, count) = (self.element_bits, 8 * self.bytes / self.element_bits);
        for lane in 0..lanes {
            let (own, first) =
                if self.is_folded { (lane % ROW_LANES, lane / ROW_LANES * taken) } else { (lane, 0) };
            let element = |n| rows[self.source_lane(own, first + n, count)] >> (lane % count * bits);
            let column = (0..taken)
                .fold(0, |all, n| all | (element(n) & u128::from(low_bits(bits as u32))) << (n * bits));
            turned.set_bytes(lane, &column.to_le_bytes());
        }
    }

    pub fn run<O: Observer>(&self, stage: &mut Stage<O>) -> Result<(), Stop> {
        let all = stage.wave().all_lanes();
        match stage.wave().exec() {
            0 => return Ok(()),
            exec if exec == all => {}
            _ => return Err(Stop::Unsupported("a transposing load with inactive lanes".to_owned())),
        }
        let span = stage.aim(&self.addressing, self.bytes)?;
        let tile = stage.load(Span { lanes: if self.is_folded { u32::MAX.into() } else { all }, ..span })?;
        let (lanes, mut turned) = (stage.wave().size(), Words::ZERO);
        let taken = 8 * self.bytes / self.element_bits / if self.is_folded { 2 } else { 1 };
        self.turn(&tile.values, &mut turned.values, lanes, taken);
        if tile.undefined.0 != Data::ZERO.0 {
            self.turn(&tile.undefined, &mut turned.undefined, lanes, taken);
        }
        stage.write(self.dst, taken * self.element_bits / 32, all, &turned);
        Ok(())
    }
}
