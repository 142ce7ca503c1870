#!/bin/sh
# Table 1: the elimination algorithms on Insurance, under random 3-CNF queries.
. "$(dirname "$0")/common.sh"

net=$(network insurance)
sweep table1 50 "$net+c=20,e=5" --order mindegree -a elim-cpe-d,elim-cpe,elim-hidden -i 0
sweep table1 50 "$net+c=20,e=5" --order mindegree -a elim-cpe -i 15
table table1 --measure seconds,largest-arity,clauses-derived,units-derived,clauses-extracted
