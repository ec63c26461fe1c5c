#!/usr/bin/env bash
# Turns the inputs of action.yml into a daveloop command, and its result into outputs.
set -euo pipefail

refuse() {
    echo "::error::$1"
    exit 2
}

for switch in "$INPUT_PULL_REQUEST" "$INPUT_SANDBOX"; do
    [ "$switch" = true ] || [ "$switch" = false ] || refuse "pull-request and sandbox must each be true or false"
done

args=()
[ -z "$INPUT_ISSUE" ] || args+=("--issue=$INPUT_ISSUE")
[ -z "$INPUT_FAILED_RUN" ] || args+=("--ci=$INPUT_FAILED_RUN")
[ -z "$INPUT_VERIFY_BASE" ] || args+=("--base=$INPUT_VERIFY_BASE")
((${#args[@]} == 1)) || refuse "give exactly one of the inputs issue, failed-run and verify-base"

if [ -n "$INPUT_VERIFY_BASE" ]; then
    args=(verify "${args[@]}")
    # The tests are the pull request's own code.
    unset GH_TOKEN GITHUB_TOKEN
elif [ "$INPUT_PULL_REQUEST" = true ]; then
    args+=(--pr)
    if ! git config user.email > /dev/null; then
        git config user.name "github-actions[bot]"
        git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
    fi
fi
[ -z "$INPUT_CHECK" ] || args+=("--check=$INPUT_CHECK")
[ "$INPUT_SANDBOX" = false ] || args+=(--sandbox)

status=0
result=$(daveloop "${args[@]}" --json) || status=$?
jq --raw-output '"outcome=\(.outcome)", "proof=\(.proof // "")", "pr-url=\(.pr_url // "")"' <<< "$result" >> "$GITHUB_OUTPUT"
exit "$status"
