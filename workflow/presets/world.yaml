# Gurnee and Tegmark's World table, with their split and Godey et al.'s prompt (docs/benchmark.md).
targets: [results/world.md, results/strict/summary.csv]
models: [pythia-160m]
model_catalog:
  pythia-160m:
    label: Pythia-160M
    source: EleutherAI/pythia-160m
    revision: 50f5173d932e8e61f858120bcb800b97af589f46

# results/world.md always uses the settings below. They are repeated here so that the strict
# protocol uses them too, and shares the same vectors and fits.
datasets: [world]
contexts: ["Where is {name} in the world?"]
layers: [-1]
pooling: last
tasks: [degrees]
controls: 0
seeds: [0]
strict:
  splits: [is_test]
  baselines: [spelling, constant]
