name: Stripback
description: Runs Stripback when a run is due, and keeps one pull request with what it proposes.

inputs:
  config:
    description: The config file.
    default: stripback.toml
  extras:
    description: Stripback's extras to install, such as "claude,dask".
    default: ""
  branch:
    description: The pull request's branch. Each proposal replaces what is on it.
    default: stripback/instructions
  token:
    description: A token that may open pull requests.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Install Stripback
      id: install
      shell: bash
      env:
        CONFIG: ${{ inputs.config }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        python -m pip install --quiet "${GITHUB_ACTION_PATH}${EXTRAS:+[$EXTRAS]}"
        echo "runs=$(dirname "$CONFIG")/runs" >> "$GITHUB_OUTPUT"

    - name: Restore the earlier runs
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.install.outputs.runs }}
        key: stripback-${{ inputs.config }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: stripback-${{ inputs.config }}-

    - name: Run if due, and propose
      shell: bash
      env:
        CONFIG: ${{ inputs.config }}
        BRANCH: ${{ inputs.branch }}
        GH_TOKEN: ${{ inputs.token }}
      run: exec python "$GITHUB_ACTION_PATH/action/propose.py" "$CONFIG" "$BRANCH"

    # Also after a failure or a timeout, so that the next job resumes what was paid for.
    - name: Keep the runs
      if: always() && steps.install.outcome == 'success'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.install.outputs.runs }}
        key: stripback-${{ inputs.config }}-${{ github.run_id }}-${{ github.run_attempt }}
