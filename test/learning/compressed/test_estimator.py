import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.linear_model import Lasso
from sklearn.model_selection import cross_val_score
from sklearn.utils import estimator_checks

import lfd_ros as lfd
from lfd_ros.learning.compressed.levels import METHODS, Level1, Level2, Level3, least_pull
from lfd_ros.learning.compressed.programs import least_l1_norm


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


STATES, FRESH = normal(120, 80), normal(500, 80, seed=1)
WEIGHTS = np.zeros((80, 3))
WEIGHTS[[3, 70]] = [[2, -1, -1], [0, 2, -2]]
VALUES = STATES @ WEIGHTS
ACTIONS = VALUES.argmax(axis=1)


def same(states):
    return states


def agreement(weights):
    return np.mean((FRESH @ weights).argmax(axis=1) == (FRESH @ WEIGHTS).argmax(axis=1))


def test_level_1_recovers_sparse_weights_as_demonstrations_arrive():
    level = Level1(same, 3).add(STATES[:3], VALUES[:3])
    assert agreement(level.solve()) < 0.9
    level.add(STATES[3:25], VALUES[3:25])
    assert level.solve() == pytest.approx(WEIGHTS - WEIGHTS[:, :1], abs=1e-6)
    assert level.add(STATES[25:], VALUES[25:]).solve(differences=False) == pytest.approx(WEIGHTS, abs=1e-6)


@pytest.mark.parametrize("count", [2, 3])
def test_the_margin_program_reaches_the_optimum_of_its_plain_statement(count):
    actions, price = VALUES[:, :count].argmax(axis=1), 0.02
    actions[:15] = 0
    pairs, others = np.nonzero(actions[:, None] != np.arange(count))
    signs = np.eye(count)[actions[pairs]] - np.eye(count)[others]
    leads = (STATES[pairs, :, None] * signs[:, None]).reshape(len(pairs), -1)
    costs = np.r_[np.full(2 * leads.shape[1], price), np.full(len(pairs), 1 / len(actions))]
    best = linprog(costs, np.c_[-leads, leads, -np.eye(len(pairs))], -np.ones(len(pairs))).fun
    weights = least_l1_norm(STATES, actions, count, np.full(80, price)).ravel()
    assert price * np.abs(weights).sum() + np.maximum(1 - leads @ weights, 0).sum() / 120 == pytest.approx(best)


def test_equation_6_is_zero_up_to_the_least_pull_and_then_obeys_the_expert():
    level, target = Level2(same, 3).add(STATES[:20], ACTIONS[:20]), normal(80, 3, seed=2)
    with pytest.raises(lfd.LfdError, match="raise the pull"):
        level.solve_near(target, 0.9 * least_pull(target))
    values = np.sort(STATES[:20] @ (weights := level.solve_near(target, 2 * least_pull(target), -0.1)))
    assert (STATES[:20] @ weights).argmax(axis=1).tolist() == ACTIONS[:20].tolist()
    assert (values[:, -1] - values[:, -2]).min() == pytest.approx(0.1, abs=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_level_3_follows_the_expert_and_keeps_the_layer_s_value(method):
    layer = normal(80, 3, seed=3)
    rebuilt = Level3(same, 3).add(STATES[:15], ACTIONS[:15]).rebuild(layer, method)
    assert (STATES[:15] @ rebuilt).argmax(axis=1).tolist() == ACTIONS[:15].tolist()
    assert rebuilt.mean(axis=1) == pytest.approx(layer.mean(axis=1))


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: Level2(same, 2).solve(), "no demonstrations"),
        (lambda: Level2(same, 2).add(STATES, ACTIONS), "from 0 to 1, not 2"),
        (lambda: Level2(same, 3).add(STATES * np.nan, ACTIONS), "finite"),
        (lambda: Level2(same, 2).add(STATES[[0, 0]], [0, 1]).solve(), "contradict"),
        (lambda: Level1(same, 2).add(STATES[[0, 0]], np.eye(2)).solve(), "contradict"),
        (lambda: Level3(same, 2).add(STATES[[0, 0]], [0, 1]).rebuild(WEIGHTS[:, :2]), "contradict"),
        (lambda: lfd.CompressedPolicy().fit(STATES * np.nan, ACTIONS), "NaN"),
        (lambda: lfd.CompressedPolicy().fit(STATES, ACTIONS[1:]), "inconsistent"),
        (lambda: lfd.CompressedPolicy(-1).fit(STATES, ACTIONS), "between 0 and 1"),
        (lambda: lfd.CompressedPolicy().fit(STATES, (1500 + 100 * VALUES[:, 0]).astype(int)), "discrete=False"),
        (lambda: lfd.CompressedPolicy().fit(STATES[:3], ["left", None, "right"]), "missing"),
        (lambda: lfd.CompressedPolicy().fit(STATES[:3], np.array([0.5, np.inf, 1], dtype=object)), "infinity"),
        (lambda: Level1(same, 3).add(STATES, VALUES).solve(tolerance=-1), "tolerance"),
        (lambda: Level3(same, 3).add(STATES, ACTIONS).rebuild(np.ones((80, 3)), "near"), "favours no action"),
        (lambda: lfd.CompressedPolicy(groups=[0]).fit(STATES, ACTIONS), "80 inputs"),
        (lambda: lfd.CompressedPolicy().predict(STATES), "not fitted"),
    ],
)
def test_bad_input_is_refused_in_one_line(attempt, cause):
    with pytest.raises(lfd.LfdError, match=cause) as caught:
        attempt()
    assert "\n" not in str(caught.value)


def test_named_actions_are_learned_from_the_inputs_that_matter():
    names = np.array(["left", "right", "stay"])
    policy = lfd.CompressedPolicy().fit(STATES, names[ACTIONS])
    assert policy.kept_.tolist() == [3, 70]
    assert policy.score(FRESH, names[(FRESH @ WEIGHTS).argmax(axis=1)]) > 0.93


def test_real_actions_are_learned_from_fewer_pairs_than_inputs_in_any_units():
    units = np.geomspace(1e-4, 1e4, 80)
    policy = lfd.CompressedPolicy().fit(STATES[:25] * units, VALUES[:25] + 5 + 0.02 * normal(25, 3, seed=4))
    assert policy.kept_.tolist() == [3, 70]
    assert policy.predict(FRESH * units) == pytest.approx(FRESH @ WEIGHTS + 5, abs=0.1)


def test_a_fixed_penalty_keeps_what_the_lasso_keeps():
    action = STATES[:, :20] @ normal(20, seed=5)
    lasso = Lasso(0.1, tol=1e-10).fit(STATES / STATES.std(axis=0), action / action.std())
    assert lfd.CompressedPolicy(0.1, 0).fit(STATES, action).kept_.tolist() == np.flatnonzero(lasso.coef_).tolist()


@pytest.mark.parametrize("actions", [ACTIONS, VALUES[:, 1]])
def test_a_group_is_kept_whole(actions):
    assert lfd.CompressedPolicy(groups=np.arange(80) // 2).fit(STATES, actions).kept_.tolist() == [2, 3, 70, 71]


@pytest.mark.parametrize(
    ("states", "actions", "always"),
    [
        (STATES, np.full(120, 7), 7),
        (STATES, np.full(120, 0.5), 0.5),
        (np.tile(STATES, (3, 1)), np.arange(360) >= 120, 1),
    ],
)
def test_actions_that_no_input_explains_give_the_usual_one_and_a_warning(states, actions, always, caplog):
    assert set(lfd.CompressedPolicy().fit(states, actions).predict(FRESH)) == {always}
    assert "No input explains" in caplog.text


@pytest.mark.parametrize("origin", [0.0, 3.0])
def test_a_threshold_is_found_wherever_the_inputs_are_centred(origin):
    policy = lfd.CompressedPolicy().fit(STATES[:, :5] + origin, STATES[:, 0] > 0.5)
    assert policy.score(FRESH[:, :5] + origin, FRESH[:, 0] > 0.5) > 0.95


def test_declared_discrete_actions_get_stratified_folds_and_declared_amounts_may_be_integers():
    order = np.argsort(ACTIONS)
    assert cross_val_score(lfd.CompressedPolicy(discrete=True), STATES[order], ACTIONS[order], cv=3).min() > 0.8
    assert cross_val_score(lfd.CompressedPolicy(discrete=True), STATES, ACTIONS == 0, scoring="roc_auc").min() > 0.9
    pulses = (1500 + 100 * VALUES[:, 0]).round().astype(int)
    assert lfd.CompressedPolicy(discrete=False).fit(STATES, pulses).coef_[3] == pytest.approx(200, abs=0.5)


def test_a_table_s_columns_must_keep_their_order():
    class Table(np.ndarray):
        columns = ("a", "b")

    table = STATES[:, 2:4].view(Table)
    policy = lfd.CompressedPolicy().fit(table, VALUES[:, 0])
    table.columns = ("b", "a")
    with pytest.raises(lfd.LfdError, match="column 0 is 'b', but was 'a'"):
        policy.predict(table)


def test_scikit_learn_s_conventions_hold():
    estimator_checks.check_estimator(lfd.CompressedPolicy())
