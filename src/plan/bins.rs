//! A user's model and quantizer, as the papers' model reads them. It is generic, and so is kept thin.

use super::aggregate::{Bins, Partition, Visitor};
use super::model::{Adapter, Chart};
use crate::error::{Error, Result, in_range};
use crate::model::Mdp;
use crate::quantize::{Axis, Quantizer};

/// The most axes along which a cell's corners are tried.
const MOST_CORNER_AXES: usize = 16;

/// A chart whose point `[k]` is the k-th of some states, and that gives a next state's bin as its coordinate.
pub(super) struct BinChart<'a, X> {
    pub quantizer: &'a dyn Quantizer<State = X>,
    pub sources: &'a [X],
}

impl<X: Clone + Sync> Chart<X> for BinChart<'_, X> {
    fn dimension(&self) -> usize {
        1
    }

    fn is_cartesian(&self) -> bool {
        false
    }

    fn read(&self, point: &[f64]) -> X {
        self.sources[point[0] as usize].clone()
    }

    fn write(&self, states: &[X], points: &mut Vec<f64>) -> Result<()> {
        for state in states {
            points.push(match self.quantizer.bin(state) {
                Err(Error::InvalidState { .. }) => f64::NAN,
                bin => in_range("bin", bin?, self.quantizer.bin_count())? as f64,
            });
        }
        Ok(())
    }
}

/// The points of a bin's weighting, with their weights.
pub(super) type PointsOf<'a, X> = dyn Fn(usize) -> Vec<(X, f64)> + Sync + 'a;

pub(super) struct WeightedBins<'a, M: Mdp> {
    pub mdp: &'a M,
    pub quantizer: &'a dyn Quantizer<State = M::State>,
    pub points: &'a PointsOf<'a, M::State>,
}

impl<M: Mdp> WeightedBins<'_, M> {
    fn show(&self, points: Vec<(M::State, f64)>, visit: &mut Visitor<'_>) -> Result<()> {
        let chart = BinChart { quantizer: self.quantizer, sources: &[] };
        let walls = Adapter::new(self.mdp, &chart);
        let (sources, weights): (Vec<_>, Vec<_>) =
            points.iter().map(|(x, weight)| (walls.within_walls(x), *weight)).unzip();
        visit(&Adapter::new(self.mdp, &BinChart { sources: &sources, ..chart }), &weights)
    }
}

impl<M: Mdp> Bins for WeightedBins<'_, M> {
    fn weighting(&self, bin: usize, visit: &mut Visitor<'_>) -> Result<()> {
        self.show((self.points)(bin), visit)
    }

    fn corners(&self, bin: usize, visit: &mut Visitor<'_>) -> Result<()> {
        self.show(corners(self.quantizer, bin), visit)
    }
}

fn corners<X>(quantizer: &dyn Quantizer<State = X>, bin: usize) -> Vec<(X, f64)> {
    let Some(grid) = quantizer.grid().filter(|_| quantizer.overflow_bin() != Some(bin)) else {
        return Vec::new();
    };
    let cells = grid.cells_of(bin);
    let corner = |corner: usize| {
        let along = |(index, (axis, &cell)): (usize, (&Axis, &usize))| match (
            axis.is_discrete(),
            corner >> index.min(MOST_CORNER_AXES) & 1,
        ) {
            (true, _) => axis.representative(cell),
            (false, 0) => axis.edge(cell),
            (false, _) => axis.edge(cell + 1).next_down(),
        };
        (
            (grid.coordinates.read)(
                &grid.axes().iter().zip(&cells).enumerate().map(along).collect::<Vec<_>>(),
            ),
            0.0,
        )
    };
    (0..1 << cells.len().min(MOST_CORNER_AXES)).map(corner).collect()
}

pub(super) fn partition<X>(quantizer: &dyn Quantizer<State = X>) -> Partition {
    let axes = quantizer.grid().filter(|grid| grid.is_cartesian).map(|grid| grid.axes().to_vec());
    Partition { bins: quantizer.bin_count(), overflow: quantizer.overflow_bin(), axes }
}
