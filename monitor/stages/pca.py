"""Hotelling's T² and the squared prediction error (SPE) of a standardised sample."""

from typing import NamedTuple

from monitor.stages.jit import F64, step


class Pca(NamedTuple):
    loadings: F64
    """Components by tags."""
    variances: F64
    t2_limit: float
    spe_limit: float


@step
def statistics(pca: Pca, z: F64, residual: F64) -> tuple[float, float]:
    """Return T² and SPE, and leave each tag's part outside the components in `residual`."""
    for tag in range(len(z)):
        residual[tag] = z[tag]
    t2 = 0.0
    for component in range(len(pca.variances)):
        score = 0.0
        for tag in range(len(z)):
            score += pca.loadings[component, tag] * z[tag]
        t2 += score * score / pca.variances[component]
        for tag in range(len(z)):
            residual[tag] -= score * pca.loadings[component, tag]
    spe = 0.0
    for tag in range(len(z)):
        spe += residual[tag] * residual[tag]
    return t2, spe
