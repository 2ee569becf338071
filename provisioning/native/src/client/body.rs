//! A body that is longer on the wire than in memory.

use hushgate_protocol::sealing::Seal;
use pyo3::{prelude::*, pybacked::PyBackedBytes};

#[pyclass(frozen)]
pub struct Padded {
    pub content: PyBackedBytes,
    pub padding: u64,
    pub seal: Option<Seal>,
}

impl Padded {
    fn body(&self) -> hushgate_client::Body<'_> {
        hushgate_client::Body {
            content: &self.content,
            padding: self.padding,
            seal: self.seal.as_ref(),
        }
    }
}

#[pymethods]
impl Padded {
    #[new]
    fn new(content: PyBackedBytes, padding: u64) -> Self {
        Self { content, padding, seal: None }
    }

    fn __len__(&self) -> usize {
        self.body().bytes() as usize
    }
}

#[derive(FromPyObject)]
pub enum AnyBody {
    Plain(PyBackedBytes),
    Padded(Py<Padded>),
}

impl AnyBody {
    pub fn body(&self) -> hushgate_client::Body<'_> {
        match self {
            Self::Plain(bytes) => (**bytes).into(),
            Self::Padded(padded) => padded.get().body(),
        }
    }
}
