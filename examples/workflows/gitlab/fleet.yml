# The child pipeline, without the job matrix that `gfxmatrix plan` puts before it.
stages: [run, report]

variables:
  GIT_STRATEGY: empty

shard:
  extends: .gfxmatrix-jobs
  stage: run
  tags: [$JOB_RUNNER]
  needs:
    - pipeline: $PARENT
      job: build
  script:
    - >-
      bundle/gfxmatrix run --bundle bundle --out "shards/$JOB_NAME"
      --shard "$JOB_SHARD" --shard-target "$JOB_TARGETS" --device "$JOB_DEVICE"
  allow_failure: true
  artifacts:
    when: always
    paths: [shards]

# GitLab fails a job that no runner picks up, and this one then runs all the same.
report:
  stage: report
  tags: [cpu]
  when: always
  script:
    - gfxmatrix merge --out report shards/* || test $? != 2
    - gfxmatrix gate report --revision "$CI_COMMIT_SHA" --max-age 2d
  artifacts:
    when: always
    paths: [report]
    reports:
      junit: report/junit.xml
