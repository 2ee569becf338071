"""What the gaps between datagrams show of the work."""

import logging

from hushgate.audit import gaps

from benchmarks.run import Run, table

ORDER = 72


def measure(_: Run) -> str:
    logging.getLogger("hushgate").setLevel(logging.ERROR)
    rows = []
    cases = [(rate, True, gaps.ENOUGH_WINDOWS) for rate in (1000, 2000, 40_000)]
    for rate, has_cover, windows in [*cases, (2000, False, gaps.ENOUGH_WINDOWS // 4)]:
        scores = gaps.judge(gaps.record(windows, rate=rate, cover_work=has_cover))
        figures = [f"{it:.0f}%" for it in (scores.work, scores.control, scores.planted)]
        rows.append([f"{rate:,}", "on" if has_cover else "off", *figures, f"{scores.windows:,}"])
    headings = ["Cover work", "Work against idle", "Idle against idle", "Planted leak", "Windows"]
    return f"""
## What the gaps show

A bystander's link stays idle while two other parties run batches. For each 100 ms window, a
classifier looks at the gaps between the evaluator's datagrams on that link, and applies the one
threshold that did best on other windows. The table has its accuracy; guessing
gets 50%. The planted leak delays every tenth tick by 0.3 ticks. `hushgate audit` runs the same
classifier. The workers are the default, one fewer than the cores. At 2,000 and at 40,000
packets a second, a tick is 0.5 ms.

{table(["Packets a second", *headings], rows)}
"""
