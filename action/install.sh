#!/usr/bin/env bash
# Installs what action.yml needs and the runner lacks.
set -euo pipefail
tools=$RUNNER_TEMP/daveloop-tools

if ! command -v daveloop > /dev/null; then
    toolchain=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
    rustup toolchain install "$toolchain" --profile minimal
    cargo "+$toolchain" install --locked --path "$GITHUB_ACTION_PATH" --root "$tools"
fi

uses_claude=true
if [ -n "$INPUT_VERIFY_BASE${DAVELOOP_AGENT_COMMAND:-}" ] || [ "${DAVELOOP_AGENT:-claude}" != claude ]; then
    uses_claude=false
fi
if $uses_claude && ! command -v "${CLAUDE_CLI_PATH:-claude}" > /dev/null; then
    npm install --global --prefix "$tools" @anthropic-ai/claude-code@2.1.358
fi

if [ "$INPUT_SANDBOX" = true ] && [ "$RUNNER_OS" = Linux ]; then
    sudo apt-get update -qq
    sudo apt-get install -qq -y bubblewrap socat
    # Ubuntu forbids the user namespaces that bubblewrap needs. Other systems have no such setting.
    sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
fi

echo "$tools/bin" >> "$GITHUB_PATH"
