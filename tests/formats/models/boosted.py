"""9 trees of up to 8 leaves and depth 3, whose leaves have 16 bits."""

from hushgate.authoring import Range, UInt, function
from hushgate.authoring.models import Model


@function
def boosted(
    parameters: UInt(32)[57],
    age: Range(0, 255),
):
    model = Model(parameters, [age], tag=0xFEB62817)
    model.trees(9, depth=3)
    model.add_leaves(3, bits=16, in_turn=True)
    return {"prediction": model.label([0, 1, 2])}
