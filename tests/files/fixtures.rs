//! Files of format version 1, which every later version must open. They are never written again.

use std::path::{Path, PathBuf};

use approx::assert_relative_eq;
use quantized_mdp::io::load;
use quantized_mdp::prelude::*;
use quantized_mdp::rand::Rng;
use quantized_mdp::{ExplorerState, LinearState};
use serde::de::DeserializeOwned;

use crate::step;

pub type Line = UniformQuantizer<f64>;
pub type Quantizers = (
    GridQuantizer<[f64; 3]>,
    OverflowQuantizer<Line>,
    MedianQuantizer<f64>,
    MedianQuantizer<[f64; 2]>,
    MedianRepresentatives<Line>,
    NearestQuantizer<f64, Manhattan>,
    NearestQuantizer<[f64; 2], Wasserstein>,
);
pub type Tables = (QTable<Line, String>, NearestBin<Line, String>);
pub type Learners = [QLearning<Line, String>; 4];
pub type Models = [EmpiricalModel<Line, String>; 2];
pub type Exploration = (ExplorerState<f64>, LinearState, Stream);

pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/files/version_1/{name}.qmdp"))
}

fn open<T: DeserializeOwned>(name: &str) -> T {
    load(path(name)).unwrap()
}

#[test]
fn quantizers() {
    let (grid, overflow, line, tree, medians, nearest, beliefs): Quantizers = open("quantizers");
    let axes = [
        Axis::uniform(0.0, 360.0, 4).unwrap().periodic(),
        Axis::from_edges([0.0, 0.1, 10.0]).unwrap().with_representatives([0.0, 1.0]).unwrap(),
        Axis::discrete([-1.0, 1.0]).unwrap(),
    ];
    assert_eq!(grid.axes(), axes);
    assert_eq!(overflow, OverflowQuantizer::new(Line::new(0.0, 3.0, 3).unwrap()));
    assert_eq!(line.representative(line.bin(&12.0).unwrap()), 21.0);
    assert_eq!(tree.representative(tree.bin(&[8.0, 0.0]).unwrap()), [9.0, 1.0]);
    assert_eq!([0, 1].map(|bin| medians.representative(bin)), [0.2, 1.5]);
    assert_eq!(nearest.points(), [0.0, 0.1, 5.0]);
    assert_eq!(beliefs.metric().distance(&beliefs.points()[0], &beliefs.points()[1]), 2.5);
}

// The tables and learners saw a cycle on three bins at discount ½: "go" costs 1 from bin 0 to bin 1, and "back"
// costs 4 from there. So the values are 4 and 6, the average cost is 2.5, and bin 2 has no data.

#[test]
fn tables() {
    let (table, nearest): Tables = open("tables");
    assert_relative_eq!(table.value(&1.5).unwrap(), 2.5, max_relative = 1e-6);
    assert_eq!(table.action(&0.5).unwrap(), "go");
    assert_eq!(table.action(&2.5), Err(quantized_mdp::Error::NoData { bin: 2 }));
    assert_eq!(nearest.action(&2.5).unwrap(), "back");
}

#[test]
fn q_learners() {
    for mut learner in open::<Learners>("q_learning") {
        learner.observe_path(&[0.5, 1.5, 0.5], &[0, 1], &[1.0, 4.0]).unwrap();
        assert_eq!(learner.coverage().visits(0).unwrap(), [1001, 0]);
        assert_relative_eq!(learner.table().unwrap().value(&1.5).unwrap(), 6.0, max_relative = 1e-3);
    }
}

#[test]
fn q_learners_that_have_seen_endings() {
    // At discount 0.99, "go" costs 1 from bin 0 to bin 1, and "back" costs 4 and ends half of the time.
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/version_1_endings/q_learning.qmdp");
    let right = (4.0 + 0.495) / (1.0 - 0.495 * 0.99);
    let mut rng = Stream::new(1);
    let there_and_back =
        |_| [step(0.5, 0, 1.0, Some(1.5)), step(1.5, 1, 4.0, (rng.uniform() < 0.5).then_some(0.5))];
    let log: Vec<_> = (0..500_000).flat_map(there_and_back).collect();
    let back = |learner: &QLearning<Line, String>| learner.table().unwrap().action_values(1).unwrap()[1];
    // The plain rule counts the untried actions at 0, and the speedy one was saved far from its limit.
    let (saved, limits) = ([right, 4.0, 125.9, right], [right, 4.0, right, right]);
    for ((mut learner, saved), limit) in load::<Learners>(file).unwrap().into_iter().zip(saved).zip(limits) {
        assert_relative_eq!(back(&learner), saved, max_relative = 0.01);
        learner.observe_all(&log).unwrap();
        // The speedy rule forgets the error of its start only as 1/n.
        assert_relative_eq!(back(&learner), limit, epsilon = 0.01 * limit + 0.001 * (saved - limit));
    }
}

#[test]
fn empirical_models() {
    let [discounted, one_stage]: Models = open("empirical_models");
    assert_eq!(discounted.coverage().visits(1).unwrap(), [0, 1000]);
    assert_relative_eq!(discounted.table().unwrap().value(&0.5).unwrap(), 4.0, max_relative = 1e-6);
    // The terminal cost in bin 1 is 10.
    assert_eq!(one_stage.table().unwrap().value(&0.5), Ok(11.0));
}

#[test]
fn a_finite_model() {
    let mdp: FiniteMdp = open("finite_model");
    assert_eq!((mdp.cost(0, 0), mdp.row(0, 0)), (Some(-5.0), Some(vec![(0, 0.1), (1, 0.9)])));
    assert_eq!((mdp.cost(1, 0), mdp.row(1, 2)), (None, Some(vec![(1, 0.5)])));
}

#[test]
fn exploration() {
    let (paths, weights, mut stream): Exploration = open("exploration");
    assert_eq!(stream.next_u64(), Stream::new(7).next_u64());
    // The state counted 10 steps up from 0, each costing 1 at discount 0.
    let kernel = Simulator::new(|x: f64, _: f64, _: &mut Stream| x + 1.0);
    let mdp = Problem::new(kernel, |_: f64, _: f64| 1.0, [0.0], Objective::Discounted(0.0)).unwrap();
    let mut model = EmpiricalModel::new(Line::new(0.0, 20.0, 20).unwrap(), &[0.0], mdp.objective()).unwrap();
    Explorer::new(&mdp, 0.0).resume(paths).run(&mut model, 1).unwrap();
    assert_eq!(model.coverage().visits(10).unwrap(), [1]);
    let linear =
        LinearQLearning::new(1, |_: f64, _: f64, out: &mut [f64]| out[0] = 0.5, &[0.0], mdp.objective());
    let coupled = quantized_mdp::CoupledQLearning::new(linear.unwrap()).resume(weights).unwrap();
    assert_eq!(coupled.linear().weights(), [2.0]);
}
