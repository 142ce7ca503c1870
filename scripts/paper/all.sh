#!/bin/sh
# Every table and figure, and then comparison.md, which sets them beside the paper's. See common.sh for the settings.
. "$(dirname "$0")/common.sh"

here=$(dirname "$0")
for each in table4 table5 table6 table7 table8 table9 figure18; do
    sh "$here/$each.sh"
done
if [ -n "${NETWORKS:-}" ]; then
    for each in table1 table2 table3 figure19; do
        sh "$here/$each.sh"
    done
else
    echo "Tables 1-3 and Figure 19 were left out: set NETWORKS to the folder that holds their networks." >&2
fi
python "$here/compare.py" "$RESULTS" > "$RESULTS/comparison.md"
echo "The tables, the plots and comparison.md are in $RESULTS." >&2
