"""Ten times a second: what supports each track, how sure it may claim to be, and whether it lives.

A track lives while its sensors fix its position. One bearing does not; nor do rays that a better
supported track explains, which is how a ghost that feeds on real targets starves.
"""

import numpy as np

from vedette.arrays import Array, Ints
from vedette.estimator.absorb import CHAIN_EVIDENCE
from vedette.estimator.bank import AZIMUTH, DEAF, DRONE, ELEVATION, Bank
from vedette.estimator.chains import prune
from vedette.estimator.channels import range_m, recent_s
from vedette.estimator.duplicates import original_of, seen_as_two
from vedette.estimator.geometry import GRADE, HOLD_SHARE, rays_fix
from vedette.estimator.hearsay import weigh_hearsay
from vedette.estimator.history import believe, roll_back
from vedette.estimator.measure import gives_position
from vedette.estimator.small import add, clear, invert, norm, trace
from vedette.jit import kernel
from vedette.messages.broadcasts import FLOOD

LASTING = (0.05, 1.0)  # limits to the share of a sensor's variance that does not average out
COAST_SCANS = 4.0
STRONG = 4  # sharp sensors that do not meet by chance
MISFIT_SIGMAS = 0.8
EXPIRED, GHOST = -1, -2


@kernel
def supports(bank: Bank, row: int, index: int) -> bool:
    age_s = bank.status[0].now_s - bank.seen[row, index].stored_s
    return bool(age_s < recent_s(bank.channels[index]))


@kernel
def _weigh_support(bank: Bank, row: int) -> None:
    track, linear, best = bank.tracks[row], bank.linear[0], 0.0
    G, inverse, lasting = linear.P[:3, :3], linear.P[3:, 3:], linear.S
    sharp = linear.S[3:, 3:]
    for matrix in (G, inverse, sharp):
        clear(matrix)
    clear(lasting)
    for index, channel in enumerate(bank.channels):
        if supports(bank, row, index):
            information = bank.seen[row, index].information
            best = max(best, trace(information))
            # Whatever part of a stated variance is not new at every look must be lasting.
            share = min(max(max(channel.scatter, 1.0) - channel.jitter, LASTING[0]), LASTING[1])
            add(G, information, 1.0)
            add(lasting, information, share)
    track.precise, track.misfit, reach_m = 0, 0.0, 0.0
    for index in range(len(bank.channels)):
        seen = bank.seen[row, index]
        if supports(bank, row, index) and trace(seen.information) * GRADE >= best:
            track.precise += STRONG if gives_position(seen.form) else 1
            track.misfit = max(track.misfit, norm(seen.residual[0], seen.residual[1], 0.0))
            if not gives_position(seen.form):
                reach_m = max(reach_m, range_m(bank.channels[index], track.mean))
                add(sharp, seen.information, 1.0)
    track.crossed = not np.isnan(invert(sharp)) and trace(sharp) < (HOLD_SHARE * reach_m) ** 2
    if best == 0.0:
        return

    # Lasting errors move the track as they would move one look by every sensor. A little of the
    # track's own information keeps that finite in a direction which no sensor measures.
    add(inverse, track.cov, 1.0)
    invert(inverse)
    add(G, inverse, 1 / 50)
    if np.isnan(invert(G)):
        return
    for i in range(3):
        for j in range(3):
            total = 0.0
            for k in range(3):
                for m in range(3):
                    total += G[i, k] * lasting[k, m] * G[m, j]
            track.persistent_m2[i, j] = total
            track.cov[i, j] += track.persistent_m2[i, j]


@kernel
def _borrowed(bank: Bank, row: int, index: int) -> bool:
    """Whether a channel's rays on a weak track are really those of a stronger one."""
    track, seen, channel = bank.tracks[row], bank.seen[row, index], bank.channels[index]
    if track.precise >= STRONG or not seen.form & AZIMUTH:
        return False
    for lender in range(bank.status[0].top):
        other = bank.tracks[lender]
        if other.label == 0 or other.hearsay or other.precise <= max(track.precise, 2):
            continue
        x, at, distance_m = other.mean, channel.position_m, range_m(channel, other.mean)
        dt_s = seen.scan_s - channel.slowness_spm * distance_m - bank.status[0].now_s
        east, north = x[0] + dt_s * x[3] - at[0], x[1] + dt_s * x[4] - at[1]
        up = x[2] + dt_s * x[5] - at[2] if seen.form & ELEVATION else 0.0
        length = norm(east, north, up)
        off = norm(
            east / length - seen.ray[0], north / length - seen.ray[1], up / length - seen.ray[2]
        )
        if (
            off < 3.5 * channel.sigma_rad
            and seen_as_two(channel, seen, bank.seen[lender, index]) < 2
        ):
            return True
    return False


@kernel
def _renew(bank: Bank, row: int) -> bool:
    """Extends the life of a track that is fixed. False if all its rays belong to others."""
    track, status, A = bank.tracks[row], bank.status[0], bank.linear[0].S
    clear(A)
    count, borrowed, total_m, ranged, coast_s = 0, 0, 0.0, False, status.coast_s
    newest_s = fixed_s = -np.inf
    for index, channel in enumerate(bank.channels):
        if not supports(bank, row, index):
            continue
        if _borrowed(bank, row, index):
            borrowed += 1
            continue
        seen = bank.seen[row, index]
        if not (seen.steady or gives_position(seen.form)):  # a lone bearing is likely clutter
            continue
        count, total_m = count + 1, total_m + range_m(channel, track.mean)
        ranged |= gives_position(seen.form)
        # One position fixes it; of bearings it takes two.
        fixed_s = max(
            fixed_s, seen.heard_s if gives_position(seen.form) else min(seen.heard_s, newest_s)
        )
        newest_s = max(newest_s, seen.heard_s)
        coast_s = max(coast_s, COAST_SCANS * channel.period_s)
        add(A, seen.information, 1.0)
    track.ranged = ranged
    if ranged or rays_fix(A, count, total_m):
        track.fixed_s = fixed_s
        track.expires_s = max(track.expires_s, newest_s + coast_s)
    return count > 0 or borrowed < 2 or status.now_s - track.fixed_s < 0.5


@kernel
def upkeep(bank: Bank, now_s: float, deep: bool, suspects: Array, ends: Ints) -> tuple[int, int]:
    """Lists in `ends` each row that should end, with EXPIRED, GHOST or the row that it repeats.

    Marks the `suspects` that repair should take apart. Returns the number of ends, and of this
    node's chains that a search could use.
    """
    status, count, firm = bank.status[0], 0, 0
    status.now_s = now_s
    status.hearsay[0] = status.hearsay[1] = status.hearsay[2] = 0
    for index, channel in enumerate(bank.channels):
        if channel.chains > 0:
            prune(bank, index, max(channel.scan_s, now_s - status.window_s))
            for chain in bank.chains[index, : channel.chains]:
                firm += chain.evidence >= CHAIN_EVIDENCE
    for row in range(status.top):
        track = bank.tracks[row]
        if track.label != 0 and now_s <= track.expires_s + status.window_s:
            if deep:
                roll_back(track)
            believe(bank, row, now_s, track.mean, track.cov)
            _weigh_support(bank, row)
            if status.relays:
                weigh_hearsay(bank, row)
    for row in range(status.top):
        track = bank.tracks[row]
        doubtful = track.precise < STRONG or track.misfit > MISFIT_SIGMAS
        suspects[row] = track.label != 0 and doubtful and not track.hearsay
        if track.label == 0:
            continue
        if track.hearsay and status.hearsay[DRONE] > FLOOD:
            track.aloof = max(track.aloof, DEAF)
        end = row if _renew(bank, row) else GHOST
        if not (now_s <= track.expires_s and trace(track.cov) < 1e12):
            end = EXPIRED
        if end == row:
            end = original_of(bank, row)
        if end != row:
            ends[count, 0], ends[count, 1] = row, end
            count += 1
    return count, firm
