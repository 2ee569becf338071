//! What each request does to a group's deposit. Every member applies the same, in the same order.

use hushgate_keeping::{Answer, Ask, Deposit};

pub fn apply(slot: &mut Option<Deposit>, caller: [u8; 32], ask: Ask) -> Answer {
    let Some(deposit) = slot else {
        return Answer::Refused("its evaluator has given it up".into());
    };
    match ask {
        Ask::Look => return Answer::Seen(deposit.clone()),
        // An evaluator on an older copy of the store must not put the running one out of work.
        Ask::Claim(digest) if digest == deposit.digest() => deposit.holder = caller,
        _ if caller != deposit.holder => return Answer::Superseded,
        Ask::Found(..) | Ask::Claim(_) => {}
        Ask::Release => *slot = None,
        Ask::Advance(head, batches) => {
            if head.number > deposit.head.number {
                deposit.head = head;
                deposit.recent.retain(|it| it.0 > head.batch);
            }
            for batch in batches {
                match deposit.recent.last().map_or(deposit.head.batch, |it| it.0) + 1 {
                    next if batch.0 > next => return Answer::Retry,
                    next if batch.0 == next => deposit.recent.push(batch),
                    _ => {}
                }
            }
        }
    }
    Answer::Done
}
