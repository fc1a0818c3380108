# Plan on a pull request, deploy on merge, and look for drift each night.
name: belay
on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"
permissions:
  contents: read
env:
  PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
  # Add the credentials of your backend here.
jobs:
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: belay/belay@v0.3.0
        with:
          command: plan
          stack: prod
          kubeconfig: ${{ secrets.KUBECONFIG }}
          ok-exit-codes: 0 2
          comment: true
  deploy:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    concurrency: deploy-prod
    steps:
      - uses: actions/checkout@v4
      - uses: belay/belay@v0.3.0
        with:
          command: deploy
          stack: prod
          args: --lock-timeout 10m
          kubeconfig: ${{ secrets.KUBECONFIG }}
  nightly:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: belay/belay@v0.3.0
        with:
          command: drift
          stack: prod
          kubeconfig: ${{ secrets.KUBECONFIG }}
      - if: ${{ !cancelled() }}
        uses: belay/belay@v0.3.0
        with:
          command: refresh
          stack: prod
          args: --lock-timeout 10m
          kubeconfig: ${{ secrets.KUBECONFIG }}
