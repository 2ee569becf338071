//! Universal circuits and their programming.

use hushgate_compiler::universal;
use hushgate_netlist::Port;
use hushgate_universal::Class;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::{Logic, PortTuple, Program};
use crate::failure;

#[pyclass(frozen, eq, hash, module = "hushgate._native")]
#[derive(PartialEq, Hash)]
pub struct SizeClass(Class);

#[pymethods]
impl SizeClass {
    #[new]
    fn new(inputs: u32, outputs: u32, gates: u32) -> PyResult<Self> {
        Class::new(inputs, outputs, gates).map(Self).map_err(failure)
    }

    #[staticmethod]
    fn needed_by(logic: &Logic) -> PyResult<Self> {
        universal::class_needed(&logic.logic).map(Self).map_err(failure)
    }

    #[getter]
    fn inputs(&self) -> u32 {
        self.0.inputs()
    }

    #[getter]
    fn outputs(&self) -> u32 {
        self.0.outputs()
    }

    #[getter]
    fn gates(&self) -> u32 {
        self.0.gates()
    }

    #[getter]
    fn nodes(&self) -> u32 {
        self.0.nodes()
    }

    #[getter]
    fn switches(&self) -> u32 {
        self.0.switches()
    }

    #[getter]
    fn programming_bits(&self) -> u32 {
        self.0.programming_bits()
    }

    #[getter]
    fn programming_bytes(&self) -> usize {
        self.0.programming_bytes()
    }

    fn programming(&self, py: Python<'_>, logic: &Logic) -> PyResult<Vec<u8>> {
        py.detach(|| universal::programming(&logic.logic, self.0)).map_err(failure)
    }

    fn circuit(
        &self,
        py: Python<'_>,
        inputs: Vec<PortTuple>,
        outputs: Vec<PortTuple>,
    ) -> PyResult<Program> {
        let [inputs, outputs] = [inputs, outputs].map(|ports| {
            Vec::from_iter(ports.into_iter().map(|(name, bits, kind)| Port { name, bits, kind }))
        });
        let netlist = hushgate_universal::netlist(self.0, &inputs, &outputs).map_err(failure)?;
        let file = py.detach(|| netlist.collect::<Vec<_>>().concat());
        Program::new(PyBytes::new(py, &file))
    }

    fn export(&self, py: Python<'_>, logic: &Logic) -> PyResult<(String, String)> {
        let files = py.detach(|| universal::export(&logic.logic, self.0)).map_err(failure)?;
        Ok((files.circuit, files.programming))
    }

    fn __repr__(&self) -> String {
        let (inputs, outputs, gates) = (self.inputs(), self.outputs(), self.gates());
        format!("SizeClass(inputs={inputs}, outputs={outputs}, gates={gates})")
    }
}
