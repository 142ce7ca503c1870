"""The constraint language, and the reduction of its constraints to clauses and relations."""
