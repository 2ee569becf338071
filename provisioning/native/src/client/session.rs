//! A link, whose ticks never wait for Python, and the requests that go over it.

use std::{io, sync::Mutex, time::Duration};

use hushgate_client::{AnyRoute, Client, Destination, DialError, LocalStream, Unattested};
use hushgate_link::Refusal;
use pyo3::{prelude::*, types::PyBytes};

use super::{
    attested::Attested,
    body::AnyBody,
    descriptor::{Descriptor, adopt, release},
    keys::SecretKey,
};
use crate::{
    failure,
    json::{from_json, to_json},
};

pyo3::import_exception!(hushgate.errors, NotAdmitted);
pyo3::import_exception!(hushgate.errors, Refused);
pyo3::import_exception!(hushgate.errors, Restarted);
pyo3::import_exception!(hushgate.errors, Unavailable);

/// How often a waiting request looks for a signal or a deadline.
const WATCH_EVERY: Duration = Duration::from_millis(100);

#[pyclass(frozen)]
pub struct Tunnel(Mutex<Option<hushgate_client::Tunnel>>);

impl Tunnel {
    fn with<T>(&self, action: impl FnOnce(&hushgate_client::Tunnel) -> PyResult<T>) -> PyResult<T> {
        action(
            self.0
                .lock()
                .map_err(failure)?
                .as_ref()
                .ok_or_else(|| failure("the link is closed"))?,
        )
    }
}

#[pymethods]
impl Tunnel {
    #[new]
    fn new(key: &SecretKey, endpoint: &str, rate: u32) -> PyResult<Self> {
        let destination = Destination::evaluator(endpoint.parse().map_err(failure)?, rate);
        Ok(Self(Mutex::new(Some(hushgate_client::Tunnel::open(key.0.clone(), destination)?))))
    }

    fn peer(&self) -> PyResult<Option<String>> {
        match self.with(|tunnel| Ok(tunnel.peer()))? {
            Ok(peer) => Ok(peer.map(String::from)),
            Err(error @ DialError::Restarted) => Err(Restarted::new_err(error.to_string())),
            Err(error @ DialError::Refused(Refusal::Stranger)) => {
                Err(NotAdmitted::new_err(error.to_string()))
            }
            Err(error) => Err(Unavailable::new_err(error.to_string())),
        }
    }

    #[getter]
    fn shortfall(&self) -> PyResult<Option<(u32, u32)>> {
        self.with(|tunnel| Ok(tunnel.shortfall().map(|it| (it.carried, it.rate))))
    }

    #[getter]
    fn has_handshake_but_no_frame(&self) -> PyResult<bool> {
        self.with(|tunnel| Ok(tunnel.has_handshake_but_no_frame()))
    }

    fn stream(&self) -> PyResult<Descriptor> {
        self.with(|tunnel| Ok(release(tunnel.stream()?)))
    }

    fn forward(&self, descriptor: Descriptor) -> PyResult<()> {
        let local = adopt(descriptor)?;
        self.with(|tunnel| Ok(tunnel.forward(local)?))
    }

    fn close(&self, py: Python) -> PyResult<()> {
        let tunnel = self.0.lock().map_err(failure)?.take();
        py.detach(|| drop(tunnel));
        Ok(())
    }
}

#[pyclass]
pub struct Session {
    unattested: Option<Unattested<LocalStream>>,
    client: Option<Client<LocalStream>>,
}

#[pymethods]
impl Session {
    #[new]
    fn new(descriptor: Descriptor, peer: &str) -> PyResult<Self> {
        let stream = adopt(descriptor)?;
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(WATCH_EVERY))?;
        stream.set_write_timeout(Some(WATCH_EVERY))?;
        Ok(Self {
            unattested: Some(Unattested::new(stream, peer.parse().map_err(failure)?)),
            client: None,
        })
    }

    fn ask_for_evidence(
        &mut self,
        py: Python,
        own_key: &str,
        watcher: Py<PyAny>,
    ) -> PyResult<String> {
        let own_key = own_key.parse().map_err(failure)?;
        let peer =
            self.unattested.as_mut().ok_or_else(|| failure("the peer is attested already"))?;
        to_json(&py.detach(|| peer.ask_for_evidence(&own_key, &mut watching(&watcher)))?)
    }

    fn ask_for_manifest(&mut self, py: Python, watcher: Py<PyAny>) -> PyResult<Vec<u8>> {
        let peer =
            self.unattested.as_mut().ok_or_else(|| failure("the peer is attested already"))?;
        Ok(py.detach(|| peer.ask_for_manifest(&mut watching(&watcher)))?)
    }

    #[getter]
    fn release(&self) -> Option<&str> {
        self.unattested.as_ref()?.release.as_deref()
    }

    fn trust(&mut self, proof: &Attested) -> PyResult<()> {
        let client = self.unattested.take().and_then(|peer| peer.trust(&proof.0));
        self.client =
            Some(client.ok_or_else(|| failure("the attestation is of another evaluator"))?);
        Ok(())
    }

    #[pyo3(signature = (requests, watcher, window = None))]
    fn exchange<'py>(
        &mut self,
        py: Python<'py>,
        requests: Vec<(String, AnyBody)>,
        watcher: Py<PyAny>,
        window: Option<usize>,
    ) -> PyResult<Vec<Bound<'py, PyBytes>>> {
        let mut client =
            self.client.take().ok_or_else(|| failure("nothing is sent before attestation"))?;
        let requests =
            requests.iter().map(|(route, body)| Ok((from_json::<AnyRoute>(route)?, body.body())));
        let requests = requests.collect::<PyResult<Vec<_>>>()?;
        let replies = py.detach(|| match window {
            None => client.exchange_bodies(&requests, &mut watching(&watcher)),
            Some(window) => client.pipeline(&requests, window, &mut watching(&watcher)),
        })?;
        self.client = replies.iter().all(Result::is_ok).then_some(client);
        let convert = |(index, reply)| match reply {
            Ok::<Vec<u8>, hushgate_protocol::messages::Refusal>(body) => {
                Ok(PyBytes::new(py, &body))
            }
            Err(refusal) => Err(Refused::new_err((
                refusal.message,
                from_json::<String>(&to_json(&refusal.error)?)?,
                index,
            ))),
        };
        replies.into_iter().enumerate().map(convert).collect()
    }
}

/// Reports to Python, but not for each byte of a head.
fn watching(watcher: &Py<PyAny>) -> impl FnMut(usize) -> io::Result<()> {
    let mut unreported = 0;
    move |moved| {
        unreported += moved;
        if moved == 1 {
            return Ok(());
        }
        let report = |py: Python| {
            py.check_signals().and_then(|()| watcher.call1(py, (std::mem::take(&mut unreported),)))
        };
        Python::attach(report).map(drop).map_err(io::Error::other)
    }
}
