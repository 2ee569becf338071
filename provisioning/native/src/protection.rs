//! One-time programs, and the name of the key under FHE.

use hushgate_garbling::{Plan, Program, garble};
use hushgate_protocol::manifest::placement::KEY_PORT;
use pyo3::{
    prelude::*,
    pybacked::PyBackedBytes,
    types::{PyByteArray, PyBytes},
};

use crate::{failure, one_time_memory};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("FHE_KEY_PORT", KEY_PORT)?;
    module.add("ONE_TIME_MEMORY", PyBytes::new(module.py(), &one_time_memory::netlist()))?;
    module.add_class::<OneTimeProgram>()
}

#[pyclass(frozen, module = "hushgate._native")]
struct OneTimeProgram(Program);

#[pymethods]
impl OneTimeProgram {
    #[new]
    fn new(py: Python<'_>, file: &[u8]) -> PyResult<Self> {
        py.detach(|| Program::parse(file)).map(Self).map_err(failure)
    }

    #[staticmethod]
    fn garble<'py>(
        py: Python<'py>,
        note: &[u8],
        netlist: &[u8],
        values: Vec<Option<PyBackedBytes>>,
    ) -> PyResult<(Self, Bound<'py, PyByteArray>)> {
        let is_senders: Vec<_> = values.iter().map(Option::is_some).collect();
        let values: Vec<&[u8]> = values.iter().flatten().map(|value| &**value).collect();
        let plan = py.detach(|| Plan::new(netlist, &is_senders)).map_err(failure)?;
        let (garbled, tokens) = py.detach(|| garble(&plan, &values)).map_err(failure)?;
        let program = Program { note: note.into(), netlist: netlist.into(), plan, garbled };
        Ok((Self(program), PyByteArray::new(py, tokens.as_flattened().as_flattened())))
    }

    #[getter]
    fn note(&self) -> &[u8] {
        &self.0.note
    }

    #[getter]
    fn netlist(&self) -> &[u8] {
        &self.0.netlist
    }

    #[getter]
    fn receiver_ports(&self) -> Vec<&str> {
        self.0.plan.ports_of_sender(false).map(|port| port.name.as_str()).collect()
    }

    #[getter]
    fn table_bytes(&self) -> usize {
        self.0.plan.table_bytes()
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    #[getter]
    fn can_check_labels(&self) -> bool {
        !self.0.garbled.commitments.is_empty()
    }

    fn answer_file(&self, choices: &[u8], answer: &[u8]) -> PyResult<Vec<u8>> {
        self.0.answer_file(choices, answer).map_err(failure)
    }

    fn run(&self, py: Python<'_>, answer_file: &[u8]) -> PyResult<Vec<Vec<u8>>> {
        py.detach(|| self.0.run(answer_file)).map_err(failure)
    }
}
