import numpy as np
import pytest

from retri3d.evaluation.coverage import no_faces, shares, trace
from retri3d.evaluation.retrieval import groups_of, precision, rank_of
from retri3d.evaluation.tables import Query
from retri3d.evaluation.uncertainty import sparsification_error


def test_a_perfect_uncertainty_has_no_ause_and_a_random_one_the_known_amount():
    errors, unrelated = np.random.default_rng(0).random((2, 50_000))
    assert sparsification_error(errors, errors**3).mean() == 0
    assert sparsification_error(errors, unrelated).mean() == pytest.approx(0.495, abs=0.02)
    assert sparsification_error(errors, -errors).mean() == pytest.approx(0.99, abs=0.02)


@pytest.mark.parametrize(("length", "last"), [(0.5, 40), (1.99, 55), (1e6, 63)])
def test_a_known_ray_covers_known_voxels(length, last):
    trace(faces := no_faces(), np.array([[0.01, 0.001, -0.001]]), np.array([[1.0, 0, 0]]), np.array([length]))
    assert np.argwhere(faces).tolist() == [[x, 32, 31, 0] for x in range(32, last + 1)]
    assert shares(faces, ~no_faces()) == pytest.approx(np.array([1, 1 / 6]) * 100 * (last - 31) / 64**3)


def test_ranks_and_precision():
    assert rank_of(np.array([0.3, 0.9, 0.5, 0.1]), [True, False, True, False]) == 2
    assert rank_of(np.zeros(3), [True, False, False]) == 3
    result = precision([1] * 8 + [3, 11])
    assert [result[name]["value"] for name in ("P@1", "P@5", "P@10")] == [80, 90, 90]
    assert result["P@1"]["interval"] == pytest.approx([49.0, 94.3], abs=0.1)


def test_queries_are_grouped_by_a_common_answer():
    queries = [Query("text", frozenset(scenes), "label") for scenes in ("a", "ab", "b", "")]
    assert groups_of(queries, 2, 0) == [(0, 1), (1, 2)]
    assert groups_of(queries, 5, 0) == []
