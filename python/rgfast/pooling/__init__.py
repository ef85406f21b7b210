"""Pooling of estimates and tests over multiple imputations."""

from rgfast.pooling.chi_square import PooledTest, d2
from rgfast.pooling.correlations import PooledCorrelation, pool_correlations
from rgfast.pooling.rubin import Pooled, pool

__all__ = ["Pooled", "PooledCorrelation", "PooledTest", "d2", "pool", "pool_correlations"]
