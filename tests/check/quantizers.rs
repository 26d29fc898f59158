use quantized_mdp::prelude::*;
use quantized_mdp::{Error, Grid, Result, check_quantizer};

/// Declares a grid of 3 × 4 unit cells, and numbers states by a closure.
struct Declared<F>(GridQuantizer<[f64; 2]>, F);

impl<F: Fn([f64; 2]) -> usize + Send + Sync> Quantizer for Declared<F> {
    type State = [f64; 2];

    fn bin_count(&self) -> usize {
        12
    }

    fn bin(&self, x: &[f64; 2]) -> Result<usize> {
        Ok(self.1(*x))
    }

    fn representative(&self, bin: usize) -> [f64; 2] {
        (0..12).map(|cell| self.0.representative(cell)).find(|&x| self.1(x) == bin).unwrap_or_default()
    }

    fn grid(&self) -> Option<Grid<'_, [f64; 2]>> {
        self.0.grid()
    }
}

fn check(bin: impl Fn([f64; 2]) -> usize + Send + Sync) -> Result<()> {
    check_quantizer(&Declared(
        GridQuantizer::new([Axis::uniform(0.0, 3.0, 3)?, Axis::uniform(0.0, 4.0, 4)?])?,
        bin,
    ))
}

fn cells([x, y]: [f64; 2]) -> (usize, usize) {
    ((x as usize).min(2), (y as usize).min(3))
}

#[test]
fn every_ready_made_quantizer_passes() -> Result<()> {
    let uneven = Axis::from_edges([1e9, 1e9 + 1e-3, 2e9])?;
    let grid = GridQuantizer::<[f64; 3]>::new([
        Axis::uniform(-1e-12, 1e-12, 7)?.periodic(),
        uneven,
        Axis::discrete([0.0, 5.0])?,
    ])?;
    check_quantizer(&grid)?;
    check_quantizer(&OverflowQuantizer::new(grid))?;
    check_quantizer(&UniformQuantizer::new([-1.0, 0.0], [1.0, 0.3], [10, 3])?)?;
    let mut rng = Stream::new(1);
    let samples: Vec<[f64; 2]> = (0..500).map(|_| [rng.normal(), rng.uniform()]).collect();
    check_quantizer(&MedianQuantizer::fit(&samples, 20)?)?;
    check_quantizer(&MedianQuantizer::fit(samples.as_flattened(), 20)?)?;
    check_quantizer(&MedianRepresentatives::new(
        UniformQuantizer::new([-1.0; 2], [1.0; 2], [4, 4])?,
        &samples,
    )?)?;
    check_quantizer(&NearestQuantizer::new(samples, Manhattan)?)
}

#[test]
fn bins_that_are_not_the_declared_cells_are_caught() {
    let disagrees = |outcome| matches!(outcome, Err(Error::Mismatch { what: "`grid` and `bin`", .. }));
    assert_eq!(check(|x| 4 * cells(x).0 + cells(x).1), Ok(()));
    assert!(disagrees(check(|x| cells(x).0 + 3 * cells(x).1)), "the first axis varies fastest");
    assert!(disagrees(check(|[x, y]| 4 * cells([x, y]).0 + cells([x, y + 0.01]).1)), "the edges are shifted");
    assert!(disagrees(check(|[x, y]| 4 * x as usize + y as usize)), "the end cells stop at the box");
}

#[test]
fn a_bin_that_nothing_falls_in_is_caught() {
    let message = check(|x| (4 * cells(x).0 + cells(x).1).min(10)).unwrap_err().to_string();
    assert!(message.contains("stands for bin 11") && message.contains("falls in bin 0"), "{message}");
}

/// Whole numbers on an axis of tens, whose coordinates are read back by this function.
struct Counts([Axis; 1], fn(&[f64]) -> u32);

impl Quantizer for Counts {
    type State = u32;

    fn bin_count(&self) -> usize {
        5
    }

    fn bin(&self, x: &u32) -> Result<usize> {
        Ok((x / 10).min(4) as usize)
    }

    fn representative(&self, bin: usize) -> u32 {
        10 * bin as u32
    }

    fn grid(&self) -> Option<Grid<'_, u32>> {
        Some(Grid::with_coordinates(
            &self.0,
            |states, out| out.extend(states.iter().map(|&x| f64::from(x))),
            self.1,
        ))
    }
}

#[test]
fn coordinates_of_another_type_must_come_back() -> Result<()> {
    let tens = |cells| Axis::uniform(0.0, 10.0 * cells as f64, cells).map(|axis| [axis]);
    check_quantizer(&Counts(tens(5)?, |point| point[0].round() as u32))?;
    let halved = check_quantizer(&Counts(tens(5)?, |point| point[0] as u32 / 2));
    assert!(matches!(halved, Err(Error::Mismatch { what: "the grid's `read` and `write`", .. })));
    let too_long = check_quantizer(&Counts(tens(6)?, |point| point[0] as u32));
    assert!(matches!(too_long, Err(Error::WrongLength { expected: 5, found: 6, .. })));
    Ok(())
}
