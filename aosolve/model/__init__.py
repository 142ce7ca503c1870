"""Variables, tables, clauses and relations, and the mixed network made of them."""
