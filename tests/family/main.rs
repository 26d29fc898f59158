//! A seeded family of problems on a line and in a plane, whose answers share no code with the planner.
//!
//! | To | Run |
//! |---|---|
//! | Check the quick part | `cargo test --test family` |
//! | Check every problem, and recompute the answers | `cargo test --test family -- --ignored --nocapture --test-threads 1` |
//! | Check some problems | The same, with `FAMILY=17,42,100-120` |
//! | Store the answers, after changing the problems | `FAMILY_REWRITE=1 cargo test --test family -- --ignored recomputed` |

mod answers;
mod brute_force;
mod generate;
mod law;
mod model;
mod planning;
mod problem;

use problem::Case;

/// The problems that the variable `FAMILY` lists, or else those of `default`.
fn selected(default: impl IntoIterator<Item = usize>) -> Vec<Case> {
    let Ok(list) = std::env::var("FAMILY") else {
        return default.into_iter().map(generate::case).collect();
    };
    let index = |text: &str| {
        let index = text.trim().parse().ok().filter(|&index: &usize| index < generate::COUNT);
        index.unwrap_or_else(|| panic!("FAMILY lists indices under {}, as in 17,42,100-120", generate::COUNT))
    };
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        index(first)..=index(last)
    };
    list.split(',').flat_map(range).map(generate::case).collect()
}
