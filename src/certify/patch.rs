//! The model on one cell: its values on a mesh, and how far it can stray between them.

use std::array::from_fn;

use super::candidate::Candidate;
use super::input::{ProofInput, ROUNDING, STATED_ROUNDING, exceeds};
use super::interval::{extremes, larger};
use super::model::{COST, MAX_AXES, METHOD, Outputs, Ranges, UNBOUNDED};
use super::multilinear::{corners, interpolate};
use crate::error::{Error, Result};
use crate::shape::Shape;
use crate::vector::lesser;

/// A cell cut into equal parts along every axis, with the model's outputs at their vertices.
pub(super) struct Patch<'a, const D: usize> {
    input: ProofInput<'a>,
    parts: usize,
    cell: Option<[usize; D]>,
    points: Vec<[f64; D]>,
    /// The candidate at each point.
    pub candidate: Vec<f64>,
    pub outputs: Vec<Outputs>,
}

/// What the facts imply about one action on the parts of a patch.
pub(super) struct PatchBounds<const D: usize> {
    /// How far each output can be from its multilinear interpolant on a part.
    pub defects: Outputs,
    /// The same for the mean, in the ℓ₁ norm.
    pub joint_defect: f64,
    /// How much each coordinate of the mean can differ between the vertices of a part.
    pub spreads: [f64; D],
    /// A box that holds the mean, all over the cell.
    pub image: [[f64; 2]; D],
}

impl<'a, const D: usize> Patch<'a, D> {
    pub fn new(input: ProofInput<'a>, parts: usize) -> Self {
        Self { input, parts, cell: None, points: Vec::new(), candidate: Vec::new(), outputs: Vec::new() }
    }

    /// The indices of the outputs that exist in this dimension.
    #[inline(always)]
    fn outputs_in_use() -> impl Iterator<Item = usize> {
        (0..D).chain([COST])
    }

    fn lay_on(&mut self, candidate: &Candidate<D>, cell: [usize; D]) {
        self.cell = Some(cell);
        self.points.clear();
        self.candidate.clear();
        let (shape, parts) = (candidate.vertex_shape(), self.parts);
        let sides: [_; D] = from_fn(|axis| [0, 1].map(|end| candidate.edges[axis][cell[axis] + end]));
        for index in Shape::fixed([parts + 1; D]).positions() {
            let fractions = index.map(|step| step as f64 / parts as f64);
            self.points.push(from_fn(|axis| {
                let [low, high] = sides[axis];
                if index[axis] == parts { high } else { low + fractions[axis] * (high - low) }
            }));
            self.candidate.push(interpolate(&candidate.values, shape, cell, fractions));
        }
        self.outputs.resize(self.points.len(), [0.0; MAX_AXES + 1]);
    }

    /// Evaluates an action on a cell, and checks every value against the facts.
    pub fn sample(
        &mut self,
        candidate: &Candidate<D>,
        cell: [usize; D],
        action: usize,
    ) -> Result<PatchBounds<D>> {
        if self.cell != Some(cell) {
            self.lay_on(candidate, cell);
        }
        self.input.model.evaluate(self.points.as_flattened(), action, &mut self.outputs)?;
        let mut values = [[0.0; 2]; MAX_AXES + 1];
        Self::outputs_in_use()
            .for_each(|output| values[output] = extremes(self.outputs.iter().map(|all| all[output])));
        let sizes = values.map(|[least, greatest]| larger(-least, greatest));
        for (point, outputs) in self.points.iter().zip(&self.outputs) {
            self.input.check_cost(outputs[COST], sizes[COST], point, action)?;
        }

        let mut bounds = self.bounds_from_slopes(action, &sizes)?;
        if self.input.has_ranges {
            let defects = self.defects_from_ranges(action, &sizes)?;
            Self::outputs_in_use()
                .for_each(|output| bounds.defects[output] = lesser(bounds.defects[output], defects[output]));
        }
        if Self::outputs_in_use().any(|output| bounds.defects[output] == f64::INFINITY) {
            return Err(Error::Precondition {
                result: METHOD,
                requirement: "finite slopes or ranges on every cell",
                found: format!("there are none from {}", self.input.model.witness(&self.ends(), action)),
            });
        }
        bounds.image =
            from_fn(|axis| [values[axis][0] - bounds.defects[axis], values[axis][1] + bounds.defects[axis]]);
        Ok(bounds)
    }

    fn ends(&self) -> [&[f64]; 2] {
        [&self.points[0], &self.points[self.points.len() - 1]]
    }

    /// A function whose slope stays in a range of width w is within `side·w/4` of its chord, and the axes add.
    #[inline(always)]
    fn bounds_from_slopes(&self, action: usize, sizes: &Outputs) -> Result<PatchBounds<D>> {
        let [low, high] = self.ends();
        let mut stated = [[UNBOUNDED; MAX_AXES + 1]; D];
        self.input.model.slopes(low, high, action, &mut stated);
        let facts = self.input.facts;
        let [dynamics, cost] =
            [facts.dynamics_lipschitz, facts.cost_lipschitz].map(|l| l.unwrap_or(f64::INFINITY));
        let mut bounds = PatchBounds {
            defects: [0.0; MAX_AXES + 1],
            joint_defect: 0.0,
            spreads: [0.0; D],
            image: [UNBOUNDED; D],
        };
        for axis in 0..D {
            let side = (high[axis] - low[axis]) / self.parts as f64;
            let slack = STATED_ROUNDING * side + ROUNDING * larger(-low[axis], high[axis]);
            let mut rises = [[f64::INFINITY, f64::NEG_INFINITY]; MAX_AXES + 1];
            let mut joint_rise = 0.0;
            self.for_each_edge(axis, |_, rise| {
                for output in Self::outputs_in_use() {
                    rises[output] =
                        [lesser(rises[output][0], rise[output]), larger(rises[output][1], rise[output])];
                }
                joint_rise = larger(joint_rise, joint_size::<D>(&rise));
            });
            // The rise that a slope allows along one edge, which is infinite or NaN if the slope is.
            let allowed =
                |slope: f64, size: f64| slope * side + (slope.abs() * slack + 2.0 * ROUNDING * size);
            let refute = |fact, stated, sign: f64, measure: &dyn Fn(&Outputs) -> f64| {
                self.steepest_edge(fact, stated, axis, action, sign, measure)
            };
            if joint_rise > allowed(dynamics, sizes[..D].iter().sum()) {
                return Err(refute("dynamics_lipschitz", dynamics, 1.0, &joint_size::<D>));
            }
            if larger(-rises[COST][0], rises[COST][1]) > allowed(cost, sizes[COST]) {
                return Err(refute("cost_lipschitz", cost, 1.0, &|rise| rise[COST].abs()));
            }
            for output in Self::outputs_in_use() {
                let ([least, greatest], [fall, rise]) = (stated[axis][output], rises[output]);
                let (fact, limit) =
                    if output == COST { ("cost_slopes", cost) } else { ("dynamics_slopes", dynamics) };
                // Stated so that NaN is refuted too.
                let holds = |rise: f64, slope: f64| rise <= allowed(slope, sizes[output]);
                if !holds(rise, greatest) {
                    return Err(refute(fact, greatest, 1.0, &|rise| rise[output]));
                }
                if !holds(-fall, -least) {
                    return Err(refute(fact, least, -1.0, &|rise| rise[output]));
                }
                let width = larger(lesser(greatest, limit) - larger(least, -limit), 0.0);
                bounds.defects[output] += side * width / 4.0;
            }
            bounds.joint_defect += side * dynamics / 2.0;
            (0..D).for_each(|output| bounds.spreads[output] += larger(-rises[output][0], rises[output][1]));
        }
        Ok(bounds)
    }

    /// Visits the edges along an axis, with the indices of their ends and the rise in each output.
    #[inline(always)]
    fn for_each_edge(&self, axis: usize, mut visit: impl FnMut([usize; 2], Outputs)) {
        let stride = Shape::fixed([self.parts + 1; D]).strides()[axis];
        let (block, mut start) = (stride * (self.parts + 1), 0);
        while start < self.outputs.len() {
            let line = &self.outputs[start..start + block];
            for (offset, (from, to)) in line.iter().zip(&line[stride..]).enumerate() {
                visit([start + offset, start + offset + stride], from_fn(|output| to[output] - from[output]));
            }
            start += block;
        }
    }

    /// The contradiction at the edge where `sign·measure` is largest.
    #[cold]
    fn steepest_edge(
        &self,
        fact: &'static str,
        stated: f64,
        axis: usize,
        action: usize,
        sign: f64,
        measure: &dyn Fn(&Outputs) -> f64,
    ) -> Error {
        let (mut worst, mut observed) = ([0, 0], -sign * f64::INFINITY);
        self.for_each_edge(axis, |[from, to], rise| {
            let slope = measure(&rise) / (self.points[to][axis] - self.points[from][axis]);
            if sign * slope > sign * observed {
                (worst, observed) = ([from, to], slope);
            }
        });
        self.input.contradiction(fact, [stated, observed], &worst.map(|end| &self.points[end][..]), action)
    }

    /// A function and its interpolant both stay in the function's range.
    fn defects_from_ranges(&self, action: usize, sizes: &Outputs) -> Result<Outputs> {
        let (model, shape) = (self.input.model, Shape::fixed([self.parts + 1; D]));
        let mut defects = [0.0; MAX_AXES + 1];
        for part in Shape::fixed([self.parts; D]).positions() {
            let [low, high] =
                [part, part.map(|step| step + 1)].map(|vertex| &self.points[shape.flat(vertex)]);
            let ranges = model.ranges(low, high, action);
            corners(part)
                .try_for_each(|vertex| self.check_range(shape.flat(vertex), &ranges, sizes, action))?;
            Self::outputs_in_use().for_each(|output| {
                defects[output] = larger(defects[output], ranges[output][1] - ranges[output][0])
            });
        }
        if self.parts > 1 {
            let [low, high] = self.ends();
            let ranges = model.ranges(low, high, action);
            (0..self.points.len()).try_for_each(|point| self.check_range(point, &ranges, sizes, action))?;
        }
        Ok(defects)
    }

    #[inline(always)]
    fn check_range(&self, point: usize, ranges: &Ranges, sizes: &Outputs, action: usize) -> Result<()> {
        for output in Self::outputs_in_use() {
            let (value, width) = (self.outputs[point][output], ranges[output][1] - ranges[output][0]);
            // A value near 0 may be the difference of large terms, and then carries their rounding.
            let scale =
                sizes[output] + if width.is_finite() { width * (STATED_ROUNDING / ROUNDING) } else { 0.0 };
            for (end, sign) in ranges[output].into_iter().zip([-1.0, 1.0]) {
                let inside = sign * value <= sign * end;
                if !inside && (!end.is_finite() || exceeds(sign * value, sign * end, scale)) {
                    let fact = if output == COST { "cost_range" } else { "dynamics_range" };
                    return Err(self.input.contradiction(fact, [end, value], &[&self.points[point]], action));
                }
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn joint_size<const D: usize>(rise: &Outputs) -> f64 {
    rise[..D].iter().map(|rise| rise.abs()).sum()
}
