"""The pictures of a device's figures."""

from collections.abc import Iterator

from gpudyno.render.blocks import Bars, Block, Lines, Series
from gpudyno.render.views.measurements.summary import API_NAMES, Line, speed_ratio

_DOTS_THAT_SHOW_A_SHAPE = 4


def draw(lines: list[Line]) -> Iterator[Block]:
    roofline = list(_roofline(lines))
    leads = any(len(chart.series[-1].points) >= _DOTS_THAT_SHOW_A_SHAPE for chart in roofline)
    yield from roofline if leads else ()
    # A benchmark that is counted in two units has one share.
    judged = list({line.name: line for line in lines if (best := line.best()) and best.ceiling}.values())
    shares = {title: [_percent(line, api) for line in judged] for api, title in API_NAMES.items()}
    if series := {title: values for title, values in shares.items() if any(values)}:
        names = [line.name for line in judged]
        yield Bars("Share of each ceiling", names, dict(series), "% of the ceiling", reference=100)
    yield from () if leads else roofline
    ratios = {
        line.name: ratio for line in lines if (ratio := speed_ratio(line.best("cuda"), line.best("opencl")))
    }
    if ratios:
        axis = "CUDA's speed over OpenCL's"
        names = sorted(ratios, key=lambda name: -ratios[name])
        yield Bars("CUDA against OpenCL", names, {"ratio": [ratios[n] for n in names]}, axis, reference=1)


def _percent(line: Line, api: str) -> float | None:
    best = line.best(api)
    return 100 * best.share if best and best.share and best.is_usable else None


def _roofline(lines: list[Line]) -> Iterator[Lines]:
    lines = [line for line in lines if not line.name.endswith(".sustained")]  # they would hide their twins
    best = {line.name: row for line in lines if (row := line.best()) and row.verified and row.is_usable}
    dots = {name: (r.intensity, r.value) for name, r in best.items() if r.intensity and r.unit == "GFLOP/s"}
    memory = best.get("memory.triad")
    peaks = [best[name] for name in ("flops.fp32", "flops.fp64") if name in best]
    if not (dots and memory and peaks):
        return
    bandwidth = memory.ceiling or memory.value
    left, right = min(x for x, _ in dots.values()) / 2, max(x for x, _ in dots.values()) * 2
    tops = {peak.name.removeprefix("flops."): peak.ceiling or peak.value for peak in peaks}
    for name, row in best.items():  # tensor cores lift a product above the plain arithmetic's roof
        precision = name.removeprefix("gemm.")
        if name in dots and precision != name and row.ceiling and row.ceiling > 1.1 * tops.get(precision, 0):
            tops[f"{precision} on tensor cores"] = row.ceiling
    alike: dict[float, list[str]] = {}
    for name, top in sorted(tops.items(), key=lambda item: -item[1]):
        alike.setdefault(float(f"{top:.3g}"), []).append(name)
    roofs = []
    for top, names in alike.items():
        corners = sorted((left, top / bandwidth, right))
        roofs.append(Series("; ".join(names), [(x, min(x * bandwidth, top)) for x in corners], "ideal"))
    measured = Series("measured", list(dots.values()), "dots", list(dots))
    yield Lines("Roofline", [*roofs, measured], "flops per byte", "GFLOP/s", log_x=True, log_y=True)
