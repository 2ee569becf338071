//! An evaluator as its keepers see it. A batch holds nothing but its writer's number.

use hushgate_journal::Head;
use hushgate_keeping::{Answer, Ask, Deposit};

/// The writer of each batch, in order.
pub type History = Vec<u8>;

#[derive(Clone, Hash)]
pub enum Writer {
    Starting,
    HasSeen(Deposit),
    Holding(History),
    Superseded,
}

impl Writer {
    /// It stays the same until it is answered. A head covers all batches but the new one.
    pub fn question(&self, own: u8) -> Option<Ask> {
        Some(match self {
            Self::Starting => Ask::Look,
            Self::HasSeen(deposit) => Ask::Claim(deposit.digest()),
            Self::Holding(history) => {
                let (batch, mut hash) = (history.len() as u64, [0; 32]);
                hash[..history.len()].copy_from_slice(history);
                Ask::Advance(
                    Head { number: batch, hash, batch },
                    vec![(batch + 1, vec![own].into())],
                )
            }
            Self::Superseded => return None,
        })
    }

    pub fn hear(&mut self, own: u8, answer: Answer) {
        *self = match (self.clone(), answer) {
            (Self::Starting, Answer::Seen(deposit)) => Self::HasSeen(deposit),
            (Self::HasSeen(deposit), Answer::Done) => Self::Holding(history(&deposit)),
            (Self::HasSeen(_), Answer::Superseded) => Self::Starting,
            (Self::Holding(history), Answer::Done) => Self::Holding([history, vec![own]].concat()),
            (Self::Holding(_), Answer::Superseded) => Self::Superseded,
            (_, answer) => panic!("no such answer is due: {answer:?}"),
        }
    }
}

pub fn history(Deposit { head, recent, .. }: &Deposit) -> History {
    let on_disk = head.hash[..head.batch as usize].iter().copied();
    on_disk.chain(recent.iter().map(|(_, batch)| batch[0])).collect()
}
