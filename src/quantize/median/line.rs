//! Exact k-medians on a line: the levels with the least mean distance.
//!
//! Charging a price for each level turns the problem into facility location, which two lower envelopes of
//! straight lines solve in linear time. The least distortion is convex in the number of levels, so some price
//! gives the wanted number, or ties it with two others whose cells can be spliced.

use std::collections::VecDeque;
use std::ops::Range;

use statrs::distribution::{ContinuousCDF, Normal};

use crate::quantize::marginal::Marginal;
use crate::scalar_law::ScalarLaw;

/// The medians of the best `count` cells, or every value if there are no more than that.
pub(super) fn optimal_levels(law: &Marginal, count: usize) -> Vec<f64> {
    if law.points.len() <= count {
        return law.points.clone();
    }
    optimal_cuts(law, count).windows(2).map(|cell| law.median(cell[0]..cell[1])).collect()
}

/// Cells that are optimal for their number, and a price at which they are.
struct Partition {
    /// The first index of each cell, and then the number of values.
    cuts: Vec<usize>,
    distortion: f64,
    price: f64,
}

impl Partition {
    fn new(law: &Marginal, cuts: Vec<usize>, price: f64) -> Self {
        let distortion = cuts.windows(2).map(|cell| law.distortion(cell[0]..cell[1])).sum();
        Self { cuts, distortion, price }
    }

    fn cells(&self) -> usize {
        self.cuts.len() - 1
    }
}

fn optimal_cuts(law: &Marginal, count: usize) -> Vec<usize> {
    let values = law.points.len();
    let mut few = Partition::new(law, vec![0, values], f64::INFINITY);
    let mut many = Partition { cuts: (0..=values).collect(), distortion: 0.0, price: 0.0 };
    // For a smooth law, distortion falls as 1/cells, and so the price as 1/cells².
    let mut guess = few.distortion / (count as f64).powi(2);
    while few.cells() < count && count < many.cells() {
        let is_guess = many.price < guess && guess < few.price;
        let chord = (few.distortion - many.distortion) / (many.cells() - few.cells()) as f64;
        let price = if is_guess { guess } else { chord.max(f64::MIN_POSITIVE) };
        let found = Partition::new(law, cuts_at_price(law, price), price);
        let is_new = few.cells() < found.cells() && found.cells() < many.cells();
        guess = if is_new { price * (found.cells() as f64 / count as f64).powi(2) } else { f64::NAN };
        if is_new {
            let side = if found.cells() <= count { &mut few } else { &mut many };
            *side = found;
        } else if !is_guess {
            break;
        }
    }
    splice(&few.cuts, &many.cuts, count)
}

/// Follows `many` until one of its cells lies within a cell of `few`, and then `few`. By the quadrangle
/// inequality, the result is optimal at any price at which both are.
fn splice(few: &[usize], many: &[usize], count: usize) -> Vec<usize> {
    let extra = count + 1 - few.len();
    let switch = (1..few.len()).find(|&cell| many[cell + extra] <= few[cell]).unwrap_or(few.len() - 1);
    if extra == 0 { few.to_vec() } else { [&many[..switch + extra], &few[switch..]].concat() }
}

/// No cell spans a gap that costs more to cross than a level does. Solving the stretches between such gaps
/// apart keeps outliers and far clusters from drowning the rest in rounding.
fn cuts_at_price(law: &Marginal, price: f64) -> Vec<usize> {
    let Marginal { points, weights } = law;
    let is_gap = |at: usize| (points[at] - points[at - 1]) * weights[at].min(weights[at - 1]) > price;
    let (mut cuts, mut start) = (vec![0], 0);
    for end in (1..=points.len()).filter(|&end| end == points.len() || is_gap(end)) {
        locate(law, start..end, price, &mut cuts);
        start = end;
    }
    cuts
}

/// Appends the ends of the cells that minimise distortion plus price on one stretch.
fn locate(law: &Marginal, stretch: Range<usize>, price: f64, cuts: &mut Vec<usize>) {
    if stretch.len() == 1 {
        return cuts.push(stretch.end);
    }
    let centre = law.median(stretch.clone());
    let (mut starts, mut levels) = (Envelope::default(), Envelope::default());
    // For each value: where its cell starts if it is a level, and its level if it ends a cell.
    let mut choices = Vec::with_capacity(stretch.len());
    let (mut mass, mut moment, mut closed) = (0.0, 0.0, 0.0);
    for (index, value) in stretch.clone().enumerate() {
        let (x, weight) = (law.points[value] - centre, law.weights[value]);
        starts.push(Line { fall: mass, intercept: closed + moment, index: index as u32 });
        let (least, start) = starts.least(x);
        let opened = price + least + x * mass - moment;
        levels.push(Line { fall: x, intercept: opened - moment + x * mass, index: index as u32 });
        (mass, moment) = (mass + weight, moment + weight * x);
        let (least, level) = levels.least(mass);
        closed = least + moment;
        choices.push([start, level]);
    }
    let (first, mut end) = (cuts.len(), stretch.len());
    while end > 0 {
        cuts.push(stretch.start + end);
        end = choices[choices[end - 1][1] as usize][0] as usize;
    }
    cuts[first..].reverse();
}

/// `t ↦ intercept − fall·t`.
#[derive(Clone, Copy)]
struct Line {
    fall: f64,
    intercept: f64,
    index: u32,
}

/// The lower envelope of lines that come ever steeper, read at ever larger arguments. Each is kept with the
/// argument at which it takes over.
#[derive(Default)]
struct Envelope(VecDeque<(Line, f64)>);

impl Envelope {
    #[inline(always)]
    fn push(&mut self, line: Line) {
        let mut from = f64::NEG_INFINITY;
        while let Some(&(last, last_from)) = self.0.back() {
            from = (line.intercept - last.intercept) / (line.fall - last.fall);
            if from > last_from {
                break;
            }
            self.0.pop_back();
        }
        self.0.push_back((line, from));
    }

    #[inline(always)]
    fn least(&mut self, at: f64) -> (f64, u32) {
        while self.0.get(1).is_some_and(|next| next.1 <= at) {
            self.0.pop_front();
        }
        let line = self.0[0].0;
        (line.intercept - line.fall * at, line.index)
    }
}

/// Lloyd's iteration on the law itself, which removes the error of having fitted a fine sample of it. It is
/// slow to converge for many levels, but there the fit is already close.
pub(super) fn polish(law: &ScalarLaw, levels: &mut [f64]) {
    /// The quantiles that all rounds together may compute, since each can take a search.
    const QUANTILES: usize = 20_000;
    /// A move by this share of the span is within the error of a quantile.
    const SETTLED: f64 = 1e-12;
    for _ in 0..QUANTILES / levels.len() {
        let inner = levels.windows(2).map(|pair| pair[0].midpoint(pair[1]));
        let edges: Vec<f64> = [f64::NEG_INFINITY].into_iter().chain(inner).chain([f64::INFINITY]).collect();
        let (span, mut largest_move) = (levels[levels.len() - 1] - levels[0], 0.0_f64);
        for (level, cell) in levels.iter_mut().zip(edges.windows(2)) {
            let below = law.cdf(cell[0]).midpoint(law.cdf(cell[1]));
            let above = law.survival(cell[0]).midpoint(law.survival(cell[1]));
            let score = Normal::standard().inverse_cdf(below.min(above).clamp(f64::MIN_POSITIVE, 0.5));
            let median = law.quantile(if below < above { score } else { -score });
            if cell[0] < median && median < cell[1] {
                largest_move = largest_move.max((median - std::mem::replace(level, median)).abs());
            }
        }
        if largest_move <= SETTLED * span {
            break;
        }
    }
}
