//! The laws of the family's shocks, each from its own formulas.

use std::f64::consts::{PI, SQRT_2};

/// The standard deviation of the logarithm of [`Law::LogNormal`].
pub const LOG_DEVIATION: f64 = 0.3;
/// The mean of the count in [`Law::Demand`].
pub const MEAN_DEMAND: f64 = 3.0;
/// A Poisson count of that mean exceeds this with a chance under 10⁻¹⁹.
const MOST_DEMAND: u32 = 30;
/// The second shock of [`Law::Jumpy`], as values with their chances.
pub const JUMPS: [(f64, f64); 2] = [(0.0, 0.98), (4.0, 0.02)];

/// The law of a shock w.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Law {
    /// No noise.
    Zero,
    /// Three values with mean zero, on no lattice.
    Three,
    /// A step down, none, or a step up.
    Walk,
    /// Minus a Poisson count.
    Demand,
    Normal,
    /// Uniform on [−1, 1].
    Uniform,
    Laplace,
    /// Student's law with five degrees of freedom.
    Student,
    Exponential,
    LogNormal,
    /// The sum of two shocks that are uniform on [−1, 1].
    Triangle,
    /// The sum of a normal shock and a rare jump.
    Jumpy,
}

pub fn normal_cdf(w: f64) -> f64 {
    0.5 * libm::erfc(-w / SQRT_2)
}

impl Law {
    /// The values and their chances, if the law is discrete.
    pub fn atoms(self) -> Option<Vec<(f64, f64)>> {
        match self {
            Self::Zero => Some(vec![(0.0, 1.0)]),
            Self::Three => Some(vec![(-1.2, 0.3), (0.1, 0.5), (1.55, 0.2)]),
            Self::Walk => Some(vec![(-1.0, 0.35), (0.0, 0.25), (1.0, 0.4)]),
            Self::Demand => {
                let mut chance = (-MEAN_DEMAND).exp();
                let atom = |count: u32| {
                    let atom = (-f64::from(count), chance);
                    chance *= MEAN_DEMAND / f64::from(count + 1);
                    atom
                };
                Some((0..=MOST_DEMAND).map(atom).collect())
            }
            _ => None,
        }
    }

    /// The chance that the shock is at most `w`.
    pub fn cdf(self, w: f64) -> f64 {
        let mirrored = |tail: f64| if w < 0.0 { tail } else { 1.0 - tail };
        match self {
            Self::Normal => normal_cdf(w),
            Self::Uniform => (0.5 + 0.5 * w).clamp(0.0, 1.0),
            Self::Laplace => mirrored(0.5 * (-w.abs()).exp()),
            Self::Student => {
                let t = w / 5.0_f64.sqrt();
                let cosine_squared = 1.0 / (1.0 + t * t);
                0.5 + (t.atan() + t * cosine_squared * (1.0 + 2.0 / 3.0 * cosine_squared)) / PI
            }
            Self::Exponential => 1.0 - (-w.max(0.0)).exp(),
            Self::LogNormal => normal_cdf(w.max(0.0).ln() / LOG_DEVIATION),
            Self::Triangle => mirrored((2.0 - w.abs()).max(0.0).powi(2) / 8.0),
            Self::Jumpy => JUMPS.iter().map(|(jump, chance)| chance * normal_cdf(w - jump)).sum(),
            Self::Zero | Self::Three | Self::Walk | Self::Demand => {
                self.atoms().into_iter().flatten().filter(|atom| atom.0 <= w).map(|atom| atom.1).sum()
            }
        }
    }

    /// An interval that holds all but about 10⁻¹³ of the mass.
    pub fn reach(self) -> [f64; 2] {
        match self {
            Self::Zero | Self::Three | Self::Walk | Self::Uniform | Self::Triangle => [-2.0, 2.0],
            Self::Demand => [-f64::from(MOST_DEMAND), 0.0],
            Self::Normal => [-7.5, 7.5],
            Self::Jumpy => [-7.5, 11.5],
            Self::Laplace => [-30.0, 30.0],
            Self::Exponential => [0.0, 30.0],
            Self::Student => [-1e3, 1e3],
            Self::LogNormal => [0.0, (7.5 * LOG_DEVIATION).exp()],
        }
    }

    /// The mean and the variance.
    pub fn moments(self) -> (f64, f64) {
        let of_atoms = |atoms: &[(f64, f64)]| {
            let mean: f64 = atoms.iter().map(|(w, chance)| chance * w).sum();
            (mean, atoms.iter().map(|(w, chance)| chance * (w - mean).powi(2)).sum::<f64>())
        };
        match self {
            Self::Normal => (0.0, 1.0),
            Self::Uniform => (0.0, 1.0 / 3.0),
            Self::Laplace => (0.0, 2.0),
            Self::Student => (0.0, 5.0 / 3.0),
            Self::Exponential => (1.0, 1.0),
            Self::LogNormal => {
                let growth = LOG_DEVIATION.powi(2).exp();
                (growth.sqrt(), growth * (growth - 1.0))
            }
            Self::Triangle => (0.0, 2.0 / 3.0),
            Self::Jumpy => (of_atoms(&JUMPS).0, 1.0 + of_atoms(&JUMPS).1),
            Self::Zero | Self::Three | Self::Walk | Self::Demand => of_atoms(&self.atoms().unwrap()),
        }
    }

    /// `E cos(phase + t·w)`, from the characteristic function. The log-normal law has none in closed form.
    pub fn mean_cosine(self, phase: f64, t: f64) -> f64 {
        let of_atoms = |atoms: &[(f64, f64)]| -> f64 {
            atoms.iter().map(|(w, chance)| chance * (phase + t * w).cos()).sum()
        };
        match self {
            Self::Zero => phase.cos(),
            Self::Three | Self::Walk => of_atoms(&self.atoms().unwrap()),
            Self::Demand => (MEAN_DEMAND * (t.cos() - 1.0)).exp() * (phase - MEAN_DEMAND * t.sin()).cos(),
            Self::Normal => phase.cos() * (-0.5 * t * t).exp(),
            Self::Uniform => phase.cos() * t.sin() / t,
            Self::Laplace => phase.cos() / (1.0 + t * t),
            Self::Student => {
                let s = 5.0_f64.sqrt() * t.abs();
                phase.cos() * (-s).exp() * (1.0 + s + s * s / 3.0)
            }
            Self::Exponential => (phase.cos() - t * phase.sin()) / (1.0 + t * t),
            Self::Triangle => phase.cos() * (t.sin() / t).powi(2),
            Self::Jumpy => of_atoms(&JUMPS) * (-0.5 * t * t).exp(),
            Self::LogNormal => unreachable!("a log-normal problem is manufactured without a wave"),
        }
    }

    /// `E |centre + spread·w|`, for a normal or a discrete law.
    pub fn mean_distance(self, centre: f64, spread: f64) -> f64 {
        if self == Self::Normal {
            let score = centre / spread;
            return spread * (2.0 / PI).sqrt() * (-0.5 * score * score).exp()
                + centre * (2.0 * normal_cdf(score) - 1.0);
        }
        let atoms = self.atoms().expect("a value with a kink is manufactured only for these laws");
        atoms.iter().map(|(w, chance)| chance * (centre + spread * w).abs()).sum()
    }
}
