"""Decides which guesses are targets. Birth and ghost repair are this one search.

For birth it runs over the chains that no track claims. For repair it also takes doubtful tracks
apart into strands, and they compete, as incumbents, with every other way to put those together.
The best guess takes its strands, then the next. But two cameras cannot tell apart the targets
that lie in one plane with them both, so a guess with a near-equal rival waits for a third sensor.
"""

import math

import numpy as np

from vedette.arrays import Array, Ints, Record
from vedette.estimator.absorb import CHAIN_EVIDENCE
from vedette.estimator.bank import RECENT_SCANS, Bank
from vedette.estimator.chains import LEAST_CLUTTER
from vedette.estimator.channels import covers
from vedette.estimator.geometry import SAME_PLACE, SAME_STATE, adrift, apart2, level_sigma_m
from vedette.estimator.history import believe
from vedette.estimator.imm import coast
from vedette.estimator.measure import gives_position
from vedette.estimator.packing import favour_company, pack
from vedette.estimator.propose import MAX_GUESSES, mark_keys, propose
from vedette.estimator.small import add
from vedette.estimator.strands import gather
from vedette.estimator.triangulate import MAX_MEMBERS, Pool, fit, middle_s
from vedette.jit import kernel
from vedette.messages.fusion import FIX_SHARE

OPEN, UNPROVEN, BEATEN, CHOSEN = range(4)
PROOF = 16.0  # log odds against chance that a new track needs
MARGIN = 4.0  # by which a guess must beat its rivals to be born at once
INCUMBENCY = 1.5  # log odds in favour of leaving a track as it is
UNCHECKED_SHARE = 0.25  # of its worth, for a guess that nothing checks
CROWD_WAIT_S = 0.14
WITNESS_WAIT_S = 0.3
PATIENCE_S = 1.5
PATIENCE_SPM = 0.012  # a far formation can wait longer


@kernel
def _proven(bank: Bank, pool: Pool, guess: Record) -> bool:
    """Whether a guess is more than chance. Its best bearing may be real with the rest clutter."""
    total, best, firm, keys, ranged, young_s, crowd = 0.0, 0.0, 0, 0, 0.0, np.inf, MAX_GUESSES
    for member in range(guess.count):
        strand = pool.strands[guess.members[member]]
        total, best = total + strand.evidence, max(best, strand.evidence)
        if gives_position(strand.form) and strand.looks >= 2:
            channel = bank.channels[strand.channel]
            # A slow sensor under a clean sky has few chances to fool us, so it needs less proof.
            chances_hz = max(channel.clutter, LEAST_CLUTTER) / channel.period_s
            chances_hz = chances_hz if channel.own else 2.0
            ranged = max(ranged, strand.evidence + min(max(math.log(2.0 / chances_hz), 0.0), 5.0))
        if guess.key[member]:
            keys += 1
            firm += strand.evidence >= CHAIN_EVIDENCE
            crowd = min(crowd, strand.peers)
            young_s = min(young_s, strand.last_s - strand.first_s)
    if ranged >= PROOF:
        return True
    if firm < 2 and ranged < CHAIN_EVIDENCE:
        return False
    if total - best + min(guess.score, 40.0) < PROOF + 4.0 or guess.score < -3.0:
        return False
    if level_sigma_m(guess.A) > FIX_SHARE * guess.range_m:
        return False
    if crowd >= 4 and young_s < CROWD_WAIT_S:  # short chains are easily mixed up
        return False
    if keys == 2 and young_s < WITNESS_WAIT_S:
        # Two rays can meet by chance. If a third sensor as sharp could tell, give it time to.
        sharp, sigma_rad = 0, pool.knots[guess.members[0], 0].sigma_rad
        for channel in bank.channels:
            sharp += channel.sigma_rad < 5.0 * sigma_rad and covers(channel, guess.x)
        return sharp <= 2
    return True


@kernel
def _unchecked(guess: Record) -> bool:
    """Two level bearings or two time differences cross somewhere, whatever made them."""
    return bool(guess.count > 1 and guess.spare <= 0)


@kernel
def _keys_in(guess: Record, marks: Ints, mark: int) -> bool:
    for member in range(guess.count):
        if guess.key[member] and marks[guess.members[member]] >= mark:
            return True
    return False


@kernel
def _elsewhere(guess: Record, other: Record, linear: Record) -> bool:
    for i in range(6):
        linear.x[i] = other.x[i]
        for j in range(6):
            linear.P[i, j] = other.P[i, j]
    coast(linear.x, linear.P, guess.time_s - other.time_s)
    return apart2(guess.x, guess.P, linear.x, linear.P, 3, linear) > SAME_PLACE


@kernel
def _has_rival(bank: Bank, pool: Pool, count: int, at: int, marks: Ints, mark: int) -> bool:
    guess = pool.guesses[at]
    for member in range(guess.count):
        if guess.key[member]:
            marks[guess.members[member]] = mark
    for other in pool.guesses[:count]:
        close = other.verdict <= UNPROVEN and other.score > guess.score - MARGIN
        close &= _unchecked(guess) or not _unchecked(other)
        if close and _keys_in(other, marks, mark) and _elsewhere(guess, other, bank.linear[0]):
            return True
    return False


@kernel
def _select(bank: Bank, pool: Pool, strands: int, count: int, waited_s: float) -> int:
    """Gives each guess its verdict. Returns how many are left waiting."""
    guesses, taken = pool.guesses, np.zeros(strands, np.int64)
    marks, mark, tried = np.zeros(strands, np.int64), 0, np.zeros(count, np.bool_)
    progress = False
    while True:
        best = -1
        for at in range(count):
            untried = guesses[at].verdict == OPEN and not tried[at]
            if untried and (best < 0 or guesses[at].score > guesses[best].score):
                best = at
        if best < 0:
            if not progress:
                return int(tried.sum())
            progress = tried[:] = False  # a choice may have freed an earlier guess of its rival
            continue
        guess, mark = guesses[best], mark + 1
        patient = waited_s < max(PATIENCE_S, PATIENCE_SPM * guess.range_m)
        if not guess.packed or (patient and _has_rival(bank, pool, count, best, marks, mark)):
            tried[best] = True
            continue
        guess.verdict, progress = CHOSEN, True
        for member in range(guess.count):
            taken[guess.members[member]] |= guess.key[member]
        for other in guesses[:count]:
            if other.verdict <= UNPROVEN and _keys_in(other, taken, 1):
                other.verdict = BEATEN


@kernel
def _find_twin(bank: Bank, pool: Pool, guess: Record, gate: float) -> int:
    """A track in the guess's place, unless one of the guess's sensors sees both at once."""
    linear = bank.linear[0]
    for row in range(bank.status[0].top):
        track = bank.tracks[row]
        if track.label == 0 or track.aloof:
            continue
        believe(bank, row, guess.time_s, linear.x, linear.P)
        if adrift(track, linear.P, bank.status[0].now_s):
            continue
        add(linear.P, track.persistent_m2, 1.0)
        if apart2(guess.x, guess.P, linear.x, linear.P, 6, linear) > gate:
            continue
        both = 0
        for member in range(guess.count):
            strand = pool.strands[guess.members[member]]
            seen = bank.seen[row, strand.channel]
            if strand.label < 0 and guess.key[member] and strand.looks > 2:
                during = 0
                for scan in range(min(seen.sure, RECENT_SCANS)):
                    during += strand.first_s <= seen.sure_s[scan] <= strand.last_s
                both += during >= 0.5 * min(strand.looks, RECENT_SCANS)
        if both == 0:
            return row
    return -1


@kernel
def _seat_incumbents(bank: Bank, pool: Pool, strands: int) -> int:
    seats, count, linear = np.full(bank.status[0].top, -1), 0, bank.linear[0]
    for index in range(strands):
        owner = pool.strands[index].owner
        if owner < 0:
            continue
        if seats[owner] < 0:
            if count == MAX_GUESSES // 2:
                continue
            guess, seats[owner] = pool.guesses[count], count
            guess.count, guess.incumbent, guess.twin = 0, owner, owner
            guess.time_s, guess.spread_s2 = middle_s(pool, index), pool.strands[index].spread_s2
            believe(bank, owner, guess.time_s, linear.x, linear.P)
            for i in range(6):
                guess.x[i] = linear.x[i]
            count += 1
        guess = pool.guesses[seats[owner]]
        if guess.count < MAX_MEMBERS:
            guess.members[guess.count] = index
            guess.count += 1
    for guess in pool.guesses[:count]:
        guess.verdict = OPEN if fit(bank, pool, guess) else BEATEN
        mark_keys(pool, guess)
    return count


@kernel
def search(bank: Bank, pool: Pool, suspects: Array, repair: bool) -> tuple[int, int, int]:
    """Returns how many strands and guesses there are, and how many new ones were chosen."""
    status = bank.status[0]
    strands = gather(bank, suspects, pool.strands, pool.knots)
    seated = _seat_incumbents(bank, pool, strands)
    count = propose(bank, pool, strands, seated)
    for guess in pool.guesses[seated:count]:
        guess.verdict = OPEN if _proven(bank, pool, guess) else UNPROVEN
    for guess in pool.guesses[:count]:
        guess.worth = max(guess.score + 3.0, 0.1) * (UNCHECKED_SHARE if _unchecked(guess) else 1.0)
        guess.worth += INCUMBENCY * (guess.incumbent >= 0)
        for member in range(guess.count):
            guess.worth -= 0.0 if guess.key[member] else guess.gain[member]
        guess.worth = max(guess.worth, 0.1) if guess.verdict == OPEN else 0.0
    pack(pool.guesses[:count], strands)
    if count > 2:
        favour_company(pool.guesses[:count], strands)
        pack(pool.guesses[:count], strands)
    if repair:
        for guess in pool.guesses[:count]:
            guess.verdict = CHOSEN if guess.packed else BEATEN
    elif _select(bank, pool, strands, count, status.now_s - status.blocked_s) == 0:
        status.blocked_s = np.inf
    else:
        status.blocked_s = min(status.blocked_s, status.now_s)
    chosen = 0
    for guess in pool.guesses[seated:count]:
        if guess.verdict == CHOSEN:
            guess.twin = _find_twin(bank, pool, guess, SAME_STATE / 2.5 if repair else SAME_STATE)
            chosen += 1
    return strands, count, chosen
