"""1 tree of up to 4 leaves and depth 2, whose leaves each name one class."""

from hushgate.authoring import Range, UInt, function
from hushgate.authoring.models import Model


@function
def tree(
    parameters: UInt(32)[3],
    age: Range(0, 255),
):
    model = Model(parameters, [age], tag=0x2F6AA5D4)
    model.trees(1, depth=2)
    model.count_votes(3)
    return {"prediction": model.label([0, 1, 2])}
