//! The inputs of a GEMM, and its f64 oracle.

use gfxmatrix_suites_common::{Random, all_right};

/// C is m by n, and each of its elements sums k products.
#[derive(Clone, Copy)]
pub struct Shape {
    pub m: u32,
    pub n: u32,
    pub k: u32,
}

/// Row-major A and B.
pub struct Product {
    shape: Shape,
    pub a: Vec<f32>,
    pub b: Vec<f32>,
}

impl Product {
    pub fn random(shape: Shape, seed: u32) -> Self {
        let mut random = Random::new(seed, "matrices");
        let [a, b] = [shape.m, shape.n].map(|side| (0..side * shape.k).map(|_| random.signed()).collect());
        Self { shape, a, b }
    }

    fn terms(&self, row: usize, column: usize) -> impl Iterator<Item = f64> {
        let (n, k) = (self.shape.n as usize, self.shape.k as usize);
        (0..k).map(move |depth| f64::from(self.a[row * k + depth]) * f64::from(self.b[depth * n + column]))
    }

    /// In any order of summing, a term meets at most k + 1 roundings of half an epsilon each.
    pub fn check(&self, c: &[f32]) -> Result<(), String> {
        let n = self.shape.n as usize;
        let relative_error = f64::from(self.shape.k + 2) * f64::from(f32::EPSILON) / 2.0;
        let results = c.iter().enumerate().map(|(element, value)| {
            let (row, column) = (element / n, element % n);
            let (sum, magnitude) = self
                .terms(row, column)
                .fold((0.0, 0.0), |(sum, magnitude), term| (sum + term, magnitude + term.abs()));
            match (f64::from(*value) - sum).abs() <= relative_error * magnitude {
                true => Ok(()),
                false => Err(format!("C[{row}][{column}] is {value}, not {}", sum as f32)),
            }
        });
        all_right("element", results)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_product_passes_and_each_corruption_fails() {
        let product = Product { shape: Shape { m: 2, n: 2, k: 1 }, a: vec![1.0, 2.0], b: vec![3.0, 4.0] };
        assert_eq!(product.check(&[3.0, 4.0, 6.0, 8.0]), Ok(()));
        let transposed = product.check(&[3.0, 6.0, 4.0, 8.0]);
        assert_eq!(transposed, Err("2 of 4 elements wrong; C[0][1] is 6, not 4".to_owned()));
        for wrong in [f32::NAN, f32::INFINITY, 0.0, 8.00001] {
            assert!(product.check(&[3.0, 4.0, 6.0, wrong]).is_err(), "{wrong}");
        }
    }

    #[test]
    fn f32_rounding_passes_but_one_lost_or_repeated_partial_sum_fails() {
        let product = Product::random(Shape { m: 5, n: 7, k: 300 }, 1);
        let sum_of = |element: usize, terms| -> f32 {
            product.terms(element / 7, element % 7).take(terms).map(|term| term as f32).sum()
        };
        let right: Vec<_> = (0..35).map(|element| sum_of(element, 300)).collect();
        assert_eq!(product.check(&right), Ok(()));
        for (element, sign) in (0..35).flat_map(|element| [(element, 1.0), (element, -1.0)]) {
            let mut c = right.clone();
            c[element] += sign * sum_of(element, 8);
            assert!(product.check(&c).unwrap_err().starts_with("1 of 35 elements wrong"));
        }
    }
}
