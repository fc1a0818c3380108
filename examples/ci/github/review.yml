# For examples/promotion: each pull request gets a stack of its own, which goes when the pull request is closed.
name: review
on:
  pull_request:
    types: [opened, reopened, synchronize, closed]
permissions:
  contents: read
  pull-requests: write
concurrency: review-${{ github.event.number }}
env:
  PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
  PAYMENTS_KEY: ${{ secrets.TEST_PAYMENTS_KEY }}
  # Give belay.yaml a shared backend, and add its credentials here.
jobs:
  deploy:
    if: github.event.action != 'closed'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: belay/belay@v0.3.0
        with:
          command: deploy
          stack: pr-${{ github.event.number }}
          args: --image example.com/shop/web=example.com/shop/web:${{ github.sha }}
          kubeconfig: ${{ secrets.STAGING_KUBECONFIG }}
          comment: true
  remove:
    if: github.event.action == 'closed'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: belay/belay@v0.3.0
        with:
          command: destroy
          stack: pr-${{ github.event.number }}
          args: --remove
          kubeconfig: ${{ secrets.STAGING_KUBECONFIG }}
