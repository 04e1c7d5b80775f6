"""Tests whether one judge's score falls further than other judges' do, from older items to newer ones.

Newer items may be harder for all, and "for all alike" has no one meaning: a strong judge and a weak one lose different
amounts to the same cause. So a fall is clear only if it is more than each of three meanings would predict.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np

from judgementbench.stats.intervals import CorrectedTest, Measurement, jackknife_error
from judgementbench.stats.metrics import Array, Mask

MIN_TASKS = 3
_NEARLY_PERFECT = 0.999


@dataclass(frozen=True)
class Drift:
    older: float
    newer: float
    """The judge's mean score on each set of items."""
    change: Measurement
    """Its change less the other judges' change, with its own error."""
    excesses: tuple[Measurement, ...]
    """Its newer score less what each meaning predicts, with an error that draws on every judge's."""

    def test(self, among: int = 1) -> CorrectedTest:
        """Tests for a fall, so that the chance that any of `among` such tests finds a false one is 10% at most."""
        # Only one tail is tested. The plain interval must agree, so that the words never go beyond it.
        tests = [self.change.test(), *(excess.test(ceil(among / 2)) for excess in self.excesses)]
        sign = -1 if all(test.sign < 0 for test in tests) else 0
        return CorrectedTest(tests[0].interval, sign, max(test.detectable or 0 for test in tests))


def drifts(older: Array, newer: Array) -> dict[int, Drift]:
    """Measures each judge's change against the others', by row, for those that share enough tasks with another.

    Both arrays hold scores, in shape (judges, tasks), with NaN where a task has no such items or a judge no cell. A
    task may have items of both sets, or of only one. Two judges are paired on the tasks that both have, so one that
    lacks the newer tasks moves nothing. Errors are by the jackknife over tasks.

    One judge's great change would make all the rest seem to move the other way. So the judge that stands out most, if
    it clearly does, is no longer a peer of the rest, and so on while most judges remain.
    """
    scores = np.stack([older, newer])
    scores = scores[..., ~np.isnan(scores).all(axis=(0, 1))]
    is_usual = np.ones(len(older), bool)
    found = _against_peers(scores, is_usual)
    for _ in range((len(found) - 1) // 2):
        changes = {row: each.excesses[0] for row, each in found.items() if is_usual[row]}
        furthest = max(changes, key=lambda row: abs(changes[row].value))
        if not changes[furthest].test(len(found)).sign:
            break
        is_usual[furthest] = False
        found |= _against_peers(scores, is_usual)
    return found


def _against_peers(scores: Array, may_be_peer: Mask) -> dict[int, Drift]:
    """`scores` has shape (2, judges, tasks), and `may_be_peer` shape (judges,)."""
    is_shared = ~np.isnan(scores[:, :, None] + scores[:, None, :])
    is_peer = (is_shared.sum(axis=3) >= MIN_TASKS).all(axis=0) & may_be_peer & ~np.eye(len(may_be_peer), dtype=bool)
    rows = np.flatnonzero(is_peer.any(axis=1))
    if not rows.size:
        return {}
    is_shared = (is_shared & is_peer[..., None])[:, rows]
    own_older, own_newer = np.nanmean(_means(scores[:, rows, None], is_shared), axis=2)
    excesses = own_newer - _predictions(own_older, _means(scores[:, None, :], is_shared))
    errors = jackknife_error(np.moveaxis(excesses[..., 1:], -1, 0))
    # A few tasks give a poor estimate of one judge's variance, so it is averaged with that of all. That is worth up to
    # twice the degrees of freedom, and nothing with two judges, whose contrasts mirror each other.
    pooled = np.sqrt((errors**2 + np.mean(errors**2, axis=1, keepdims=True)) / 2)
    found = {}
    for index, tasks in enumerate(is_shared.any(axis=2).sum(axis=2).min(axis=0).tolist()):
        values, worth = excesses[:, index, 0].tolist(), 1 + 2 * (tasks - 1) * (len(rows) - 1) // len(rows)
        found[int(rows[index])] = Drift(
            float(own_older[index, 0]),
            float(own_newer[index, 0]),
            Measurement(values[0], float(errors[0, index]), tasks),
            tuple(Measurement(*pair, worth) for pair in zip(values, pooled[:, index].tolist(), strict=True)),
        )
    return found


def _means(scores: Array, is_shared: Mask) -> Array:
    """Returns each pair's mean on all its tasks, and then with each left out, in shape (2, judges, peers, 1 + tasks).

    `is_shared` has shape (2, judges, peers, tasks), to which `scores` broadcasts. Two that are no pair have NaN.
    """
    values, none_left_out = np.where(is_shared, scores, 0), [(0, 0), (0, 0), (0, 0), (1, 0)]
    sums = values.sum(axis=3, keepdims=True) - np.pad(values, none_left_out)
    counts = is_shared.sum(axis=3, keepdims=True) - np.pad(is_shared, none_left_out)
    return np.asarray(sums / np.where(counts, counts, np.nan))


def _predictions(own: Array, peers: Array) -> Array:
    """Returns a judge's newer score if it changed as its peers did: by an amount, by a share, or in signal to noise.

    Noisier gold takes a share of every score. A narrower range of quality takes a share of every judge's signal.
    Neither means anything unless the peers scored above 0. `own` is its older score, and `peers` is from `_means`.
    """
    (older, newer), (older_signal, newer_signal) = np.nanmean([peers, _signal(peers)], axis=3)
    by_amount, has_share = own + newer - older, (np.minimum(older, older_signal) > 0).all(axis=1, keepdims=True)
    signal = _signal(own) * newer_signal / np.where(has_share, older_signal, 1)
    by_share = [own * newer / np.where(has_share, older, 1), signal / np.sqrt(1 + signal**2)]
    return np.stack([by_amount, *np.where(has_share, by_share, by_amount)])


def _signal(correlation: Array) -> Array:
    """Returns the ratio of signal to noise that gives a correlation."""
    bounded = np.clip(correlation, -_NEARLY_PERFECT, _NEARLY_PERFECT)
    return np.asarray(bounded / np.sqrt(1 - bounded**2))
