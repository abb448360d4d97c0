# Copy to .github/workflows/, and name the repository that holds your copy of Stripback.
name: Stripback

on:
  schedule:
    # Daily. A day with no run due costs nothing, and GitHub drops a cache that rests for a week.
    - cron: "17 3 * * *"
  workflow_dispatch:

concurrency: stripback

permissions:
  contents: write
  pull-requests: write

jobs:
  optimize:
    runs-on: ubuntu-latest
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # Install your server here.
      - uses: OWNER/stripback@main
        timeout-minutes: 300
        with:
          config: stripback.toml
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
