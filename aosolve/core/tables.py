"""Dense tables of non-negative weights: the CPTs of a belief network, or the factors of a Markov network."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I32, I64, flatten, join_starts, select, starts


class Tables(NamedTuple):
    """A scope holds no variable twice, and may be empty. Its last variable changes fastest."""

    scope_start: I64
    scope: I32
    entry_start: I64
    entries: F64  # finite and not negative

    @staticmethod
    def of(tables: Iterable[tuple[Sequence[int] | I32, np.ndarray]] = ()) -> "Tables":
        """From pairs of a scope and its entries."""
        pairs = list(tables)
        scopes, entries = [scope for scope, _ in pairs], [table for _, table in pairs]
        return Tables(
            starts([len(scope) for scope in scopes]),
            flatten(scopes, np.int32),
            starts([table.size for table in entries]),
            flatten(entries, np.float64),
        )

    @property
    def number(self) -> int:
        return len(self.scope_start) - 1

    def scope_of(self, t: int) -> I32:
        return self.scope[self.scope_start[t] : self.scope_start[t + 1]]

    def entries_of(self, t: int) -> F64:
        return self.entries[self.entry_start[t] : self.entry_start[t + 1]]

    def each(self, sizes: I32) -> Iterator[tuple[I32, F64]]:
        """Each scope with a view of its entries that has one axis a variable."""
        for t in range(self.number):
            scope = self.scope_of(t)
            yield scope, self.entries_of(t).reshape(sizes[scope])

    def squeezed(self, sizes: I32) -> "Tables":
        """The same entries without the variables of one state, of which a scope may have more than NumPy has axes."""
        varies = sizes[self.scope] > 1
        return self._replace(scope_start=starts(varies)[self.scope_start], scope=self.scope[varies])

    def indicators(self) -> "Tables":
        """With 1 for each entry that is not zero."""
        return self._replace(entries=np.sign(self.entries))

    def take(self, chosen: np.ndarray) -> "Tables":
        scope_start, scope = select(self.scope_start, chosen)
        entry_start, entries = select(self.entry_start, chosen)
        return Tables(scope_start, self.scope[scope], entry_start, self.entries[entries])

    def join(self, *others: "Tables") -> "Tables":
        parts = [part for part in (self, *others) if part.number]
        if len(parts) < 2:
            return parts[0] if parts else self
        scope_start, scope, entry_start, entries = zip(*parts)
        return Tables(
            join_starts(scope_start), np.concatenate(scope), join_starts(entry_start), np.concatenate(entries)
        )
