# For examples/promotion: plan both stacks on a pull request; on merge, deploy to staging, and give prod the images that
# have passed its checks, once someone has approved that plan. Build and push the image, tagged with the commit,
# in a job before these.
name: promote
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
concurrency: ${{ github.ref }}
env:
  PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
  PAYMENTS_KEY: ${{ secrets.PAYMENTS_KEY }}
  # Give belay.yaml a shared backend, and add its credentials here.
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
          stack: --all
          kubeconfig: ${{ secrets.KUBECONFIG }}
          ok-exit-codes: 0 2
          comment: true
  staging:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: belay/belay@v0.3.0
        with:
          command: deploy
          stack: staging
          args: --image example.com/shop/web=example.com/shop/web:${{ github.sha }}
          kubeconfig: ${{ secrets.KUBECONFIG }}
      - uses: belay/belay@v0.3.0
        with:
          command: plan
          stack: prod
          args: --images-from staging --out prod.plan
          kubeconfig: ${{ secrets.KUBECONFIG }}
          ok-exit-codes: 0 2
      - uses: actions/upload-artifact@v4
        with: {name: plan, path: prod.plan}
  prod:
    needs: staging
    environment: prod # Give it required reviewers.
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: plan}
      - uses: belay/belay@v0.3.0
        with:
          command: deploy
          stack: prod
          args: --plan prod.plan # It has the images.
          kubeconfig: ${{ secrets.KUBECONFIG }}
