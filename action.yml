name: belay
description: Plan, deploy or look for drift on Kubernetes with belay
branding: {icon: anchor, color: blue}
inputs:
  command:
    description: The command, such as plan, deploy, drift or refresh.
    required: true
  stack:
    description: The stack's name, or --all.
    required: true
  file:
    description: The config file.
    default: belay.yaml
  args:
    description: Further flags, separated by spaces. No shell sees them.
    default: ""
  kubeconfig:
    description: The text of a kubeconfig. It is in a file only for as long as the command runs.
    default: ""
  ok-exit-codes:
    description: The exit codes that pass the step, separated by spaces. For plan, use "0 2".
    default: "0"
  comment:
    description: "If true, keeps one comment for each stack up to date on the pull request. The job needs pull-requests: write."
    default: "false"
  github-token:
    description: The token to comment with.
    default: ${{ github.token }}
  version:
    description: The release to download, such as v1.2.3, unless belay is on PATH already. By default it is the action's own, or else the latest.
    default: ""
outputs:
  exit-code:
    description: belay's exit code.
    value: ${{ steps.belay.outputs.exit-code }}
  outcome:
    description: The gravest outcome of any stack.
    value: ${{ steps.belay.outputs.outcome }}
  changes:
    description: The number of changes, or of objects that have drifted.
    value: ${{ steps.belay.outputs.changes }}
  report:
    description: The path of the report in Markdown, for a pull request comment.
    value: ${{ steps.belay.outputs.report }}
runs:
  using: composite
  steps:
    - name: Install belay
      shell: bash
      env:
        VERSION: ${{ inputs.version }}
        ACTION_REF: ${{ github.action_ref }}
      run: |
        command -v belay > /dev/null && exit
        releases=https://github.com/belay/belay/releases
        if [[ -z $VERSION && $ACTION_REF == v*.*.* ]]; then VERSION=$ACTION_REF; fi
        if [ "${VERSION:-latest}" = latest ]; then from=$releases/latest/download; else from=$releases/download/$VERSION; fi
        archive=belay_$(uname -s | tr '[:upper:]' '[:lower:]')_$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/').tar.gz
        cd "$(mktemp -d "$RUNNER_TEMP/belay.XXXXXX")"
        curl --fail --silent --show-error --location --retry 3 -O "$from/$archive" -O "$from/checksums.txt"
        grep " $archive\$" checksums.txt | shasum -a 256 --check
        tar -xzf "$archive" belay
        pwd >> "$GITHUB_PATH"
    - id: belay
      name: Run belay
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_STACK: ${{ inputs.stack }}
        INPUT_FILE: ${{ inputs.file }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_KUBECONFIG: ${{ inputs.kubeconfig }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_TOKEN: ${{ inputs.github-token }}
        INPUT_OK: ${{ inputs.ok-exit-codes }}
      run: |
        if [ -n "$INPUT_KUBECONFIG" ]; then
          # The path is the same each time, since Pulumi's SDKs copy it into the settings of a project's providers.
          export KUBECONFIG=$RUNNER_TEMP/belay-kubeconfig
          trap 'rm -f "$KUBECONFIG"' EXIT
          (umask 077 && printf '%s\n' "$INPUT_KUBECONFIG" > "$KUBECONFIG")
        fi
        read -r -d '' -a args <<< "$INPUT_ARGS" || true
        if [ "$INPUT_COMMENT" = true ]; then
          args+=(--comment)
          export GITHUB_TOKEN=$INPUT_TOKEN
        fi
        unset INPUT_TOKEN INPUT_KUBECONFIG
        report=$(mktemp "$RUNNER_TEMP/belay-report.XXXXXX")
        echo "report=$report" >> "$GITHUB_OUTPUT"
        # The runner signals only this shell when a job is cancelled, and belay must hear of it to stop gracefully.
        belay -f "$INPUT_FILE" "$INPUT_COMMAND" "$INPUT_STACK" --yes --output markdown "${args[@]}" > "$report" &
        pid=$!
        trap 'kill -TERM "$pid"' INT TERM
        code=0
        wait "$pid" || code=$?
        while kill -0 "$pid" 2> /dev/null; do wait "$pid" || code=$?; done
        cat "$report"
        [[ " $INPUT_OK " == *" $code "* ]] || exit $(( code == 0 ? 1 : code ))
