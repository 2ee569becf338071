"""A dense network with 4 hidden neurons, in 16 bits."""

from hushgate.authoring import Range, UInt, function
from hushgate.authoring.models import Model


@function
def network(
    parameters: UInt(32)[18],
    age: Range(0, 255),
):
    model = Model(parameters, [age], tag=0x4E735237)
    model.scale(bits=16)
    model.dense(4, bits=16)
    model.relu(bits=16)
    model.dense(3, bits=16)
    prediction = model.label([0, 1, 2])
    model.exponentials()
    return {"prediction": prediction, "probabilities": model.shares(places=4)}
