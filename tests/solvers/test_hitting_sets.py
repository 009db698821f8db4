from itertools import chain, combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from gpurepair.solvers.hitting_set import greedy_hitting_set, lower_bound, without_dominated
from gpurepair.solvers.maxsat import any_hitting_set, cheapest_hitting_set

ELEMENTS = range(1, 8)
CLAUSES = st.lists(st.frozensets(st.sampled_from(ELEMENTS), min_size=1, max_size=4), max_size=8)
COSTS = st.fixed_dictionaries({element: st.sampled_from([0, 1, 3, 10, 13, 100]) for element in ELEMENTS})


def least_cost(clauses, costs):
    subsets = chain.from_iterable(combinations(ELEMENTS, size) for size in range(len(ELEMENTS) + 1))
    return min(sum(costs[e] for e in subset) for subset in subsets if all(c.intersection(subset) for c in clauses))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(CLAUSES, COSTS)
def test_every_search_gives_a_minimal_set_and_maxsat_the_cheapest(clauses, costs):
    least = least_cost(clauses, costs)
    for search in (greedy_hitting_set, any_hitting_set, cheapest_hitting_set):
        chosen = search(clauses, costs)
        assert all(clause & chosen for clause in clauses)
        assert all(any(clause & chosen == {element} for clause in clauses) for element in chosen)
    assert sum(costs[element] for element in cheapest_hitting_set(clauses, costs)) == least
    assert lower_bound(clauses, costs) <= least == least_cost(without_dominated(clauses, costs), costs)


def test_bound_shows_when_the_greedy_set_is_not_the_cheapest():
    clauses, costs = [frozenset({1, 3}), frozenset({2, 3})], {1: 1, 2: 10, 3: 10}
    assert greedy_hitting_set(clauses, costs) == {1, 2}
    assert lower_bound(clauses, costs) == 10
    assert cheapest_hitting_set(clauses, costs) == {3}
