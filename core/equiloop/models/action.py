"""What a treatment does to a system, under any model."""

from typing import NamedTuple

import numpy as np


class Action(NamedTuple):
    """Each is systems by variables, and levels are shifts from the undisturbed means.

    A variable at x acts on its children as `left x + offset + curve x² / 2`.
    """

    push: np.ndarray
    left: np.ndarray
    offset: np.ndarray
    curve: np.ndarray
    held: np.ndarray  # that the variable is cut from its causes, and its push is its level
    unexplained: np.ndarray  # what the treatment does beyond the network
    odd: np.ndarray  # what one condition might do besides, which only widens an interval

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> "Action":
        zeros = np.zeros(shape)
        return cls(zeros, zeros + 1, zeros, zeros, zeros != 0, zeros, zeros)

    def scaled(self, units: np.ndarray) -> "Action":
        push, offset, *beyond = (
            x * units for x in (self.push, self.offset, self.unexplained, self.odd)
        )
        return Action(push, self.left, offset, self.curve / units, self.held, *beyond)

    def holding(self, held: np.ndarray, level: np.ndarray) -> "Action":
        unexplained, odd = (np.where(held, 0, x) for x in (self.unexplained, self.odd))
        push = np.where(held, level, self.push)
        return self._replace(push=push, held=self.held | held, unexplained=unexplained, odd=odd)

    def damping(self, fraction: np.ndarray, inactive: np.ndarray) -> "Action":
        """A child then sees inactive + fraction · (x − inactive) in place of x."""
        offset = fraction * self.offset + np.where(fraction != 1, (1 - fraction) * inactive, 0)
        return self._replace(left=self.left * fraction, offset=offset, curve=self.curve * fraction)


def paired_normals(count: int, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """An even count of standard normal draws, each followed by its opposite, so that they widen an
    interval and leave its middle alone."""
    half = rng.standard_normal((count // 2, 1, *shape))
    return np.concatenate([half, -half], 1).reshape(count, *shape)


def paired_errors(count: int, covariance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariance)
    return paired_normals(count, values.shape, rng) @ (vectors * np.sqrt(np.maximum(values, 0))).T
