# A job matrix can come from a file only in a child pipeline, so `build` writes one.
# Runners are tagged `cpu`, or with the processor of their GPU.
build:
  tags: [cpu]
  script:
    - gfxmatrix build --bundle bundle || test $? = 1
    - gfxmatrix plan --format gitlab --gpu gfx90a,gfx942 --shards 2 > pipeline.yml
    - cat fleet.yml >> pipeline.yml
  artifacts:
    paths: [bundle, pipeline.yml]

fleet:
  needs: [build]
  variables:
    PARENT: $CI_PIPELINE_ID
  trigger:
    include:
      - artifact: pipeline.yml
        job: build
    strategy: depend
