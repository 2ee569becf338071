//! The requests that carry rows. They count for nothing until their last byte is there.

use std::{rc::Rc, sync::Arc};

use hushgate_link::http::Response;
use hushgate_protocol::{
    manifest::Feature,
    messages::{self, Code, JobState},
    require,
};
use ring::digest::{Context, SHA256};

use crate::{
    Server,
    ledger::{Ledger, SHORT_BYTES, Seat, Shape},
    program::{Content, Gates, Part, Totals},
    request::Request,
    work::{Outcome, until, wait_for},
};

/// A segment's rows and their outputs together.
const MOST_SEGMENT_BYTES: u64 = 2 << 20;

impl Server {
    /// Takes packed rows of the named ports, or of all the caller's. With a `turn`, they are part
    /// of a replacement. If the job has these inputs already, only their hash is kept.
    pub async fn receive(
        &self,
        seat: &Seat,
        names: &[String],
        batch: Option<u64>,
        turn: Option<u64>,
        request: &Rc<Request>,
    ) -> Outcome<Part> {
        let (deployment, Seat { function, caller, .. }) = (self.serving()?, seat);
        turn.map_or(Ok(()), |_| {
            deployment.check_feature(function, Feature::Replacement, Code::Invalid)
        })?;
        let ports = function.resolve(&caller.role, names)?;
        let rows = function.count_rows(&ports, request.length)?;
        function.check_offer(&caller.role, &ports, rows)?;
        let mut part = Part::new(caller, ports, rows, function.batch(rows, batch)?);
        let is_wanted = match turn {
            Some(_) => deployment.ledger().status(seat).state == JobState::Waiting,
            None => deployment.ledger().lacks(seat, &part)?,
        };
        request.hash_into([Context::new(&SHA256)]);
        if is_wanted {
            let sums = function.terms.program.only_sums();
            part.charge = deployment
                .ledger()
                .quotas
                .hold(caller, sums.map_or(request.length, Totals::held_bytes))?;
            part.content = if sums.is_some() {
                let adding =
                    function.program.clone().add_up(part.ports.clone(), rows, request.clone());
                Content::Sums(self.scheduler.spawn(adding).join().await?.into())
            } else if rows == 1 {
                Content::Value(Arc::new(request.value().await))
            } else {
                Content::Rows(request.whole().await.into())
            };
        }
        request.skip().await;
        part.hash = request.hashes().remove(0).finish().into();
        function.check_content(&part.ports, &part.hash).map(|()| part)
    }

    pub(super) async fn accept(
        &self,
        seat: &Seat,
        turn: Option<u64>,
        mut part: Part,
        stays: bool,
    ) -> Outcome<Response> {
        // A crash must neither lose an input that this replaces, nor a loan, which has no hash by
        // which to know it again.
        if (turn.is_some() || part.terms.is_some()) && !matches!(part.content, Content::Gone) {
            self.serving()?.ledger().keep_part(seat, turn, &mut part)?;
            self.written(&part).await?;
        }
        let decision = |ledger: &mut Ledger, seat: &Seat| match turn {
            None => ledger.submit(seat, part),
            Some(turn) => ledger.replace(seat, turn, part),
        };
        self.decide_for(stays, seat, decision).await
    }

    /// Waits until a long part is on disk. Only then may it take the place of one that is.
    pub(super) async fn written(&self, part: &Part) -> Outcome {
        let (deployment, long) =
            (self.serving()?, part.kept.as_ref().filter(|it| it.blob.bytes > SHORT_BYTES));
        wait_for(|| {
            long.zip(deployment.ledger().journal())
                .is_none_or(|(it, journal)| journal.has_safe(&it.blob))
        })
        .await;
        Ok(())
    }

    /// One segment of a stream: its rows arrive, run, and are answered by their outputs.
    pub(super) async fn stream(
        self: &Rc<Self>,
        seat: Seat,
        names: &[String],
        batch: u64,
        first_row: u64,
        request: &Request,
    ) -> Outcome<Response> {
        let (deployment, Seat { function, caller, .. }) = (self.serving()?, &seat);
        function.check_recipient(&caller.role)?;
        deployment.check_feature(function, Feature::Stream, Code::Forbidden)?;
        require!(
            function
                .program
                .finish
                .as_ref()
                .is_some_and(|it| matches!(it.gates, Gates::Resident(_)))
                && (function.policy.stream || function.owners().len() == 1),
            Forbidden,
            "{} takes no stream: that needs a circuit in memory, and `stream = true` if several \
             parties give inputs",
            function.name
        );
        let ports = function.resolve(&caller.role, names)?;
        let rows = function.count_rows(&ports, request.length)?;
        function.check_offer(&caller.role, &ports, batch)?;
        let (end, held) = (
            first_row.saturating_add(rows),
            function.output_bytes(rows).saturating_add(request.length),
        );
        require!(
            batch > 1 && end <= batch,
            Invalid,
            "the segment does not lie within a batch of rows"
        );
        require!(
            held <= MOST_SEGMENT_BYTES,
            Limit,
            "a segment and its outputs may have 2 MiB together"
        );
        let shape = Shape { sender: caller.key, ports: ports.clone(), rows: batch };
        let charge = deployment.ledger().quotas.hold(caller, held)?;
        request.hash_into(
            deployment
                .ledger()
                .hash_before(&seat, first_row)
                .into_iter()
                .chain([Context::new(&SHA256)]),
        );
        let content = Content::Rows(request.whole().await.into());
        let mut hashes = request.hashes();
        let hash = hashes.pop().expect("its own is the last").finish().into();
        let part = Part { content, hash, ..Part::new(caller, ports, rows, None) };

        let _turn = until(|_| deployment.take_turn(caller.key)).await;
        let parts =
            deployment.ledger().take_segment(&seat, &shape, first_row, part, hashes.pop())?;
        // A function that adds noise takes no stream, so it needs no seed.
        let outputs = self.scheduler.spawn(function.run(parts, rows, [0; 32])).join().await?;
        deployment.ledger().finish_segment(&seat, &shape, first_row, &outputs)?;
        self.kept(Some(&seat)).await;
        let (body, delivery) = (
            function.share(&caller.role, &outputs).shared().collect(),
            self.delivery(seat.clone()),
        );
        let response =
            Response { body, wants_confirmation: end == batch, ..messages::binary(Vec::new()) };
        request.afterwards(move || _ = (delivery(), charge));
        Ok(response)
    }
}
