from hushgate.authoring import Range, UInt, count, function, statistics, total


@statistics
def pay(wage: Range(0, 200)):
    return {"total": total(wage)}


@statistics
def heads(wage: Range(0, 200)):
    return {"staff": count()}


@function
def add(a: UInt(32), b: UInt(32)):
    return {"total": a + b}
