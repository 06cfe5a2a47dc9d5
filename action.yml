name: Poolwright check
description: Check saved Terraform or OpenTofu plans for AKS, EKS and GKE, and forecast which pods they evict.
branding:
  icon: shield
  color: blue

inputs:
  plans:
    description: The files that `show -json` wrote, one on each line. Each may be a glob.
    default: plan.json
  kubeconfig:
    description: A kubeconfig, or a list as KUBECONFIG takes it. With `none` there is no forecast.
    default: none
  context:
    description: The only context to read.
  fail-on:
    description: Codes that fail the step whatever their severity, joined by commas or line ends. `*` matches anything.
  strict:
    description: Whether warnings fail the step too, as `true` or `false`.
    default: "false"
  policy:
    description: The policy file, if it is not poolwright.toml in the configuration's folder.
  dir:
    description: The folder that was planned, if the plan is not in it.
  sarif-file:
    description: A file to write SARIF to, for code scanning.

outputs:
  markdown-file:
    description: The report as Markdown, for a comment on the pull request.
    value: ${{ steps.check.outputs.markdown-file }}

runs:
  using: composite
  steps:
    - name: Build Poolwright, unless it is on PATH
      shell: bash
      run: |
        command -v poolwright && exit
        cd "$GITHUB_ACTION_PATH"
        cargo install --locked --path . --root "$RUNNER_TEMP/poolwright"
        echo "$RUNNER_TEMP/poolwright/bin" >> "$GITHUB_PATH"

    - name: Check the plans
      id: check
      shell: bash
      # An input reaches the script only as a variable, so that it is never run.
      env:
        INPUT_PLANS: ${{ inputs.plans }}
        INPUT_KUBECONFIG: ${{ inputs.kubeconfig }}
        INPUT_CONTEXT: ${{ inputs.context }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_DIR: ${{ inputs.dir }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        markdown=$(mktemp "$RUNNER_TEMP/poolwright.XXXXXX")
        args=("--write=markdown=$markdown")
        # An empty one is refused: it comes from a variable that is not set, and would switch the forecast off.
        [ "$INPUT_KUBECONFIG" = none ] || args+=("--kubeconfig=$INPUT_KUBECONFIG")
        [ -z "$INPUT_CONTEXT" ] || args+=("--context=$INPUT_CONTEXT")
        while read -r codes; do
          [ -z "$codes" ] || args+=("--fail-on=${codes%,}")
        done <<< "$INPUT_FAIL_ON"
        [ -z "$INPUT_POLICY" ] || args+=("--policy=$INPUT_POLICY")
        [ -z "$INPUT_DIR" ] || args+=("--dir=$INPUT_DIR")
        [ -z "$INPUT_SARIF_FILE" ] || args+=("--write=sarif=$INPUT_SARIF_FILE")
        case "$INPUT_STRICT" in
          true) args+=(--strict) ;;
          false) ;;
          *) echo "::error::strict must be true or false"; exit 2 ;;
        esac

        # Split at line ends only. A glob that matches nothing stays as it is, and is then reported as missing.
        IFS=$'\n'
        shopt -s globstar 2> /dev/null || true
        # shellcheck disable=SC2206
        plans=($INPUT_PLANS)

        # A plan's text must not be read as commands to the runner.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$token"
        status=0
        poolwright check "${args[@]}" -- "${plans[@]}" < /dev/null 2>&1 || status=$?
        echo "::$token::"

        [ "$status" -le 1 ] || echo "### Poolwright: the plans were not checked, or a report was not written. The step's log says why." > "$markdown"
        cat "$markdown" >> "$GITHUB_STEP_SUMMARY"
        echo "markdown-file=$markdown" >> "$GITHUB_OUTPUT"
        exit "$status"
