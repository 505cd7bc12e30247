# Models, MLPs and large ridges on this machine's GPUs (or those in CUDA_VISIBLE_DEVICES).
# Each job leases what it needs of them, so their number needs no setting.
__use_yte__: true
# The device is set in the environment, since any --config would replace a profile's `config`.
__definitions__:
  - import os; os.environ["PLACEPROBE_DEVICE"] = "cuda"
cores: all
rerun-triggers: [mtime]
rerun-incomplete: true
