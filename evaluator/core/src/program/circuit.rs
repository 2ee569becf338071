//! A circuit that is ready to run: in memory, or sealed in the store and streamed from there.

use std::{rc::Rc, sync::Arc};

use hushgate_engine::{Block, Blocks, Evaluation, Progress};
use hushgate_netlist::Header;
use hushgate_protocol::messages::Code;

use crate::{
    Platform,
    storage::objects::{Sealed, Unsealer},
    work::{Outcome, spend, until},
};

pub struct Circuit {
    pub header: Arc<Header>,
    pub gates: Gates,
    /// Whose workers can run it.
    pub platform: Rc<dyn Platform>,
}

pub enum Gates {
    Resident(Arc<Window>),
    Streamed(Rc<Sealed>),
}

/// Some of a circuit's blocks, from number `first` on.
pub struct Window {
    pub first: usize,
    pub blocks: Vec<Block>,
}

impl Blocks for Window {
    fn get(&self, index: usize) -> Option<&Block> {
        self.blocks.get(index.checked_sub(self.first)?)
    }
}

impl Circuit {
    /// Takes the evaluation through all gates. Of a streamed circuit it holds a block at a time.
    pub(super) async fn evaluate(&self, evaluation: &mut Evaluation) -> Outcome {
        let mut run = async |window: &Window| {
            until(|budget| {
                Some(evaluation.step(window, budget)).filter(|it| *it != Progress::Paused)
            })
            .await
        };
        let mut unsealer = match &self.gates {
            Gates::Resident(all) => {
                run(all).await;
                return Ok(());
            }
            Gates::Streamed(sealed) => Unsealer::new(sealed.clone()),
        };
        let (mut window, mut bytes) = (Window { first: 0, blocks: Vec::new() }, Vec::new());
        while let Progress::NeedsBlock(first) = run(&window).await {
            bytes.clear();
            until(|budget| unsealer.fill(&mut bytes, self.header.block_bytes(first), budget))
                .await?;
            let block = Block::load(&self.header, &bytes).map_err(|it| Code::Failed.because(it))?;
            window = Window { first, blocks: vec![block] };
            spend(bytes.len() / 2).await;
        }
        Ok(())
    }
}
