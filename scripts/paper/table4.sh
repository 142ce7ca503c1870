#!/bin/sh
# Table 4: look-ahead and caching on medium mixed networks, at every tightness.
. "$(dirname "$0")/common.sh"

sweep table4 20 N=40,K=2,R=2,P=2,C=10,S=4,t=20/40/60/80/100 -a ao-c,ao-fc,ao-rfc -i 0,3,6,9,12
table table4 --rows t,i --columns algorithm --measure seconds,nodes,dead-ends,solutions
plot table4 tightness --select i=0,12
