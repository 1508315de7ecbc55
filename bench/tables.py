"""The tables of `gridwright bench`'s cases, and of all misses."""

import re
from collections.abc import Iterable

from figures import duration, number, table
from results import DEVICES, Lines, Result, grouped
from targets import Target, targets_of


def speedups(found: Result, peers: Iterable[str]) -> str:
    return ", ".join(f"{name} {number(found.speedups[name])}" for name in peers)


def cells(found: Result | None) -> list[str]:
    if found is None:
        return ["", "", ""]
    ratio = number(found.ratio)
    peers = speedups(found, found.peers)
    return [duration(found.seconds), f"**{ratio}**" if found.missed else ratio, peers]


def cases(results: list[Result], pattern: str) -> str:
    rows = (
        [f"`{case}` {group}".strip(), *cells(line.get("gpu")), *cells(line.get("cpu"))]
        for (case, group), line in grouped(results).items()
        if re.match(pattern, case)
    )
    return table(["Case", "GPU", "Limits", "Peers", "CPU", "Limits", "Peers"], rows)


def everyday(results: list[Result], _: str) -> str:
    """For each kind, the median and the worst draw, and the lead over the fastest Python peer."""
    rows = {
        (each.workload, each.device, each.python): each
        for each in results
        if each.case == "everyday"
    }

    def figure(found: Result) -> str:
        text = number(min(found.speedups.values()) if found.python else found.ratio)
        return f"**{text}**" if found.missed or (found.python and found.ahead) else text

    def cells_of(kind: str, device: str) -> list[str]:
        ours, python = (
            [
                rows[key]
                for draw in ("median", "worst")
                if (key := (f"{kind} {draw}", device, each)) in rows
            ]
            for each in (False, True)
        )
        limits = [f"{each.factor:g}" for each in targets_of("everyday", f"{kind} worst", device)]
        return [" / ".join(texts) for texts in (map(figure, ours), limits, map(figure, python))]

    kinds = dict.fromkeys(workload.split()[0] for workload, _, _ in rows)
    header = [name for device in ("GPU", "CPU") for name in (f"{device}, copies", "Target", "Peer")]
    lines = [[f"`{kind}`", *cells_of(kind, "gpu"), *cells_of(kind, "cpu")] for kind in kinds]
    measured = [column for column in zip(["Kind", *header], *lines, strict=True) if any(column[1:])]
    header, *lines = map(list, zip(*measured, strict=True))
    return table(header, lines)


def missed_targets(results: list[Result], _: str) -> str:
    """Of the workloads that share a line, the one that is furthest over each target."""
    worst: dict[tuple[str, str, str, Target], tuple[float, str]] = {}
    for each in results:
        for target in each.missed if each.case != "everyday" else ():
            key = each.device, each.case, each.group, target
            miss = each.seconds / each.allowed[target] - 1, each.label
            worst[key] = max(worst.get(key, miss), miss)
    rows = (
        [device.upper(), label, str(target), f"{over:.1%}"]
        for (device, _, _, target), (over, label) in worst.items()
    )
    return table(["Device", "Case", "Target", "Over it by"], rows)


def peers_ahead(results: list[Result], _: str) -> str:
    rows = (
        [each.device.upper(), each.label, speedups(each, each.ahead)]
        for each in results
        if each.ahead
    )
    return table(["Device", "Case", "Peer, and its time over ours"], rows)


def pairs(lines: Lines, case: str, first: str, second: str) -> dict[str, list[list[Result]]]:
    """For each family and device, the rows whose workloads end in those words."""
    families = dict.fromkeys(group.split()[0] for name, group in lines if name == case)
    return {
        family: [
            [
                lines[key][device]
                for key in ((case, f"{family} {first}"), (case, f"{family} {second}"))
                if device in lines.get(key, {})
            ]
            for device in DEVICES
        ]
        for family in families
    }


def growth(results: list[Result], _: str) -> str:
    rows = []
    for family, devices in pairs(grouped(results), "growth", "x1", "x10").items():
        row = [f"`{family}`"]
        for found in devices:
            if len(found) < 2:
                row += [""] * 4
                continue
            small, large = found
            row += [duration(small.seconds), f"×{large.seconds / small.seconds:.1f}"]
            row += [f"{small.bytes / 1e6:.0f} MB", f"×{large.bytes / small.bytes:.1f}"]
        rows.append(row)
    columns = [
        name
        for device in ("GPU", "CPU")
        for name in (f"{device} time", "Grows", f"{device} memory", "Grows")
    ]
    return table(["Call", *columns], rows)


def small_calls(results: list[Result], _: str) -> str:
    rows = []
    for family, devices in pairs(grouped(results), "small-calls", "plan", "one-shot").items():
        row = [f"`{family}`"]
        for found in devices:
            row += [*(duration(each.seconds) for each in found), "", ""][:2]
        rows.append(row)
    return table(["Call", "GPU plan", "GPU one-shot", "CPU plan", "CPU one-shot"], rows)
