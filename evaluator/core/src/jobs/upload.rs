//! A part that is arriving. It counts for nothing until its last byte is there.

use std::rc::Rc;

use hushgate_protocol::messages::{JobState, Refusal};
use ring::digest;

use super::{Intake, Jobs, Offer, Part, Seat, Submission};
use crate::{
    access::{Charge, Quotas},
    work::{Scheduler, Step},
};

pub struct Upload {
    pub seat: Seat,
    /// That of the replacement to which it belongs, if any.
    pub turn: Option<u64>,
    ports: Vec<usize>,
    rows: u64,
    batch: Option<u64>,
    digest: digest::Context,
    /// Absent if the job has these inputs already: then it only matters whether they are the same.
    intake: Option<(Box<dyn Intake>, Rc<Charge>)>,
}

impl Upload {
    /// Checks `bytes` of the ports `names`. Nothing is held for them until [`admit`](Self::admit).
    pub(crate) fn new(
        seat: Seat,
        names: &[String],
        stated_batch: Option<u64>,
        turn: Option<u64>,
        bytes: u64,
    ) -> Result<Self, Refusal> {
        let (function, role) = (&seat.function, &seat.caller.role);
        turn.map_or(Ok(()), |_| function.check_replacement())?;
        let ports = function.resolve(role, names)?;
        let rows = function.count_rows(&ports, bytes)?;
        function.check(&Offer { role, ports: &ports, rows })?;
        let (batch, digest) =
            (function.batch(rows, stated_batch)?, digest::Context::new(&digest::SHA256));
        Ok(Self { seat, turn, ports, rows, batch, digest, intake: None })
    }

    pub(crate) fn admit(
        mut self,
        bytes: u64,
        jobs: &mut Jobs,
        quotas: &mut Quotas,
        scheduler: &mut Scheduler,
    ) -> Result<Self, Refusal> {
        let Seat { function, caller, .. } = &self.seat;
        let is_wanted = match self.turn {
            Some(_) => jobs.status(&self.seat).state == JobState::Waiting,
            None => jobs.lacks(&self.seat, &self.ports, self.batch)?,
        };
        if is_wanted {
            let charge = quotas.hold(caller, function.kind.held_bytes(bytes))?;
            let offer = Offer { role: &caller.role, ports: &self.ports, rows: self.rows };
            self.intake = Some((function.kind.intake(&offer, bytes, scheduler), charge.into()));
        }
        Ok(self)
    }

    /// Says how many of the bytes it took.
    pub fn receive(&mut self, bytes: &[u8]) -> usize {
        if self.intake.as_mut().is_some_and(|(intake, _)| !intake.receive(bytes)) {
            return 0;
        }
        self.digest.update(bytes);
        bytes.len()
    }

    pub fn finish(&mut self) -> Step<Submission> {
        let mut part = None;
        if let Some((intake, charge)) = &mut self.intake {
            let Some(content) = intake.finish()? else { return Ok(None) };
            let (role, ports) = (self.seat.caller.role.clone(), self.ports.clone());
            let (rows, batch, charge) = (self.rows, self.batch, charge.clone());
            part = Some(Part { role, ports, rows, batch, content, charge });
        }
        let hash = self.digest.clone().finish().into();
        self.seat.function.kind.check_content(&self.ports, &hash)?;
        Ok(Some(Submission::new(self.ports.clone(), self.batch, hash, part)))
    }
}
