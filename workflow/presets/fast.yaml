# Models and MLPs multiply in bfloat16 where the processor has units for it (docs/performance.md).
products: bfloat16
