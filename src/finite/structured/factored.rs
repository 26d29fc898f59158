//! The factored form: smooth the values once, then read three points per axis for each pair.

use std::sync::{Arc, OnceLock};

use fearless_simd::f64x4;
use fearless_simd::prelude::*;

use super::{Costs, Smoothing, for_each_piece, strides};
use crate::error::Result;
use crate::finite::operator::{Chain, Improvement, Operator};
use crate::vector::vectorised;

/// The most axes that the factored form is compiled for.
pub(crate) const MOST_AXES: usize = 4;

/// Calls a method whose last generic argument is the number of axes.
macro_rules! with_axes {
    ($axes:expr, $simd:ident => $receiver:ident.$method:ident($($argument:expr),*)) => {
        match $axes {
            1 => vectorised!($simd => $receiver.$method::<_, 1>($($argument),*)),
            2 => vectorised!($simd => $receiver.$method::<_, 2>($($argument),*)),
            3 => vectorised!($simd => $receiver.$method::<_, 3>($($argument),*)),
            _ => vectorised!($simd => $receiver.$method::<_, 4>($($argument),*)),
        }
    };
}

/// Weights on −1, 0 and 1 with mean `offset` in [−½, ½], and `variance` (at most ¼) or the least possible.
#[inline(always)]
pub(crate) fn three_point(offset: f64, variance: f64) -> [f64; 3] {
    let (wanted, least) = (variance + offset * offset, offset.abs());
    let square = if wanted > least { wanted } else { least };
    [0.5 * (square - offset), 1.0 - square, 0.5 * (square + offset)]
}

/// Where one pair reads the table.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stencil {
    /// The index of its lowest corner.
    pub corner: u32,
    /// The mean's distance from the middle point on each axis, in steps of the table.
    pub offsets: [f32; MOST_AXES],
}

impl Stencil {
    /// The stencil of a pair after which the process ends.
    pub const ENDS: Self = Self { corner: u32::MAX, offsets: [0.0; MOST_AXES] };

    #[inline(always)]
    pub fn ends(&self) -> bool {
        self.corner == u32::MAX
    }
}

/// What all stencils share: the table's shape, the smoothing that fills it, and their variances.
#[derive(Debug)]
pub(crate) struct Stencils {
    pub smoothing: Smoothing,
    axes: usize,
    strides: [u32; MOST_AXES],
    variances: [f64; MOST_AXES],
}

impl Stencils {
    pub fn new(smoothing: Smoothing, shape: &[usize], variances: &[f64]) -> Self {
        let strides = strides(shape);
        Self {
            smoothing,
            axes: shape.len(),
            strides: std::array::from_fn(|axis| strides.get(axis).map_or(0, |&stride| stride as u32)),
            variances: std::array::from_fn(|axis| variances.get(axis).copied().unwrap_or(0.0)),
        }
    }

    /// Reads a table made by the smoothing at each stencil.
    pub fn read_all(&self, table: &[f64], stencils: &[Stencil], out: &mut [f64]) {
        with_axes!(self.axes, simd => self.read_each(simd, table, stencils, out));
    }

    #[inline(always)]
    fn read_each<S: Simd, const AXES: usize>(
        &self,
        simd: S,
        table: &[f64],
        stencils: &[Stencil],
        out: &mut [f64],
    ) {
        let reader = self.reader::<AXES>(table);
        for (out, stencil) in out.iter_mut().zip(stencils) {
            *out = reader.read(simd, stencil);
        }
    }

    #[inline(always)]
    fn reader<'a, const AXES: usize>(&self, table: &'a [f64]) -> Reader<'a, AXES> {
        let strides: [usize; AXES] = std::array::from_fn(|axis| self.strides[axis] as usize);
        let span = 4 + 2 * strides[..AXES - 1].iter().sum::<usize>();
        Reader { table, strides, span, variances: std::array::from_fn(|axis| self.variances[axis]) }
    }

    /// Visits the entries of the table that a stencil reads, and their weights.
    #[inline]
    fn for_each_entry(&self, stencil: &Stencil, mut visit: impl FnMut(usize, f64)) {
        if stencil.ends() {
            return;
        }
        let along = |axis: usize| {
            let weights = three_point(stencil.offsets[axis].into(), self.variances[axis]);
            let steps = (0..3).map(move |step| (step * self.strides[axis] as usize, weights[step]));
            steps.filter(|step| step.1 != 0.0)
        };
        // An unused axis has no offset and no variance, so it is one step of weight 1.
        for (first, a) in along(3) {
            for (second, b) in along(2) {
                for (third, c) in along(1) {
                    for (fourth, d) in along(0) {
                        visit(stencil.corner as usize + first + second + third + fourth, a * b * c * d);
                    }
                }
            }
        }
    }
}

/// A table, with all that reading it needs in registers.
struct Reader<'a, const AXES: usize> {
    table: &'a [f64],
    strides: [usize; AXES],
    /// The length of the stretch of the table that one stencil touches.
    span: usize,
    variances: [f64; AXES],
}

impl<const AXES: usize> Reader<'_, AXES> {
    #[inline(always)]
    fn read<S: Simd>(&self, simd: S, stencil: &Stencil) -> f64 {
        if stencil.ends() {
            return 0.0;
        }
        let mut weights = [[0.0; 3]; AXES];
        for (axis, weights) in weights.iter_mut().enumerate() {
            *weights = three_point(stencil.offsets[axis].into(), self.variances[axis]);
        }
        let corner = stencil.corner as usize;
        let window = &self.table[corner..corner + self.span];
        // The last axis lies along a vector's lanes, and each of the others is contracted in turn.
        macro_rules! contract {
            ($at:expr) => {
                f64x4::from_slice(simd, &window[$at..$at + 4])
            };
            ($at:expr, $axis:literal $(, $inner:literal)*) => {{
                let (stride, weights) = (self.strides[usize::min($axis, AXES - 1)], weights[usize::min($axis, AXES - 1)]);
                contract!($at $(, $inner)*) * weights[0]
                    + contract!($at + stride $(, $inner)*) * weights[1]
                    + contract!($at + 2 * stride $(, $inner)*) * weights[2]
            }};
        }
        let lanes = match AXES {
            1 => contract!(0),
            2 => contract!(0, 0),
            3 => contract!(0, 0, 1),
            _ => contract!(0, 0, 1, 2),
        };
        let ([low, middle, high, _], last) = (lanes.to_array(), weights[AXES - 1]);
        low * last[0] + middle * last[1] + high * last[2]
    }
}

/// The stencils of some consecutive states. An offset that no action changes is kept once per state.
#[derive(Debug, Default)]
pub(crate) struct StencilBlock {
    corners: Vec<u32>,
    offsets: [Vec<f32>; MOST_AXES],
    by_action: [bool; MOST_AXES],
}

impl StencilBlock {
    pub fn new(stencils: &[Stencil], axes: usize, actions: usize) -> Self {
        let mut block =
            Self { corners: stencils.iter().map(|stencil| stencil.corner).collect(), ..Self::default() };
        for axis in 0..axes {
            let offsets = |state| moving(state).map(move |stencil| stencil.offsets[axis]);
            let shared = stencils.chunks_exact(actions).map(|state| {
                let first = offsets(state).next().unwrap_or(0.0);
                offsets(state).all(|offset| offset == first).then_some(first)
            });
            let shared: Option<Vec<f32>> = shared.collect();
            block.by_action[axis] = shared.is_none();
            block.offsets[axis] =
                shared.unwrap_or_else(|| stencils.iter().map(|stencil| stencil.offsets[axis]).collect());
        }
        block
    }

    /// The stencil of each action at one state.
    #[inline(always)]
    fn at<const AXES: usize>(&self, state: usize, actions: usize) -> impl Fn(usize) -> Stencil {
        let corners = &self.corners[state * actions..][..actions];
        let offsets: [&[f32]; AXES] = std::array::from_fn(|axis| match self.by_action[axis] {
            true => &self.offsets[axis][state * actions..][..actions],
            false => self.offsets[axis].get(state..=state).unwrap_or(&[0.0]),
        });
        #[inline(always)]
        move |action| {
            let offset =
                |axis: usize| offsets.get(axis).map_or(0.0, |offsets| offsets[action.min(offsets.len() - 1)]);
            Stencil { corner: corners[action], offsets: std::array::from_fn(offset) }
        }
    }
}

fn moving(stencils: &[Stencil]) -> impl Iterator<Item = &Stencil> {
    stencils.iter().filter(|stencil| !stencil.ends())
}

/// A finite model with no stored transition matrix.
pub(crate) struct Factored {
    costs: Costs,
    stencils: Arc<Stencils>,
    blocks: Vec<StencilBlock>,
    block_states: usize,
    can_end: bool,
    /// For each axis and stencil position, the least and the greatest contribution to a successor's index.
    spans: OnceLock<Vec<Vec<(usize, usize)>>>,
    nodes: Vec<usize>,
}

impl Factored {
    /// Every block but the last holds `block_states` states, with a stencil for each action, present or not.
    pub fn new(
        costs: Costs,
        stencils: Arc<Stencils>,
        blocks: Vec<StencilBlock>,
        block_states: usize,
        nodes: Vec<usize>,
    ) -> Self {
        let corners = blocks.iter().flat_map(|block| &block.corners);
        let can_end =
            corners.zip(&costs.values).any(|(&corner, cost)| corner == u32::MAX && cost.is_finite());
        Self { costs, stencils, blocks, block_states, can_end, spans: OnceLock::new(), nodes }
    }

    #[inline(always)]
    fn stencil(&self, block: usize, local: usize, action: usize) -> Stencil {
        self.blocks[block].at::<MOST_AXES>(local, self.costs.actions)(action)
    }

    /// The multiply-adds in reading one stencil at every state.
    fn reading_work(&self) -> usize {
        self.costs.states() * (4 + 3_usize.pow(self.stencils.axes as u32))
    }

    #[inline(always)]
    fn improve_block<S: Simd, const AXES: usize>(
        &self,
        simd: S,
        index: usize,
        table: &[f64],
        discount: f64,
        (next, policy): (&mut [f64], &mut [u32]),
    ) {
        let (block, reader) = (&self.blocks[index], self.stencils.reader::<AXES>(table));
        for (local, (next, policy)) in next.iter_mut().zip(policy).enumerate() {
            let stencil = block.at::<AXES>(local, self.costs.actions);
            (*next, *policy) = self.costs.minimise(
                index * self.block_states + local,
                discount,
                #[inline(always)]
                |action| reader.read(simd, &stencil(action)),
            );
        }
    }

    fn spans(&self) -> &[Vec<(usize, usize)>] {
        self.spans.get_or_init(|| {
            let axes = self.stencils.smoothing.spans().into_iter().zip(strides(&self.nodes));
            let of_stencils = |(spans, stride): (Vec<(usize, usize)>, usize)| {
                let of_three = |three: &[(usize, usize)]| {
                    let (least, greatest) = three.iter().fold(three[0], |a, b| (a.0.min(b.0), a.1.max(b.1)));
                    (least * stride, greatest * stride)
                };
                spans.windows(3).map(of_three).collect()
            };
            axes.map(of_stencils).collect()
        })
    }
}

impl Operator for Factored {
    fn state_count(&self) -> usize {
        self.costs.states()
    }

    fn action_count(&self) -> usize {
        self.costs.actions
    }

    fn can_end(&self) -> bool {
        self.can_end
    }

    fn cost(&self, state: usize, action: usize) -> Option<f64> {
        self.costs.get(state, action)
    }

    fn row(&self, state: usize, action: usize, entries: &mut Vec<(u32, f64)>) {
        let stencil = self.stencil(state / self.block_states, state % self.block_states, action);
        let mut read = Vec::new();
        self.stencils.for_each_entry(&stencil, |index, weight| read.push((index, weight)));
        let nodes = self.stencils.smoothing.transposed_sparse(read).into_iter();
        entries.extend(nodes.filter(|entry| entry.1 != 0.0).map(|(node, weight)| (node as u32, weight)));
    }

    fn improvement(&self) -> Box<dyn Improvement + '_> {
        Box::new(FactoredSweeps { model: self, selected: Vec::new(), table: Vec::new(), spare: Vec::new() })
    }
}

struct FactoredSweeps<'a> {
    model: &'a Factored,
    /// The selected policy's stencils, side by side.
    selected: Vec<Stencil>,
    table: Vec<f64>,
    spare: Vec<f64>,
}

impl Improvement for FactoredSweeps<'_> {
    fn improve(&mut self, values: &[f64], discount: f64, next: &mut [f64], policy: &mut [u32]) -> Result<()> {
        let model = self.model;
        model.stencils.smoothing.tabulate(values, &mut self.table, &mut self.spare);
        let pieces = next.chunks_mut(model.block_states).zip(policy.chunks_mut(model.block_states));
        for_each_piece(pieces, model.reading_work() * model.costs.actions, |index, piece| {
            with_axes!(model.stencils.axes, simd => model.improve_block(simd, index, &self.table, discount, piece));
        });
        Ok(())
    }

    fn select(&mut self, policy: &[u32]) {
        let model = self.model;
        self.selected.resize(policy.len(), Stencil::ENDS);
        let pieces = self.selected.chunks_mut(model.block_states).zip(policy.chunks(model.block_states));
        for_each_piece(pieces, 4 * policy.len(), |block, (selected, policy)| {
            for (local, (slot, &action)) in selected.iter_mut().zip(policy).enumerate() {
                *slot = model.stencil(block, local, action as usize);
            }
        });
    }

    fn chain(&mut self) -> &mut dyn Chain {
        self
    }

    fn roundings(&self) -> usize {
        self.model.stencils.smoothing.roundings() + 8 * self.model.stencils.axes
    }
}

impl Chain for FactoredSweeps<'_> {
    fn expect(&mut self, values: &[f64], out: &mut [f64]) {
        let model = self.model;
        model.stencils.smoothing.tabulate(values, &mut self.table, &mut self.spare);
        let pieces = out.chunks_mut(model.block_states).zip(self.selected.chunks(model.block_states));
        for_each_piece(pieces, model.reading_work(), |_, (out, selected)| {
            model.stencils.read_all(&self.table, selected, out);
        });
    }

    fn push_forward(&mut self, mass: &[f64], out: &mut [f64]) {
        let stencils = &self.model.stencils;
        let mut table = vec![0.0; stencils.smoothing.table_length()];
        for (stencil, &mass) in self.selected.iter().zip(mass).filter(|entry| *entry.1 != 0.0) {
            stencils.for_each_entry(stencil, |index, weight| table[index] += mass * weight);
        }
        out.copy_from_slice(&stencils.smoothing.transposed(table));
    }

    fn bandwidth(&self) -> (usize, usize) {
        let stencils = &self.model.stencils;
        if stencils.smoothing.has_diagonals() {
            return (self.selected.len() - 1, self.selected.len() - 1);
        }
        let (spans, mut widths) = (self.model.spans(), (0, 0));
        for (state, stencil) in self.selected.iter().enumerate().filter(|entry| !entry.1.ends()) {
            let (mut rest, mut least, mut greatest) = (stencil.corner, 0, 0);
            for (spans, &stride) in spans.iter().zip(&stencils.strides) {
                let (low, high) = spans[(rest / stride) as usize];
                (rest, least, greatest) = (rest % stride, least + low, greatest + high);
            }
            widths =
                (widths.0.max(state.saturating_sub(least)), widths.1.max(greatest.saturating_sub(state)));
        }
        widths
    }

    fn work(&self) -> usize {
        self.model.stencils.smoothing.work() + self.model.reading_work()
    }
}
