name: daveloop
description: Fixes an issue or a failed build and proves the fix, or judges whether a pull request is a proven fix

inputs:
  issue:
    description: The issue to fix, by number or URL
  failed-run:
    description: The failed workflow run to fix, by id or URL
  verify-base:
    description: Judge what has changed since this revision, with no agent
  check:
    description: A command that fails because of the bug
  pull-request:
    description: Whether to push a fix and open a pull request
    default: "true"
  sandbox:
    description: Whether to keep the agent and the tests from the network, and from files outside the project
    default: "false"
  github-token:
    description: The token for gh and for the push. Neither the agent nor the tests get it.
    default: ${{ github.token }}

outputs:
  outcome:
    description: How the run ended, such as resolved or refused
    value: ${{ steps.run.outputs.outcome }}
  proof:
    description: verified, reproduced, unverified, or empty
    value: ${{ steps.run.outputs.proof }}
  pr-url:
    description: The pull request that was opened, or empty
    value: ${{ steps.run.outputs.pr-url }}

# Inputs reach the scripts only as variables, so that no text from an event is ever read as shell.
runs:
  using: composite
  steps:
    - name: Install daveloop
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/install.sh"'
      env:
        INPUT_VERIFY_BASE: ${{ inputs.verify-base }}
        INPUT_SANDBOX: ${{ inputs.sandbox }}
    - name: Run daveloop
      id: run
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/run.sh"'
      env:
        INPUT_ISSUE: ${{ inputs.issue }}
        INPUT_FAILED_RUN: ${{ inputs.failed-run }}
        INPUT_VERIFY_BASE: ${{ inputs.verify-base }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_PULL_REQUEST: ${{ inputs.pull-request }}
        INPUT_SANDBOX: ${{ inputs.sandbox }}
        GH_TOKEN: ${{ inputs.github-token }}
