"""A quantised two-layer network. One party owns the weights, another the 4 x 4 grey images."""

from hushgate.authoring import Int, Secret, UInt, argmax, clip, function, lookup

STROKES = ["horizontal", "vertical", "diagonal"]


@function
def classifier(
    filters: Int(8)[10, 16], votes: Int(8)[3, 10], pixels: UInt(4)[16]
) -> dict[str, Secret]:
    features = clip(filters @ pixels >> 4, 0, 255)
    return {"stroke": lookup(STROKES, argmax(votes @ features))}
