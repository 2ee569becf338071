from hushgate.authoring import Int, Maybe, UInt, function, statistics, total


@function
def add(a: UInt(4), b: UInt(4)):
    return {"sum": a + b}


@statistics
def once(x: Maybe(Int(32))):
    return {"sum": total(x)}


@statistics
def twice(x: Maybe(Int(32))):
    return {"sum": total(x > total(x) // 8)}
