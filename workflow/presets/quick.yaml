# Runs every task and probe on real models and places in minutes. The run is too small to cite.
note: >-
  This is the quick run: fewer models, cities, controls, seeds and epochs than the paper.
  It shows that the workflow works, and its figures are not comparable with the paper's.
models: [bert, gpt2]
controls: 3
seeds: [0]
dataset_catalog:
  cities: {min_population: 1000000}
probe_catalog:
  mlp: {max_epochs: 500}
