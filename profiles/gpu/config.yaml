# Runs models, MLPs and large ridge regressions on this machine's GPUs, or on those in
# CUDA_VISIBLE_DEVICES. Each job reserves the GPU memory that it needs, so you do not have to set
# the number of GPUs.
__use_yte__: true
# The device is set in the environment, since any --config would replace a profile's `config`.
__definitions__:
  - import os; os.environ["PLACEPROBE_DEVICE"] = "cuda"
cores: all
rerun-triggers: [mtime]
rerun-incomplete: true
scheduler: greedy
