# Shared by the scripts of this folder. Each is resumable: run it again, and it does only what is missing.
#
#   RESULTS    the folder for results (results/paper)
#   NETWORKS   the folder with insurance, hailfinder, water, mildew, munin1 and diabetes, for Tables 1-3 and Figure 19
#   SEEDS      instances a cell, in place of the paper's 20, 48 or 50
#   LIMIT      seconds a run (120)
#   SWEEP      further options for every sweep, such as "--jobs 4" or "--scheduler tcp://head:8786"
set -eu

RESULTS=${RESULTS:-results/paper}
mkdir -p "$RESULTS"

# sweep NAME INSTANCES-A-CELL OPTIONS...
sweep() {
    name=$1 seeds=$2
    shift 2
    # shellcheck disable=SC2086
    aosolve sweep "$@" --seeds "${SEEDS:-$seeds}" --time-limit "${LIMIT:-120}" ${SWEEP:-} -o "$RESULTS/$name.jsonl"
}

# table NAME OPTIONS...
table() {
    name=$1
    shift
    printf '\n%s\n' "$name"
    aosolve report "$RESULTS/$name.jsonl" "$@"
    aosolve report "$RESULTS/$name.jsonl" "$@" --format markdown -o "$RESULTS/$name.md"
    aosolve report "$RESULTS/$name.jsonl" "$@" --format latex -o "$RESULTS/$name.tex"
}

# plot NAME KIND OPTIONS...
plot() {
    name=$1 kind=$2
    shift 2
    aosolve report "$RESULTS/$name.jsonl" --plot "$kind" "$@" -o "$RESULTS/$name.svg"
}

# network NAME: prints the path of its file.
network() {
    for suffix in bif.gz bif uai.gz uai net.gz net xdsl; do
        if [ -f "${NETWORKS:?set NETWORKS to the folder that holds the named networks}/$1.$suffix" ]; then
            printf '%s\n' "$NETWORKS/$1.$suffix"
            return
        fi
    done
    echo "there is no $1.bif, $1.uai, $1.net or $1.xdsl in $NETWORKS" >&2
    return 2
}
