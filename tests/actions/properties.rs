//! What must hold for any model, on seeded random ones.

use quantized_mdp::prelude::*;
use quantized_mdp::rand::RngExt;
use quantized_mdp::{Actions, Result};

use crate::Outcome;
use crate::problems::{Frame, swing};

/// A scalar system whose cost, which is at least `least`, has ripples in the state and in the action.
#[derive(Clone, Copy, Debug)]
struct Rippled {
    pull: f64,
    noise: f64,
    ripples: [f64; 2],
    frequencies: [f64; 2],
    price: f64,
    least: f64,
    discount: f64,
}

impl Rippled {
    fn draw(rng: &mut Stream) -> Self {
        let is_convex = rng.random_bool(0.3);
        Self {
            pull: rng.random_range(0.3..0.95),
            noise: rng.random_range(0.05..0.5),
            ripples: [1.0, 0.4].map(|most| if is_convex { 0.0 } else { rng.random_range(0.0..most) }),
            frequencies: [4.0, 12.0].map(|most| rng.random_range(1.0..most)),
            price: rng.random_range(0.02..1.0),
            least: rng.random_range(-3.0..3.0),
            discount: rng.random_range(0.5..0.95),
        }
    }

    fn with<'a>(self, actions: impl Actions<'a, f64, f64>) -> impl Mdp<State = f64, Action = f64> {
        let ripple = move |index: usize, y: f64| {
            self.ripples[index] * (1.0 + (self.frequencies[index] * y + 1.0).sin())
        };
        let cost =
            move |x: f64, u: f64| self.least + x * x + self.price * u * u + ripple(0, x) + ripple(1, u);
        let kernel =
            AdditiveNoise::gaussian(move |x: f64, u: f64| self.pull * x + 0.3 * x.sin() + u, self.noise);
        Problem::new(kernel.unwrap(), cost, actions, Objective::Discounted(self.discount)).unwrap()
    }
}

/// What a plan's policy surely loses against the optimal cost, which is at most `best`; and the plan's estimate of that.
fn losses<M: Mdp<State = f64>>(
    plan: &Plan<M, UniformQuantizer<f64>>,
    start: f64,
    best: f64,
) -> Result<[f64; 2]> {
    let simulated = plan.simulated_cost(&start, 200)?;
    Ok([simulated.mean() - 3.0 * simulated.std_error() - best, plan.policy_loss_estimate(&start)?])
}

#[test]
fn a_box_is_no_worse_than_a_list_within_it_and_its_policy_loses_no_more_than_it_says() -> Outcome {
    let (mut rng, mut visible) = (Stream::new(15), 0);
    for _ in 0..24 {
        let (model, start, cells) =
            (Rippled::draw(&mut rng), rng.random_range(-2.0..2.0), rng.random_range(8..40));
        let (boxed, listed) = (model.with(ActionBox::new(-1.5, 1.0)?), model.with(linspace(-1.5, 1.0, 101)));
        let [coarse, fine] = [cells, 300].map(|cells| UniformQuantizer::new(-5.0, 5.0, cells).unwrap());
        let list = Planner::new(&listed).solve(&fine)?;
        let (of_list, mut best) = (list.value(&start)? + list.error_estimate(&start)?, f64::INFINITY);
        for grid in [&fine, &coarse] {
            let plan = Planner::new(&boxed).solve(grid)?;
            let (value, error) = (plan.value(&start)?, plan.error_estimate(&start)?);
            assert!(
                value - error <= of_list,
                "{value} ± {error} against {of_list} on {cells} cells in {model:?}"
            );
            for x in linspace(-5.0, 5.0, 101) {
                assert!(plan.value(&x)? >= model.least / (1.0 - model.discount), "at {x} in {model:?}");
            }
            best = best.min(value + error);
            let [lost, estimate] = losses(&plan, start, best)?;
            assert!(lost <= estimate, "{lost} against {estimate} on {cells} cells in {model:?}");
            visible += usize::from(lost > 0.0);
        }
        let [lost, estimate] = losses(&Planner::new(&listed).solve(&coarse)?, start, of_list)?;
        assert!(lost <= estimate, "the list loses {lost} against {estimate} on {cells} cells in {model:?}");
    }
    assert!(visible >= 3, "only {visible} policies lose enough to test the estimate");
    Ok(())
}

#[test]
fn one_thread_or_three_give_the_same_plan() -> Outcome {
    let grid = UniformQuantizer::new([-4.0; 2], [4.0; 2], [30; 2])?;
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Planner::new(swing(Frame::OWN)).solve(&grid).map(|plan| plan.solution().clone()))
    });
    assert_eq!(one?, three?);
    Ok(())
}

#[test]
fn the_finite_model_has_one_action_for_each_choice() -> Outcome {
    // A list of a thousand torques would need 15 MB.
    let grid = UniformQuantizer::new([-4.0; 2], [4.0; 2], [30; 2])?;
    let plan = Planner::new(swing(Frame::OWN)).memory_limit(1 << 20).solve(&grid)?;
    assert_eq!(plan.finite_model().action_count(), 1);
    crate::assert_close(plan.value(&[1.0, 0.0])?, 35.967_698, 2e-4);
    Ok(())
}
