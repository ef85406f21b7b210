//! Prior distributions of single parameters.

use crate::items::dichotomous::decode_lower_asymptote;

#[derive(Clone, Copy, Debug)]
pub enum Prior {
    Flat,
    /// The mean and the standard deviation.
    Normal(f64, f64),
    /// A prior on the lower asymptote c, with both shape parameters at least 1.
    Beta(f64, f64),
}

/// A log density up to an additive constant, its derivative, and its negative second derivative.
#[derive(Clone, Copy, Default)]
pub struct LogDensity {
    pub value: f64,
    pub gradient: f64,
    pub curvature: f64,
}

impl Prior {
    pub fn evaluate_log_density(self, x: f64) -> LogDensity {
        match self {
            Prior::Flat => LogDensity::default(),
            Prior::Normal(mean, sd) => {
                let z = (x - mean) / sd;
                LogDensity { value: -0.5 * z * z, gradient: -z / sd, curvature: sd.powi(-2) }
            }
            // The density of c at x = -ln(1 - c). The Jacobian is omitted to preserve the mode in c.
            Prior::Beta(alpha, beta) => {
                let c = decode_lower_asymptote(x).max(1e-100);
                LogDensity {
                    value: (alpha - 1.0) * c.ln() - (beta - 1.0) * x,
                    gradient: (alpha - 1.0) * (1.0 - c) / c - (beta - 1.0),
                    curvature: (alpha - 1.0) * (1.0 - c) / (c * c),
                }
            }
        }
    }

    /// Whether the density is zero at c = 0, so that the log density acts as a barrier.
    pub fn has_barrier(self) -> bool {
        matches!(self, Prior::Beta(alpha, _) if alpha > 1.0)
    }
}
