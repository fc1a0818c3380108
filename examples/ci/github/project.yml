# A Pulumi project in TypeScript: plan on a pull request, deploy on merge, and look for drift each night.
# For Python or Go, use setup-python or setup-go in the place of setup-node.
name: belay
on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"
permissions:
  contents: read
  pull-requests: write
env:
  PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
  # Add the credentials of your backend here. For Pulumi Cloud, that is PULUMI_ACCESS_TOKEN.
jobs:
  belay:
    runs-on: ubuntu-latest
    concurrency: belay-${{ github.event_name }}-${{ github.ref }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      # With no command, this only installs the CLI and its language hosts.
      - uses: pulumi/actions@v6
      - run: pulumi install
      - if: github.event_name == 'pull_request'
        uses: belay/belay@v0.3.0
        with:
          command: plan
          stack: prod
          kubeconfig: ${{ secrets.KUBECONFIG }}
          ok-exit-codes: 0 2
          comment: true
      - if: github.event_name == 'push'
        uses: belay/belay@v0.3.0
        with:
          command: deploy
          stack: prod
          args: --lock-timeout 10m
          kubeconfig: ${{ secrets.KUBECONFIG }}
      - if: github.event_name == 'schedule'
        uses: belay/belay@v0.3.0
        with:
          command: drift
          stack: prod
          kubeconfig: ${{ secrets.KUBECONFIG }}
