"""The names of variables and of their states."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from aosolve.arrays import F64, I32, starts
from aosolve.errors import InputError

LONGEST_NAME = 10_000
INTEGER = r"0|-?[1-9][0-9]{0,17}"  # the states that are numbers
SUBSCRIPT = r"\[-?[0-9]+\]"
NUMBER = r"[-+]?(([0-9]{1,100}\.?[0-9]{0,100}|\.[0-9]{1,100})([eE][-+]?[0-9]{1,2})?|[0-9]{1,100}/[1-9][0-9]{0,100})"


class Variables:
    """Unnamed variables are x0, x1, … and unnamed states 0, 1, …; such names are made only when asked for."""

    def __init__(
        self,
        sizes: I32 | Sequence[int],
        names: Sequence[str] | None = None,
        states: Sequence[Sequence[str]] | None = None,
        numbered: int = 0,
    ) -> None:
        """The first `numbered` variables answer to x0, x1, … as well as to their names."""
        self.numbered = numbered
        self.sizes: I32 = np.asarray(sizes, np.int32)
        self.given_names, self.given_states = names, states
        self.observations: dict[object, tuple[int, Sequence[int]]] = {}  # those looked up so far, by their words

    @staticmethod
    def of(domains: Mapping[str, int | Sequence[str | int]]) -> "Variables":
        """From each variable's states, or their number."""
        if not isinstance(domains, Mapping) or any(isinstance(d, str) for d in domains.values()):
            raise TypeError(
                "domains maps each name to a list of states or to their number, like {'Rain': ['no', 'yes']}"
            )
        if wrong := [name for name in domains if not isinstance(name, str)]:
            raise TypeError(f"a variable's name is a string, not {wrong[0]!r}")
        states = [list(map(str, range(d) if isinstance(d, int | np.integer) else d)) for d in domains.values()]
        for name, listed in zip(domains, states):
            if not listed or len(set(listed)) < len(listed):
                raise InputError(f"{name} needs at least one state, and no state twice")
        return Variables([len(listed) for listed in states], list(domains), states)

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[str]:
        return map(self.name, range(len(self)))

    def __contains__(self, name: object) -> bool:
        return name in self.index

    def __repr__(self) -> str:
        return f"<variables: {', '.join(map(self.name, range(min(len(self), 50))))}{', …' * (len(self) > 50)}>"

    @cached_property
    def state_start(self) -> list[int]:
        return starts(self.sizes).tolist()

    def values(self, v: int) -> list[float] | None:
        """Of a variable whose states have names, if those are all numbers."""
        if self.given_states is None or number_of(self.given_states[v][0]) is None:
            return None
        numbers = [number for state in self.given_states[v] if (number := number_of(state)) is not None]
        return numbers if len(numbers) == self.sizes[v] else None

    def name(self, v: int) -> str:
        return f"x{v}" if self.given_names is None else self.given_names[v]

    def states(self, v: int) -> Sequence[str]:
        return numerals(self.sizes[v]) if self.given_states is None else self.given_states[v]

    def spell(self, states: I32, over: Sequence[int]) -> dict[str, str]:
        """Some variables of a complete assignment, by name."""
        state, given = states.tolist(), self.given_states
        return {self.name(v): str(state[v]) if given is None else given[v][state[v]] for v in over}

    @cached_property
    def index(self) -> dict[str, int]:
        """It lists each variable once, by its name."""
        index = {self.name(v): v for v in range(len(self))}
        return _Numbered(index, self.number_in) if self.numbered else index

    def number_in(self, name: object) -> int | None:
        """Of the variable that answers to a name such as x11."""
        is_numeral = isinstance(name, str) and re.fullmatch(r"x(0|[1-9][0-9]{0,9})", name)
        return v if is_numeral and (v := int(str(name)[1:])) < self.numbered else None

    def find(self, name: str) -> int:
        if not isinstance(name, str):
            raise TypeError(f"a variable is given by its name, not by {name!r}")
        if name not in self.index:
            hint = suggestion(name, list(self.index))
            if name.isdecimal() and "x0" in self.index:  # x1 looks nearest to 1, which is x0 in DIMACS
                hint = "; variables are numbered from x0, which is variable 1 of a DIMACS file"
            raise InputError(f"there is no variable {name!r}{hint}")
        return self.index[name]

    def find_all(self, names: Iterable[str]) -> tuple[int, ...]:
        """In their order, each once. A string is one name, which may be that of an array or of a part of one."""
        listed = [names] if isinstance(names, str) else names
        return tuple(dict.fromkeys(v for name in listed for v in self._cells(name) or [self.find(name)]))

    def _cells(self, name: str) -> list[int]:
        """Of `s`, `s[0]` or `s[][1]`, unless a variable has that name."""
        if not isinstance(name, str) or name in self.index:
            return []
        pattern = re.compile(re.escape(name).replace(r"\[\]", SUBSCRIPT) + f"(?:{SUBSCRIPT})*")
        return [v for other, v in self.index.items() if pattern.fullmatch(other)]

    def find_state(self, v: int, state: str) -> int:
        states = self.states(v)
        if state not in states:
            listed = ", ".join(states[:12]) + (", …" if len(states) > 12 else "")
            raise InputError(f"{self.name(v)} has no state {state!r}; its states are {listed}")
        return states.index(state)

    def split_setting(self, text: str) -> tuple[int, str]:
        """NAME=REST, cut at the first = that ends a variable's name, since names may hold = too, as in Age=>=65."""
        if not (cuts := [match.start() for match in re.finditer("=", text[:LONGEST_NAME])]):
            raise InputError(f"expected VARIABLE=…, and {text[:60].strip()!r} has no '='")
        cut = next((k for k in cuts if text[:k].strip() in self.index), cuts[0])
        return self.find(text[:cut].strip()), text[cut + 1 :].strip()

    def find_literal(self, text: str) -> tuple[int, frozenset[int]]:
        """The variable and the states of NAME=STATE,STATE…"""
        v, states = self.split_setting(text)
        return v, frozenset(self.find_state(v, state) for state in split_names([states], self.states(v)))


class _Numbered(dict[str, int]):
    def __init__(self, names: dict[str, int], number_in: Callable[[object], int | None]) -> None:
        super().__init__(names)
        self.number_in = number_in

    def __missing__(self, name: str) -> int:
        if (v := self.number_in(name)) is None:
            raise KeyError(name)
        return v

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or self.number_in(name) is not None

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name, default) if (v := self.number_in(name)) is None else v


class Integers(Sequence[str]):
    """The states of a large range, which are spelt only when asked for."""

    def __init__(self, values: range) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, place: Any) -> Any:
        return list(map(str, self.values[place])) if isinstance(place, slice) else str(self.values[place])

    def __iter__(self) -> Iterator[str]:
        return map(str, self.values)

    def __contains__(self, state: object) -> bool:
        return isinstance(state, str) and bool(re.fullmatch(INTEGER, state)) and int(state) in self.values

    def index(self, state: Any, *_: int) -> int:
        return self.values.index(int(state))


def split_names(texts: Iterable[str], known: Container[str]) -> list[str]:
    """The names in lists with commas between. A known name that holds a comma stays whole."""
    return [name for text in texts for name in ([text] if text in known else map(str.strip, text.split(",")))]


def true_state(states: Sequence[str]) -> int | None:
    """The state that a positive literal stands for, where the names of two states settle it."""
    names = [state.casefold() for state in states]
    chosen = [k for k, name in enumerate(names) if name in ("true", "yes") or (name == "1" and "0" in names)]
    return chosen[0] if len(names) == 2 and len(chosen) == 1 else None


def number_of(text: str) -> float | None:
    """Of a decimal or a quotient of integers. An integer keeps all its digits."""
    if text[:1] not in "0123456789+-." or not re.fullmatch(NUMBER, text):
        return None
    above, _, below = text.partition("/")
    return int(above) / int(below) if below else int(text) if text.lstrip("+-").isdigit() else float(text)


def weights_of(numbers: Any, what: str | Callable[[], str]) -> F64:
    """A copy as floats. A number that is out of their range is refused, and never rounded to zero or infinity."""

    def fault(cause: str) -> InputError:
        return InputError(f"{what if isinstance(what, str) else what()} {cause}")

    try:
        if (given := np.array(numbers)).dtype == np.float64:
            weights = given
        else:
            with np.errstate(all="ignore"):
                weights = np.array(numbers, np.float64)
    except OverflowError:
        raise fault("holds a number that is too large for a float; scale it down") from None
    except (TypeError, ValueError):
        raise fault("is not a rectangular array of numbers") from None
    if np.count_nonzero((weights >= 0) & (weights < np.inf)) < weights.size:
        raise fault("holds a number that is negative or not finite")
    for zero in () if weights is given else np.unique(given[weights == 0]).tolist():
        if re.match(r"[^eE]*[1-9]", zero) if isinstance(zero, str) else zero:
            raise fault("holds a number that is too small for a float; scale it up")
    return weights


@lru_cache(64)
def numerals(size: int) -> Sequence[str]:
    return tuple(map(str, range(size)))


def suggestion(name: str, known: Sequence[str]) -> str:
    """A phrase that offers the nearest known name, if one is near."""
    import difflib

    folded = {other.casefold(): other for other in known[:20_000]}
    near = difflib.get_close_matches(name.casefold(), folded, 1)
    return f"; did you mean {folded[near[0]]!r}?" if near else ""
