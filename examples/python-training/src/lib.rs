//! Linear regression by gradient descent, as a module for Python.

use annotate::annotate;
use pyo3::prelude::*;

const FEATURES: usize = 16;

/// Features, and the value to predict from them.
type Row = ([f64; FEATURES], f64);

fn dot(a: &[f64; FEATURES], b: &[f64; FEATURES]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Makes up rows whose true weights are 0, 1, 2 and so on.
#[pyfunction]
#[annotate(domain = "data", fields(seed, rows))]
fn make_batch(seed: u64, rows: usize) -> Vec<Row> {
    let true_weights = std::array::from_fn(|at| at as f64);
    let mut state = seed;
    let mut random = || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        state.cast_signed() as f64 / i64::MAX as f64
    };
    let make_row = |_| {
        let features = std::array::from_fn(|_| random());
        (features, dot(&features, &true_weights))
    };
    (0..rows).map(make_row).collect()
}

#[pyclass]
struct Model {
    weights: [f64; FEATURES],
}

#[pymethods]
impl Model {
    #[new]
    fn new() -> Self {
        Self {
            weights: [0.0; FEATURES],
        }
    }

    /// Takes one step, and returns the mean squared error before it.
    #[annotate(domain = "model", fields(rows = batch.len()))]
    fn fit(&mut self, batch: Vec<Row>, rate: f64) -> f64 {
        let errors = self.forward(&batch);
        self.backward(&batch, &errors, rate);
        errors.iter().map(|error| error * error).sum::<f64>() / batch.len() as f64
    }
}

#[annotate(domain = "model")]
impl Model {
    fn forward(&self, batch: &[Row]) -> Vec<f64> {
        let error = |(features, value): &Row| dot(features, &self.weights) - value;
        batch.iter().map(error).collect()
    }

    fn backward(&mut self, batch: &[Row], errors: &[f64], rate: f64) {
        for ((features, _), error) in batch.iter().zip(errors) {
            for (weight, feature) in self.weights.iter_mut().zip(features) {
                *weight -= rate * error * feature / batch.len() as f64;
            }
        }
    }
}

#[pymodule]
mod regression {
    #[pymodule_export]
    use super::{Model, make_batch};
}
