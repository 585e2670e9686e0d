# Checks each pull request. It needs no secret, and reaches no warehouse.
name: Weaver

on:
  pull_request:

permissions:
  contents: read

jobs:
  examples:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      # Weaver Functions is not on PyPI, where its name may be someone else's. Say where your copy is in
      # requirements.txt: the path of a wheel in this repository, or a git+https:// address and a commit.
      - name: Install Weaver Functions
        run: |
          if [ ! -f requirements.txt ]; then
            echo "::error::Add a requirements.txt with the path or the git address of your Weaver Functions."
            exit 1
          fi
          pip install --requirement requirements.txt

      - run: weaver check
      - run: weaver test --examples
