"""A generational genetic algorithm with tournaments, one-point crossover and elitism."""

from random import Random
from typing import NamedTuple

from assay.search.catalog import ADMISSION_THRESHOLD, BREEDS, fitness

MAX_LENGTH = 5
TOURNAMENT = 3
CROSSOVER_RATE = 0.7
MUTATION_RATE = 0.1
ELITES = 2


class Scored(NamedTuple):
    """A chain of breeds that has been evaluated."""

    breeds: list[str]
    fitness: float


class Result(NamedTuple):
    """The best chain found, and the effort that it took."""

    best: Scored
    generations_run: int
    evaluations: int


def search(generations: int, size: int, seed: int) -> Result:
    """Evolve `size` chains until one is admitted or `generations` have been bred."""
    rng = Random(seed)
    population = _ranked([rng.choices(BREEDS, k=rng.randint(1, MAX_LENGTH)) for _ in range(size)])
    evaluations, bred = size, 0
    while bred < generations and population[0].fitness < ADMISSION_THRESHOLD:
        elites = population[:ELITES]
        children = [_child(population, rng) for _ in range(size - len(elites))]
        population = _ranked(children, elites)
        evaluations += len(children)
        bred += 1
    # As in lsp-max, the generation that finds an admitted chain counts as run.
    return Result(population[0], min(bred + 1, generations), evaluations)


def _ranked(chains: list[list[str]], scored: list[Scored] | None = None) -> list[Scored]:
    """Evaluate the chains and merge them with those already scored, best first."""
    everyone = (scored or []) + [Scored(chain, fitness(chain)) for chain in chains]
    return sorted(everyone, key=lambda one: one.fitness, reverse=True)


def _child(population: list[Scored], rng: Random) -> list[str]:
    chain = list(_tournament(population, rng))
    if rng.random() < CROSSOVER_RATE:
        mate = _tournament(population, rng)
        # Each parent is cut at its own point, so that lengths can change.
        head = chain[: rng.randint(1, len(chain))]
        chain = (head + mate[rng.randrange(len(mate)) :])[:MAX_LENGTH]
    if rng.random() < MUTATION_RATE:
        chain[rng.randrange(len(chain))] = rng.choice(BREEDS)
    return chain


def _tournament(population: list[Scored], rng: Random) -> list[str]:
    return max(rng.choices(population, k=TOURNAMENT), key=lambda one: one.fitness).breeds
