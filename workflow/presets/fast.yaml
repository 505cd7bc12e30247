# Models and MLPs multiply in bfloat16 on hardware that supports it (docs/performance.md).
products: bfloat16
