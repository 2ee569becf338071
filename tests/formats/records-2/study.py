from hushgate.authoring import Range, count, statistics, total


@statistics
def pay(wage: Range(0, 200)):
    return {"total": total(wage)}


@statistics
def heads(wage: Range(0, 200)):
    return {"staff": count()}
