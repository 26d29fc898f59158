//! Boxes made by splitting, one at a time, wherever that saves the most ℓ₁ distortion.

use std::collections::BinaryHeap;

use rayon::prelude::*;

use crate::error::Result;
use crate::point::Point;
use crate::quantize::axis::edge_between;
use crate::quantize::marginal::Marginal;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Tree<X> {
    /// The root comes first.
    nodes: Vec<Node>,
    pub representatives: Vec<X>,
    /// The lower and upper corner of the samples' box.
    corners: [X; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Node {
    Bin(u32),
    /// States below the edge go to the node `lower`, and the others to the one after it.
    Split {
        axis: u32,
        edge: f64,
        lower: usize,
    },
}

/// A bin while the tree grows.
struct Leaf<X> {
    node: usize,
    samples: Vec<(X, f64)>,
    median: X,
    /// The saving, axis and edge of the best split, unless all samples are equal.
    split: Option<(f64, usize, f64)>,
}

impl<X: Point> Leaf<X> {
    fn new(node: usize, samples: Vec<(X, f64)>, marginals: &[Marginal], spreads: &X) -> Self {
        let split = best_axis(marginals, spreads.coordinates());
        let median = X::from_fn(|axis| marginals[axis].median(marginals[axis].all()));
        Self { node, samples, median, split }
    }
}

impl<X: Point> Tree<X> {
    pub fn grow(samples: Vec<(X, f64)>, bins: usize) -> Result<Self> {
        let marginals_of = |samples: &[(X, f64)]| -> Result<Vec<Marginal>> {
            by_axis(X::DIMENSION, &|axis| Marginal::of(samples, axis))
        };
        let marginals = marginals_of(&samples)?;
        let spreads = X::from_fn(|axis| marginals[axis].distortion(marginals[axis].all()));
        let corners = [0, 1].map(|side| X::from_fn(|axis| marginals[axis].ends()[side]));
        let mut leaves = vec![Leaf::new(0, samples, &marginals, &spreads)];
        let mut nodes = vec![Node::Bin(0)];
        // Savings are not negative, so their bits are in their order.
        let entry = |leaves: &[Leaf<X>], bin: usize| {
            leaves[bin].split.map(|(saving, axis, edge)| (saving.abs().to_bits(), bin, axis, edge.to_bits()))
        };
        let mut queue = BinaryHeap::from_iter(entry(&leaves, 0));
        while leaves.len() < bins
            && let Some((_, bin, axis, edge)) = queue.pop()
        {
            let (edge, lower, new_bin) = (f64::from_bits(edge), nodes.len(), leaves.len());
            nodes[leaves[bin].node] = Node::Split { axis: axis as u32, edge, lower };
            nodes.extend([Node::Bin(bin as u32), Node::Bin(new_bin as u32)]);
            let (below, above): (Vec<_>, Vec<_>) =
                leaves[bin].samples.iter().partition(|(x, _)| x.coordinates()[axis] < edge);
            let leaf = |node, samples: Vec<(X, f64)>| {
                marginals_of(&samples).map(|marginals| Leaf::new(node, samples, &marginals, &spreads))
            };
            let (below, above) = rayon::join(|| leaf(lower, below), || leaf(lower + 1, above));
            leaves[bin] = below?;
            leaves.push(above?);
            queue.extend(entry(&leaves, bin).into_iter().chain(entry(&leaves, new_bin)));
        }
        Ok(Self { nodes, representatives: leaves.iter().map(|leaf| leaf.median).collect(), corners })
    }

    #[inline]
    pub fn bin(&self, x: &X) -> usize {
        let mut node = self.nodes[0];
        loop {
            match node {
                Node::Bin(bin) => return bin as usize,
                Node::Split { axis, edge, lower } => {
                    node = self.nodes[lower + usize::from(x.coordinates()[axis as usize] >= edge)];
                }
            }
        }
    }

    pub fn covers(&self, x: &X) -> bool {
        let [low, high] = self.corners.each_ref().map(X::coordinates);
        x.coordinates().iter().enumerate().all(|(axis, x)| (low[axis]..=high[axis]).contains(x))
    }
}

fn by_axis(dimension: usize, marginal: &(dyn Fn(usize) -> Result<Marginal> + Sync)) -> Result<Vec<Marginal>> {
    (0..dimension).into_par_iter().map(marginal).collect()
}

/// The saving, axis and edge of the best split, with each axis measured by its spread.
fn best_axis(marginals: &[Marginal], spreads: &[f64]) -> Option<(f64, usize, f64)> {
    let split = |axis: usize| {
        let (saving, edge) = best_split(&marginals[axis])?;
        Some(((saving / spreads[axis]).max(0.0), axis, edge))
    };
    (0..marginals.len()).into_par_iter().filter_map(split).max_by(|a, b| a.0.total_cmp(&b.0))
}

/// The distortion saved by the best two levels against one, and the edge between them.
fn best_split(law: &Marginal) -> Option<(f64, f64)> {
    let (points, centre, count) = (&law.points, law.median(law.all()), law.points.len());
    let sums = law.running_sums(law.all(), centre);
    // The medians of both sides only move right as the cut does.
    let distortion = |start: usize, end: usize, median: &mut usize| {
        let ([start_mass, start_moment], [end_mass, end_moment]) = (sums[start], sums[end]);
        *median = start.max(*median);
        while *median + 1 < end && 2.0 * sums[*median + 1][0] < start_mass + end_mass {
            *median += 1;
        }
        let [mass, moment] = sums[*median];
        (points[*median] - centre) * (2.0 * mass - start_mass - end_mass) + start_moment + end_moment
            - 2.0 * moment
    };
    let (mut lower, mut upper) = (0, 0);
    let splits = (1..count)
        .map(|cut| (distortion(0, cut, &mut lower) + distortion(cut, count, &mut upper), lower, upper));
    let (least, lower, upper) = splits.min_by(|a, b| a.0.total_cmp(&b.0))?;
    Some((distortion(0, count, &mut 0) - least, edge_between(points[lower], points[upper])))
}

#[cfg(feature = "serde")]
pub(super) mod record {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::error::{finite, in_range, require, same_length};
    use crate::point::checked;

    #[derive(Serialize, Deserialize)]
    pub struct Record {
        nodes: Vec<NodeRecord>,
        representatives: Vec<Vec<f64>>,
        low: Vec<f64>,
        high: Vec<f64>,
    }

    #[derive(Serialize, Deserialize)]
    enum NodeRecord {
        Bin(u32),
        Split { axis: u32, edge: f64, lower: usize },
    }

    impl<X: Point> Tree<X> {
        pub fn record(&self) -> Record {
            let nodes = self.nodes.iter().map(|&node| match node {
                Node::Bin(bin) => NodeRecord::Bin(bin),
                Node::Split { axis, edge, lower } => NodeRecord::Split { axis, edge, lower },
            });
            let list = |x: &X| x.coordinates().to_vec();
            let [low, high] = self.corners.each_ref().map(list);
            Record {
                nodes: nodes.collect(),
                representatives: self.representatives.iter().map(list).collect(),
                low,
                high,
            }
        }

        pub fn from_record(record: Record) -> Result<Self> {
            let representatives =
                record.representatives.iter().map(|x| checked(x)).collect::<Result<Vec<X>>>()?;
            let (bins, count) = (representatives.len(), record.nodes.len());
            same_length("leaves of the tree", bins, count.div_ceil(2))?;
            in_range("node", 0, count)?;
            let node = |(index, node)| match node {
                NodeRecord::Bin(bin) => in_range("bin", bin as usize, bins).map(|_| Node::Bin(bin)),
                NodeRecord::Split { axis, edge, lower } => {
                    in_range("axis", axis as usize, X::DIMENSION)?;
                    // Every walk then ends.
                    require(
                        index < lower && lower < count - 1,
                        "a node's child",
                        lower as f64,
                        "a later node",
                    )?;
                    Ok(Node::Split { axis, edge: finite("an edge", edge)?, lower })
                }
            };
            let nodes = record.nodes.into_iter().enumerate().map(node).collect::<Result<_>>()?;
            let tree =
                Self { nodes, representatives, corners: [checked(&record.low)?, checked(&record.high)?] };
            for (bin, x) in tree.representatives.iter().enumerate() {
                let is_at_home = tree.bin(x) == bin && tree.covers(x);
                require(is_at_home, "a bin", bin as f64, "one that holds its representative")?;
            }
            Ok(tree)
        }
    }
}
