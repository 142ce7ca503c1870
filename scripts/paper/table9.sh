#!/bin/sh
# Table 9: what caching gains as the constraints loosen.
. "$(dirname "$0")/common.sh"

sweep table9 20 N=40,K=2,C=40,S=3,t=10/20/30/40/50/60/70/80/90/100 --task count -a ao-fc -i 0,3,6,10
table table9 --rows i --columns t --measure seconds,nodes,dead-ends
plot table9 tightness --measure nodes
