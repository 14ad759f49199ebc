# shellcheck shell=bash
# Gives a check a scratch folder, and ends whatever it leaves running.
set -euo pipefail
scratch=$(mktemp -d)
containers=()

clean_up() {
  # shellcheck disable=SC2046
  kill $(jobs -p) 2>/dev/null || true
  wait
  ((${#containers[@]} == 0)) || buildah rm "${containers[@]}" >/dev/null
  rm -rf "$scratch"
}
trap clean_up EXIT

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Repeats a command until it succeeds, for two minutes at most.
wait_for() {
  local give_up=$((SECONDS + 120))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < give_up)) || fail "gave up waiting for: $*"
    sleep 0.5
  done
}
