"""The Lasso probe: scikit-learn's solver, sharing one Gram matrix between all permutations."""

from functools import partial
from typing import Any, Self

import numpy as np
from pydantic import PositiveFloat, PositiveInt, field_serializer, field_validator

from placeprobe.cost import FLOPS, SCIKIT_LEARN, Cost
from placeprobe.probing.probes.probe import Block, Fitted, Fold, Probe, Size, quiet_sklearn

#: The key in `alpha` whose value applies to all tasks that have no key of their own.
OTHERS = "others"


class Lasso(Probe):
    """A linear regression with an L1 penalty, whose weight `alpha` may differ by task."""

    title = "Lasso"
    meaning = "a sparse linear regression"

    alpha: dict[str, PositiveFloat] = {"gps": 0.5, OTHERS: 1.0}  # by task, or one number for all
    max_iter: PositiveInt = 2000

    @field_validator("alpha", mode="before")
    @classmethod
    def _alpha_by_task(cls, alpha: Any) -> Any:
        """Accept one number for all tasks, or a mapping that overrides the defaults by task."""
        if isinstance(alpha, dict):
            return cls.model_fields["alpha"].default | alpha
        return {OTHERS: alpha}

    @field_serializer("alpha", when_used="json")
    def _serialise_alpha(self, alpha: dict[str, float]) -> dict[str, float] | float:
        return alpha if len(alpha) > 1 else alpha[OTHERS]

    def for_task(self, name: str) -> Self:
        alpha = self.alpha.get(name, self.alpha[OTHERS])
        return self.model_copy(update={"alpha": {OTHERS: alpha}})

    def named_tasks(self) -> list[str]:
        return [name for name in self.alpha if name != OTHERS]

    def cost_of(self, size: Size) -> Cost:
        """Estimate the cost, assuming that a quarter of the fits run to `max_iter`."""
        sweeps = size.fits * size.outputs * self.max_iter / 4
        products = (2 * size.rows + 20 * sweeps) * size.width**2
        memory = 10 * size.cells + 8 * size.width**2
        return SCIKIT_LEARN + Cost(memory, size.folds * products / FLOPS)

    def fit_fold(self, fold: Fold, block: Block) -> Fitted:
        from sklearn.linear_model import lasso_path

        permutations, rows, outputs = fold.targets.shape
        centre = fold.train.mean(axis=0, dtype=np.float64)
        x = fold.train - centre
        y = fold.targets.transpose(0, 2, 1).reshape(-1, rows)
        intercepts = y.mean(axis=1)
        y = y - intercepts[:, None]
        gram, products = x.T @ x, y @ x
        settings = {"alphas": [self.alpha[OTHERS]], "max_iter": self.max_iter, "check_input": False}
        solve = partial(lasso_path, x, precompute=gram, **settings)
        weights, iterations = [], []
        for target, product in zip(y, products, strict=True):
            with quiet_sklearn():
                _, path, _, (steps,) = solve(target, Xy=product, return_n_iter=True)
            weights.append(path[:, 0])
            iterations.append(steps)
        predicted = np.array(weights) @ (fold.test - centre).T + intercepts[:, None]
        most = np.reshape(iterations, (permutations, outputs)).max(axis=1)
        predictions = predicted.reshape(permutations, outputs, -1).transpose(0, 2, 1)
        return Fitted(predictions, most, most >= self.max_iter)
