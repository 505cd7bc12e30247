# Embedding, MLP fits and fine-tuning on this machine's GPUs (or those in CUDA_VISIBLE_DEVICES).
# Each job leases one GPU for itself, so their number needs no setting.
cores: all
default-resources:
  device: cuda
rerun-triggers: [mtime]
rerun-incomplete: true
