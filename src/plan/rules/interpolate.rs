//! Values carried from one set of nodes to another.

use super::nodes::{NodeAxis, Nodes};

/// The local cubic interpolant of `values` at the nodes of `to`, one axis at a time. Beyond a face it is flat.
pub(crate) fn resample(values: &[f64], from: &Nodes, to: &Nodes) -> Vec<f64> {
    let (mut values, mut outer) = (values.to_vec(), 1);
    for (axis, (old, new)) in from.axes.iter().zip(&to.axes).enumerate() {
        if old.points() != new.points() {
            let inner = from.strides[axis];
            let stencils: Vec<_> = new.points()[..new.count()].iter().map(|&y| cubic(old, y)).collect();
            let mut next = vec![0.0; outer * new.count() * inner];
            for (source, slab) in
                values.chunks_exact(old.count() * inner).zip(next.chunks_exact_mut(new.count() * inner))
            {
                for (stencil, line) in stencils.iter().zip(slab.chunks_exact_mut(inner)) {
                    for &(node, weight) in stencil {
                        line.iter_mut()
                            .zip(&source[node * inner..])
                            .for_each(|(sum, value)| *sum += weight * value);
                    }
                }
            }
            values = next;
        }
        outer *= new.count();
    }
    values
}

/// The Lagrange weights at `y` of the (at most four) nodes around it.
fn cubic(axis: &NodeAxis, y: f64) -> Vec<(usize, f64)> {
    let ((cell, share), count) = (axis.locate(y, 0), axis.count().min(4) as isize);
    let cell = cell as isize;
    if share == 0.0 {
        return vec![(axis.fold(cell), 1.0)];
    }
    let first = if axis.is_periodic {
        cell - (count - 1) / 2
    } else {
        (cell - 1).clamp(0, axis.count() as isize - count)
    };
    let from_y = |node: isize| {
        let gaps: f64 = (node.min(cell)..node.max(cell)).map(|cell| axis.gap(cell)).sum();
        (if node < cell { -gaps } else { gaps }) - share * axis.gap(cell)
    };
    let weight = |node: isize| {
        let others = (first..first + count).filter(|&other| other != node);
        others.map(|other| from_y(other) / (from_y(other) - from_y(node))).product()
    };
    (first..first + count).map(|node| (axis.fold(node), weight(node))).collect()
}
