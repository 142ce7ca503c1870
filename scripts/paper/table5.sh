#!/bin/sh
# Table 5: large mixed networks whose constraints are inconsistent.
. "$(dirname "$0")/common.sh"

sweep table5 20 N=100,K=2,R=10,P=2,C=30,S=3,t=10/20/30 N=100,K=2,R=5,P=3,C=40,S=3,t=10/20/30 -a ao-fc,ao-rfc -i 0,10,20
table table5 --rows R,P,C,t,i --columns algorithm --measure seconds,nodes,dead-ends,solutions
