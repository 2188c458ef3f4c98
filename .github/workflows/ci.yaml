name: CI

on:
  push:
    branches: [main]
  pull_request:
  # The release and the nightly run call this workflow, so that the lab is set up in one place.
  workflow_call:
    inputs:
      target:
        description: A target of the Makefile, to make instead of the usual checks.
        type: string
        default: ""

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: ${{ inputs.target && 360 || 45 }}
    # The lab's guests are containers themselves, and are built from Debian 12's packages.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init --volume /lab
    env:
      # On a volume, because a guest's overlay cannot sit on the container's own.
      LAB_STATE: /lab
    steps:
      - uses: actions/checkout@v6
        # The test of an upgrade builds the last release from the history.
        with: {fetch-depth: 0}
      - run: git config --global safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - run: .ci/run ${TARGET:+"$TARGET"}
        env:
          TARGET: ${{ inputs.target }}
