name: CI
on: [push, pull_request]
jobs:
  ci:
    runs-on: ubuntu-latest
    container: python:3.15-bookworm  # Debian as root, for its Slurm, LaTeX and Chromium
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
        with: {micromamba-binary-path: /usr/local/bin/micromamba, init-shell: none}
      - run: bash .ci/run
