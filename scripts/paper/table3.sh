#!/bin/sh
# Table 3: dense, clause-based and sparse elimination. The paper does not give its queries; ours are ten observations.
. "$(dirname "$0")/common.sh"

for each in insurance water mildew hailfinder munin1 diabetes; do
    net=$(network $each)
    sweep table3 50 "$net+c=0,e=10" --order mindegree -a be,elim-cpe,elim-cpe-d,elim-sparse
done
table table3 --rows files --columns algorithm
