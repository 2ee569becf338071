"""A sealed second-price auction: the highest bidder wins and pays the next bid."""

from hushgate.authoring import Fixed, Secret, argmax, function, lookup, sort

Bid = Fixed(0, 1_000_000, places=2)


@function
def auction(alice: Bid, bob: Bid, carol: Bid) -> dict[str, Secret]:
    bids = [alice, bob, carol]
    # A tie goes to the bidder who is listed first.
    return {"winner": lookup(["alice", "bob", "carol"], argmax(bids)), "price": sort(bids)[-2]}
