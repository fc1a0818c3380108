# Plan on a merge request, deploy on merge, and look for drift on a schedule.
# CI/CD variables: KUBECONFIG (of type File), PULUMI_CONFIG_PASSPHRASE, and the credentials of your backend.
# For a Pulumi project, the image needs Pulumi and the language too: copy belay into one of Pulumi's own.
default:
  image:
    name: ghcr.io/belay/belay:0.3.0
    entrypoint: [""]
  before_script:
    - if [ -f Pulumi.yaml ]; then pulumi install; fi

plan:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - belay plan prod --output markdown > plan.md || test $? -eq 2
  artifacts:
    when: always
    expose_as: plan
    paths: [plan.md]

deploy:
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: prod
  script:
    - belay deploy prod --yes --lock-timeout 10m

drift:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - belay drift prod

refresh:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - belay refresh prod --yes --lock-timeout 10m
