"""Networks of discrete, continuous and deterministic variables: arc reversal and queries. See `api`."""
