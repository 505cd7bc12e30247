# The jobs' environment under `--sdm conda`. environment.post-deploy.sh fills it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
