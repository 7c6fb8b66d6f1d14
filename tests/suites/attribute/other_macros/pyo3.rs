#![deny(warnings)]
use annotate::annotate;
use pyo3::prelude::*;

#[annotate]
#[pyfunction]
fn above() {}

#[pyfunction]
#[annotate]
fn below() {}

#[pyclass]
struct Above;

#[annotate]
#[pymethods]
impl Above {
    #[new]
    fn new() -> Self {
        Self
    }

    #[getter]
    #[annotate(color = "red")]
    fn size(&self) -> u32 {
        1
    }
}

#[pyclass]
struct Below;

#[pymethods]
#[annotate]
impl Below {
    #[staticmethod]
    fn run() {}
}

#[annotate(domain = "module")]
#[pymodule]
mod beside_pyo3 {
    #[pymodule_export]
    use super::{Above, Below, above, below};

    #[pyo3::pyfunction]
    fn inner() {}
}
