"""Samples a hierarchical logistic regression with NumPyro's NUTS."""

import json

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS

ROWS, FEATURES, GROUPS = 400, 5, 8


def model(features: jax.Array, groups: jax.Array, outcomes: jax.Array) -> None:
    weights = numpyro.sample("weights", dist.Normal().expand([FEATURES]))
    spread = numpyro.sample("spread", dist.HalfNormal())
    offsets = jax.numpy.asarray(numpyro.sample("offsets", dist.Normal().expand([GROUPS])))
    logits = features @ weights + spread * offsets[groups]
    numpyro.sample("outcomes", dist.Bernoulli(logits=logits), obs=outcomes)


def main() -> None:
    rng = np.random.default_rng(0)
    features, groups = rng.normal(size=(ROWS, FEATURES)), rng.integers(GROUPS, size=ROWS)
    logits = features @ np.linspace(-1, 1, FEATURES) + rng.normal(size=GROUPS)[groups]
    outcomes = rng.logistic(size=ROWS) < logits

    chain = MCMC(NUTS(model), num_warmup=500, num_samples=1000, progress_bar=False)
    chain.run(jax.random.key(0), *jax.device_put((features, groups, outcomes)))
    draws = np.column_stack([np.asarray(site) for site in chain.get_samples().values()])
    results = {
        "means": draws.mean(0).tolist(),
        "deviations": draws.std(0).tolist(),
        "effective_draws": effective_sample_size(draws[None]).tolist(),
    }
    print(json.dumps({"platform": jax.default_backend(), **results}))


if __name__ == "__main__":
    main()
