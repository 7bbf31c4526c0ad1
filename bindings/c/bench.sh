#!/usr/bin/env bash
# Times the same reads through the Rust API, the C API, Octave and the XDS plugin.
#
#     bindings/c/bench.sh SCAN [SIDE [THREADS [RUNS]]]
#
# Each time includes opening and closing. The whole-frame read holds the scan in memory as float32.
set -euo pipefail

scan=$(realpath "${1:?usage: bench.sh SCAN [SIDE [THREADS [RUNS]]]}")
side=${2:-256} threads=${3:-$(nproc)} runs=${4:-7}
cd "$(dirname "$0")"
built=$(realpath -m "${CARGO_TARGET_DIR:-../../target}/release")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

octave() { command octave-cli --quiet --no-init-file --no-history --path ../matlab --path bench --eval "$1"; }

cargo build --quiet --release -p h5frames-c --lib --example bench-rust
cc -O2 -Iinclude bench/read.c -L"$built" -Wl,-rpath,"$built" -lh5frames_c -o "$work/read"
cc -O2 -pthread bench/plugin.c -ldl -o "$work/plugin"
BUILT=$built octave 'build(getenv("BUILT"))' >&2

# Each prints its seconds and a number that shows what it read.
time_Rust() { "$built/examples/bench-rust" "$1" "$scan" "$2" "$threads"; }
time_C() { "$work/read" "$scan" "$2" "$threads"; }
time_Octave() { SCAN=$scan octave "time_read(getenv('SCAN'), $2, $threads)"; }
time_plugin() { "$work/plugin" "$built/libh5frames_c.so" "$scan" "$threads"; }

# The interfaces take turns, so that a busy moment does not fall on one of them alone.
compare() {
    local title=$1 task=$2 size=$3 run interface result
    shift 3
    for ((run = 0; run < runs; run++)); do
        for interface in Rust "$@"; do
            result=$("time_$interface" "$task" "$size")
            echo "$interface $result"
        done
    done | awk -v title="$title" '
        NR == 1 { answer = $3 }
        $3 != answer { print $1 " read " $3 ", but Rust read " answer; exit 1 }
        !($1 in best) { names[++count] = $1; best[$1] = $2 }
        $2 < best[$1] { best[$1] = $2 }
        END {
            for (i = 1; i <= count; i++)
                printf "%-28s %-7s %9.1f ms %6.2fx\n", title, names[i], 1000 * best[names[i]],
                    best[names[i]] / best["Rust"]
        }'
}

echo "$scan: best of $runs, $threads threads"
compare "$side x $side window, float32" read "$side" C Octave
compare "whole frames, float32" read 0 C Octave
compare "frame by frame, int32" frames 0 plugin
