#!/bin/sh
# Figure 18: Elim-CPE with and without the clauses in deterministic CPTs, on random networks.
. "$(dirname "$0")/common.sh"

sweep figure18 48 n=80,f=4,d=0.75,c=0,e=10 --order mindegree -a elim-cpe,elim-cpe-d -i 0
table figure18 --measure seconds,largest-arity
plot figure18 scatter
