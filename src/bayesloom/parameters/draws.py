"""Draws from the posterior over parameters, as an array for each node, which a network can keep and save."""

from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np

from bayesloom.model.continuous import Gaussian, Poisson
from bayesloom.parameters.layout import Layout, Parameters, numbers_of, with_numbers
from bayesloom.runtime.arrays import Floats
from bayesloom.runtime.settings import check_memory

Place = tuple[int, ...]  # a chain, and a draw in it


class Draws:
    """`arrays[name]` is (chains, draws, ...), followed by a discrete node's rows or a continuous one's numbers."""

    def __init__(self, layout: Layout, arrays: Mapping[str, Floats], shape: Place) -> None:
        self.layout = layout
        self.arrays = arrays
        self.shape = shape

    @classmethod
    def empty(cls, layout: Layout, chains: int, length: int) -> Self:
        shapes = layout.shapes | {node.name: numbers_of(node).shape for node in layout.continuous}
        size = layout.size + sum(numbers_of(node).size for node in layout.continuous)
        check_memory(
            16 * size * chains * length, f"Keeping {chains * length:,} draws", "Ask for fewer draws."
        )
        arrays = {name: np.empty((chains, length, *shape)) for name, shape in shapes.items()}
        return cls(layout, arrays, (chains, length))

    def places(self) -> Iterator[Place]:
        return np.ndindex(self.shape)

    def __setitem__(self, place: Place, parameters: Parameters) -> None:
        for name in self.layout.shapes:
            self.arrays[name][place] = self.layout.part(parameters.probabilities, name)
        for node in parameters.continuous:
            self.arrays[node.name][place] = numbers_of(node)

    def __getitem__(self, place: Place) -> Parameters:
        probabilities = self.layout.joined(self.arrays[name][place] for name in self.layout.shapes)
        nodes = [with_numbers(node, self.arrays[node.name][place]) for node in self.layout.continuous]
        return Parameters(probabilities, nodes)

    def mean_nodes(self) -> list[Gaussian | Poisson]:
        return [with_numbers(node, self.arrays[node.name].mean((0, 1))) for node in self.layout.continuous]
