"""What one query found, as a JSON record and as rows of text."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from aosolve.hybrid.errors import BadInput, Refusal
from aosolve.hybrid.query.figures import Figure
from aosolve.hybrid.query.posterior import Posterior


class Answers:
    def __init__(self, posterior: Posterior, target: str | None) -> None:
        self.posterior, self.target = posterior, target
        self.probabilities: dict[str, Figure] | None = None
        self.atoms: list[tuple[float, Figure]] | None = None
        self.figures: dict[str, tuple[str, Figure | str]] = {}  # by key: a label, and the figure or why there is none
        self.notes: list[str] = []

    def record(self) -> dict[str, Any]:
        record: dict[str, Any] = {"status": "solved", "target": self.target}
        methods: dict[str, Any] = {}
        if self.probabilities is not None:
            record["probabilities"] = {state: found.value for state, found in self.probabilities.items()}
            methods["probabilities"] = {state: _method(found) for state, found in self.probabilities.items()}
        if self.atoms is not None:
            record["atoms"] = [{"at": at, "mass": mass.value} for at, mass in self.atoms]
            methods["atoms"] = [_method(mass) for _, mass in self.atoms]
        for key, (_, found) in [*self.figures.items(), ("weight", ("", self.posterior.weight_figure))]:
            record[key] = None if isinstance(found, str) else found.value if found.fits() else found.text(15)
            methods[key] = {"method": found} if isinstance(found, str) else _method(found)
        return record | {
            "log10": self.posterior.weight.log10,
            "dimension": self.posterior.dimension,
            "methods": methods,
        }

    def rows(self) -> list[tuple[str, str, str]]:
        dimension = self.posterior.dimension
        labelled = [
            *((f"P({self.target} = {state})", found) for state, found in (self.probabilities or {}).items()),
            *((f"atom at {at:.10g}", mass) for at, mass in self.atoms or ()),
            *self.figures.values(),
            ("weight of evidence" + f" (dimension {dimension})" * bool(dimension), self.posterior.weight_figure),
        ]
        return [
            (label, found, "") if isinstance(found, str) else (label, found.text(10), _label(found))
            for label, found in labelled
        ]


def answers(posterior: Posterior, target: str | None, points: Mapping[str, str], where: Sequence[str]) -> Answers:
    """`points` gives the argument of each of pdf, cdf and atom that is wanted."""
    found = Answers(posterior, target)
    if where:
        found.figures["probability"] = "probability", posterior.probability(*where)
    if target is None:
        return found
    if posterior.network.states[target]:
        if points:
            raise BadInput("bad-query", f"{target} is discrete, so it has no {next(iter(points))}")
        found.probabilities = posterior.probabilities(target)
        return found
    try:
        mean, variance = posterior.moments(target)
        found.figures |= {"mean": ("mean", mean or "undefined"), "variance": ("variance", variance or "undefined")}
        found.atoms = posterior.atoms(target)
    except Refusal as refusal:
        if not points and not found.figures:
            raise
        found.notes.append(f"the {'atoms' if found.figures else 'moments and atoms'} are left out: {refusal}")
    for key, at in points.items():
        found.figures[key] = f"{key} at {at}", getattr(posterior, key)(target, at) or "unbounded"
    return found


def _method(found: Figure) -> dict[str, Any]:
    return {"method": found.method, "error": found.error if math.isfinite(found.error) else None}


def _label(found: Figure) -> str:
    return found.method + f" ± {found.error:.0e}" * (found.method == "quadrature" and found.fits())
