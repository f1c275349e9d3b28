"""The posterior over parameters by data augmentation (Tanner and Wong 1987).

Each iteration draws the gaps given the parameters, and then the parameters given the completed rows.
"""

from functools import partial
from typing import Any

import numpy as np

from bayesloom.data.dataset import Dataset
from bayesloom.parameters.completion import Completion
from bayesloom.parameters.diagnostics import effective_sample_size, r_hat
from bayesloom.parameters.draws import Draws
from bayesloom.parameters.expectation import Expectation
from bayesloom.parameters.layout import Parameters, Statistics
from bayesloom.parameters.priors import Priors
from bayesloom.parameters.problem import Options
from bayesloom.runtime.arrays import Floats
from bayesloom.runtime.progress import progress
from bayesloom.runtime.settings import check_memory

GOOD_R_HAT = 1.1
_START_WEIGHT = 0.1  # chains start from a posterior this much less sure, so that R-hat can catch a slow one


def gibbs(
    expect: Expectation, priors: Priors, mode: Statistics, options: Options, exact: bool
) -> tuple[Draws, Parameters, Statistics, dict[str, Any]]:
    """Draws from the posterior, its mean, the mean of the completed rows' statistics, and facts for the report.

    Chains start around the mode, so that hidden states mean the same in all. After a warm-up they run for
    twice as long each time that they disagree, as long as `max_iterations` allows.
    """
    layout, rng = priors.layout, options.random(0, 0)
    rows = expect.open.mapped(_one_case_each, expect.open.variables)
    current = [priors.draw(mode.scaled(_START_WEIGHT), rng) for _ in range(options.chains)]
    length = max(-(-options.draws // options.chains), 4)
    draws = Draws.empty(layout, options.chains, length)

    def run(thinning: int, task: str) -> tuple[Floats, Statistics]:
        """The mean probabilities average those given each completion, which is steadier than the draws."""
        means, total = np.zeros(layout.size), mode.scaled(0)
        with progress(task, length * thinning) as advance:
            for iteration in range(length * thinning):
                seeds = rng.integers(2**63, size=options.chains).tolist()
                completions = [
                    Completion(layout, at, exact, seed) for at, seed in zip(current, seeds, strict=True)
                ]
                for chain, sampled in enumerate(rows.sum(partial(_statistics, completions))):
                    statistics = expect.settled + sampled
                    current[chain] = priors.draw(statistics, rng)
                    if iteration % thinning == 0:
                        draws[chain, iteration // thinning] = current[chain]
                    means += layout.normalised(priors.posterior_counts(statistics))
                    total += statistics
                advance(1)
        return layout.normalised(means), total.scaled(1 / (options.chains * length * thinning))

    run(1, "Warming up")
    iterations, thinning, worst = length, 1, np.inf
    while thinning == 1 or (worst > GOOD_R_HAT and iterations + length * thinning <= options.max_iterations):
        probabilities, statistics = run(thinning, "Gibbs sampling")
        worst = max((float(r_hat(part).max()) for part in draws.arrays.values()), default=1.0)
        iterations, thinning = iterations + length * thinning, 2 * thinning
    least = min(
        (float(effective_sample_size(part).min()) for part in draws.arrays.values()), default=options.draws
    )
    facts = {
        "chains": options.chains,
        "iterations": iterations,
        "r_hat": worst,
        "effective_sample_size": least,
    }
    return (
        draws,
        Parameters(probabilities, draws.mean_nodes()),
        statistics,
        facts | {"converged": worst <= GOOD_R_HAT},
    )


def _statistics(completions: list[Completion], data: Dataset) -> list[Statistics]:
    return [completion.statistics(data) for completion in completions]


def _one_case_each(data: Dataset) -> Dataset:
    """A row of weight 3 stands for three cases, whose gaps need not be alike."""
    if data.weights is None:
        return data
    copies = np.ceil(data.weights)
    check_memory(32 * len(data.variables) * copies.sum(), "Sampling the gaps of each weighted case")
    originals = np.repeat(np.arange(data.rows), copies.astype(np.int64))
    return data.take(originals).weighted((data.weights / copies)[originals])
