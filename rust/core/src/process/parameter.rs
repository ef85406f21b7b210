//! The description of a response process's parameter, and the derivatives with respect to them all.

#[derive(Debug, PartialEq)]
pub struct ProcessParameter {
    pub name: &'static str,
    /// The default [lower, upper] bounds.
    pub bounds: [f64; 2],
    /// If there are several, the estimator starts from the one with the highest likelihood.
    pub starting_values: &'static [f64],
    /// A large but plausible step is `absolute_scale` + `relative_scale` * abs(value).
    pub absolute_scale: f64,
    pub relative_scale: f64,
}

impl ProcessParameter {
    pub fn compute_scale(&self, value: f64) -> f64 {
        self.absolute_scale + self.relative_scale * value.abs()
    }
}

/// Sums over persons for a process's own parameters, in their order.
pub struct ProcessDerivatives {
    /// The gradient of the log-likelihood.
    pub gradient: Vec<f64>,
    /// A row-major, positive semidefinite approximation of the information, for the optimizer.
    pub information: Vec<f64>,
}

impl ProcessDerivatives {
    pub fn zeros(parameter_count: usize) -> Self {
        Self { gradient: vec![0.0; parameter_count], information: vec![0.0; parameter_count.pow(2)] }
    }

    pub fn add_terms(&mut self, gradient: &[f64], information: &[f64]) {
        let sums = self.gradient.iter_mut().chain(&mut self.information);
        sums.zip(gradient.iter().chain(information)).for_each(|(sum, term)| *sum += term);
    }
}
