#!/usr/bin/env bash
# Runs cuspan's tests and then its examples, going on after failures.
set -uo pipefail

usage="Usage: run-tests [--sanitize | --report] [--driver FOLDER] [FILTER]

  --sanitize  Run the GPU tests under compute-sanitizer's memcheck, and no examples
  --report    Also describe the machine and time the copies and collectives between GPUs, and write it all to cuspan-report.txt
  --driver    Use the driver in FOLDER, which has libcuda.so.1 and libnvidia-ptxjitcompiler.so.1
  FILTER      Only the tests and examples whose names contain it

Time limits in seconds: CUSPAN_TEST_TIMEOUT (one test), CUSPAN_SUITE_TIMEOUT (one test binary, 1800),
CUSPAN_EXAMPLE_TIMEOUT (one example, 120). Run it with CUSPAN_MEMORY_CACHE=0 too."

bin=$(cd "$(dirname "$0")/bin" && pwd) || exit 2
examples="@EXAMPLES@"
wrapper=()
filter=""
report=""
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin

while [ $# -gt 0 ]; do
    argument=$1
    shift
    case $argument in
    --sanitize)
        command -v compute-sanitizer >/dev/null || { echo "error: compute-sanitizer is not installed" >&2; exit 2; }
        # cuspan reads the driver's refusals as answers, such as how many parameters a kernel has.
        wrapper=(compute-sanitizer --tool memcheck --target-processes all --error-exitcode 1
            --report-api-errors no --require-cuda-init no)
        export CUSPAN_TEST_SANITIZER=1
        examples=""
        ;;
    --driver)
        [ -f "${1:-}/libcuda.so.1" ] || { echo "error: --driver needs a folder that has libcuda.so.1" >&2; exit 2; }
        # NCCL, cuBLAS and PyTorch load the driver by its name, and must get the same one as cuspan.
        LD_LIBRARY_PATH=$(cd "$1" && pwd)${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        export LD_LIBRARY_PATH
        unset CUSPAN_LIBCUDA
        shift
        ;;
    --report) report=$PWD/cuspan-report.txt ;;
    -h | --help) echo "$usage"; exit 0 ;;
    -*) echo "$usage" >&2; exit 2 ;;
    *) [ -z "$filter" ] || { echo "$usage" >&2; exit 2; }; filter=$argument ;;
    esac
done

scratch=$(mktemp -d) || exit 2
trap 'rm -rf "$scratch"' EXIT
trap 'kill "$(cat "$scratch/pid")" 2>/dev/null; exit 130' INT TERM
export CUSPAN_CACHE_DIR=$scratch/cache CUSPAN_SIM_CACHE_DIR=$scratch/sim-cache
: >"$scratch/log"
failed=()

say() { echo "$1" | tee -a "$scratch/log"; }

# Takes a name, a time limit and a command. Exit code 77 means that the program cannot run here.
run() {
    local name=$1 limit=$2 start=$SECONDS status
    shift 2
    say "== $name"
    # timeout ends the program's children too, but takes them out of reach of Ctrl-C: see the trap.
    (echo $BASHPID >"$scratch/pid"; exec timeout --kill-after=10 "$limit" "$@") </dev/null 2>&1 |
        tee -a "$scratch/log" &
    wait $!
    status=$?
    case $status in
    0) say "== $name: ok in $((SECONDS - start)) s" ;;
    77) say "== $name: skipped" ;;
    124) say "== $name: FAILED, no end after $limit s"; failed+=("$name") ;;
    *) say "== $name: FAILED with exit code $status"; failed+=("$name") ;;
    esac
    return $status
}

if [ -x "$bin/cuspan" ]; then say "$("$bin/cuspan" info 2>&1 | grep -i -m 1 driver)"; fi
if [ -n "$report" ]; then
    for command in info doctor bandwidth; do run "cuspan $command" 600 "$bin/cuspan" "$command"; done
    run "cuspan-bench" 600 "$bin/cuspan-bench" peer_ small_copies team_
fi

shopt -s nullglob
for suite in "$bin"/test-*; do
    command=("$suite" ${filter:+"$filter"})
    [ -z "$filter" ] || [ -n "$("${command[@]}" --list)" ] || continue
    run "${suite##*/}" "${CUSPAN_SUITE_TIMEOUT:-1800}" ${wrapper[@]+"${wrapper[@]}"} "${command[@]}"
done
read -r passed lost skipped < <(awk '/^test result:/ { p += $4; f += $6; s += $8 } END { print p+0, f+0, s+0 }' "$scratch/log")

examples_passed=0 examples_failed=0 examples_skipped=0
for example in $examples; do
    [[ $example == *"$filter"* ]] || continue
    command=("$bin/$example")
    # That one must run without a compiler.
    [ "$example" != shipped ] || command=(env CUSPAN_LIBNVRTC=/nonexistent "${command[@]}")
    run "$example" "${CUSPAN_EXAMPLE_TIMEOUT:-120}" "${command[@]}"
    case $? in
    0) examples_passed=$((examples_passed + 1)) ;;
    77) examples_skipped=$((examples_skipped + 1)) ;;
    *) examples_failed=$((examples_failed + 1)) ;;
    esac
done

if grep -q '^no GPU: using the simulator' "$scratch/log"; then failed+=("no GPU was found"); fi
if [ $((passed + skipped + examples_passed + examples_skipped + ${#failed[@]})) -eq 0 ]; then failed+=("nothing ran"); fi
summary="tests: $passed passed, $lost failed, $skipped skipped"
summary+="; examples: $examples_passed passed, $examples_failed failed, $examples_skipped skipped; $SECONDS s"
if [ ${#failed[@]} -eq 0 ]; then
    say "ok: $summary"
else
    say "FAILED ($(IFS=,; echo "${failed[*]}")): $summary"
fi
if [ -n "$report" ]; then cp "$scratch/log" "$report" && echo "the report is in $report" || exit 2; fi
[ ${#failed[@]} -eq 0 ]
