#!/bin/sh
# all.sh [NETWORKS]: every table and figure, then comparison.md, which sets them beside the paper's. See common.sh.
. "$(dirname "$0")/common.sh"

export NETWORKS="${1:-${NETWORKS:-}}"
here=$(dirname "$0")
for each in table4 table5 table6 table7 table8 table9 figure18; do
    sh "$here/$each.sh"
done
if [ -n "$NETWORKS" ]; then
    for each in table1 table2 table3 figure19; do
        sh "$here/$each.sh"
    done
else
    echo "Tables 1-3 and Figure 19 were left out: set NETWORKS to the folder that holds their networks." >&2
fi
python "$here/compare.py" "$RESULTS" > "$RESULTS/comparison.md"
echo "The tables, the plots and comparison.md are in $RESULTS." >&2
