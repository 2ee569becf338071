//! A circuit that is ready to run: in memory, or sealed in the store and streamed from there.

use std::{rc::Rc, sync::Arc};

use hushgate_engine::{Block, Blocks};
use hushgate_netlist::Header;
use hushgate_protocol::{
    manifest,
    messages::{Code, Refusal},
};

use crate::{
    homomorphic::Scheme,
    pieces::Pieces,
    scheduler::{Budget, spend},
    storage::{Sealed, Unsealer},
};

pub struct Circuit {
    pub header: Arc<Header>,
    pub gates: Gates,
}

pub enum Gates {
    Resident(Arc<Resident>),
    Streamed(Rc<Sealed>),
}

pub struct Resident(pub Vec<Block>);

impl Blocks for Resident {
    fn get(&self, index: usize) -> Option<&Block> {
        self.0.get(index)
    }
}

/// A function of the manifest, with its circuits.
pub struct Function {
    pub name: String,
    pub terms: manifest::Function,
    /// The group whose members each have jobs of their own.
    pub group: Option<String>,
    pub circuit: Rc<Circuit>,
    /// What turns the totals of joint statistics into outputs.
    pub finish: Option<Rc<Circuit>>,
    pub homomorphic: Option<Box<dyn Scheme>>,
}

/// One reading of a streamed circuit, holding a block at a time.
pub struct Stream {
    unsealer: Unsealer,
    unsealed: Pieces,
    bytes: Vec<u8>,
    current: Option<(usize, Block)>,
}

impl Stream {
    pub fn new(sealed: &Rc<Sealed>) -> Self {
        let unsealer = Unsealer::new(sealed.clone());
        Self { unsealer, unsealed: Pieces::default(), bytes: Vec::new(), current: None }
    }

    /// Works towards the next block, which is number `index`, and says whether it is there.
    pub fn fetch(
        &mut self,
        header: &Header,
        index: usize,
        budget: &mut Budget,
    ) -> Result<bool, Refusal> {
        let length = header.block_bytes(index);
        if !self.unsealer.fill(&mut self.unsealed, &mut self.bytes, length, budget)? {
            return Ok(false);
        }
        let block =
            Block::load(header, &self.bytes).map_err(|error| Code::Failed.because(error))?;
        spend(budget, length / 2);
        self.bytes.clear();
        self.current = Some((index, block));
        Ok(true)
    }
}

impl Blocks for Stream {
    fn get(&self, index: usize) -> Option<&Block> {
        self.current.as_ref().filter(|(own, _)| *own == index).map(|(_, block)| block)
    }
}
