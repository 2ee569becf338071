//! Homomorphic evaluation as a placement: its jobs run the program's circuit on ciphertexts.

use hushgate_core::{
    function::Runner,
    program::{Content, Gates, Part, Program},
    work::{Pieces, until},
};
use hushgate_protocol::{
    manifest::{Function, Placement, Port},
    messages::Code,
};

use crate::scheme::{self, Span};

/// The placements of the core and the ring, and this one.
pub fn placements(function: &Function, program: &Program) -> Result<Option<Runner>, String> {
    let (&Placement::Fhe { memory_bytes }, Some(circuit)) = (&function.placement, &program.finish)
    else {
        return hushgate_ring::placements(function, program);
    };
    if circuit.platform.workers() == 0 {
        return Err(
            "homomorphic evaluation needs worker threads, and this runtime gives none".into()
        );
    }
    let Gates::Resident(window) = &circuit.gates else {
        return Err("its circuit must fit store.circuit_memory".into());
    };
    let gates = window.blocks.iter().flat_map(|block| block.gates()).copied().collect();
    let loaded = scheme::load(circuit.header.clone(), gates, memory_bytes)?;
    let (inputs, platform) = (function.carrier().inputs, circuit.platform.clone());
    Ok(Some(Box::new(move |parts| {
        let (mut job, platform) = (loaded.start(spans(&inputs, parts)), platform.clone());
        Box::pin(async move {
            let ports = until(|_| job.poll(&*platform).transpose()).await;
            Ok(ports
                .map_err(|cause| Code::Invalid.because(cause))?
                .into_iter()
                .map(joined)
                .collect())
        })
    })))
}

/// The ciphertexts, and then the evaluation key.
fn spans(inputs: &[Port], parts: Vec<Part>) -> Vec<Span> {
    let mut spans = vec![None; inputs.len()];
    for part in parts {
        let Content::Value(value) = part.content else { unreachable!("max_rows is 1") };
        let mut end = 0;
        for port in part.ports {
            let start = end;
            end += inputs[port].bytes();
            spans[port] = Some(Span(value.clone(), start..end));
        }
    }
    spans.into_iter().flatten().collect()
}

fn joined(port: Vec<Vec<u8>>) -> Pieces {
    let mut pieces = Pieces::default();
    port.into_iter().for_each(|piece| pieces.push(piece));
    pieces
}
