#!/bin/sh
# Table 2: the elimination algorithms on Hailfinder, under random 3-CNF queries.
. "$(dirname "$0")/common.sh"

net=$(network hailfinder)
sweep table2 50 "$net+c=15,e=15" --order mindegree -a elim-cpe-d,elim-cpe,elim-hidden -i 0
sweep table2 50 "$net+c=15,e=15" --order mindegree -a elim-cpe -i 15
table table2 --measure seconds,largest-arity,clauses-derived,units-derived,clauses-extracted
