"""Flight logs, vehicles' feeds on real sockets, and the command into a live node."""

import asyncio
import json
import select
import socket
import subprocess
import time
from datetime import UTC, datetime

import numpy as np
import pytest
from pymavlink.dialects.v20 import common
from scipy.spatial.transform import Rotation

from tests.footage import write_video
from tests.lookout.rig import east_m, scout_site, view
from tests.meshes import in_background, running, until
from tests.risk_map_aggregator.test_live import PARTS, saved_risk
from vedette import keys
from vedette.bench.harness import VEDETTE
from vedette.errors import InputError
from vedette.lookout.logged import read_flight
from vedette.lookout.poses import UnknownPoseError
from vedette.lookout.sources import watch_camera, watch_video
from vedette.lookout.watch import Watch
from vedette.runtime.addresses import free_addresses
from vedette.site.load import dump_site


def write_log(path, site, start_s, steps):
    places = site.origin.frame.to_geodetic([(east_m(step), 0, 0) for step in range(steps)])
    rows = [
        f"{start_s + at / 5},{lat},{lon},{up},90,0,0" for at, (lat, lon, up) in enumerate(places)
    ]
    header = "time_s,lat_deg,lon_deg,height_m,heading_deg,pitch_deg,roll_deg"
    path.write_text("\n".join([header, *rows, ""]))
    return path


async def test_a_video_and_its_log_reach_a_live_nodes_map(tmp_path):
    gateway = {"node": "n0", "address": free_addresses(1)[0]}
    site = scout_site({"gateways": [gateway], "half_life_s": 86_400})  # however long this takes
    (tmp_path / "site.yaml").write_text(dump_site(site))
    keys.write_keys(tmp_path, ["n0", "scout.car"])
    video = write_video(tmp_path / "v.mp4", (view(step, (9, 1)) for step in range(25)), 5)
    log = write_log(tmp_path / "log.csv", site, time.time() - 10, 26)
    command = [*VEDETTE, "scout", tmp_path / "site.yaml", "car", "--video", video, "--log", log]
    async with running(site, "n0", tmp_path, PARTS):
        done = await asyncio.to_thread(subprocess.run, command, text=True, capture_output=True)
    assert done.returncode == 0 and "Finds: 1." in done.stdout, done.stdout + done.stderr
    risk = saved_risk(site, tmp_path).reshape(6, 15)
    assert risk[3, 4] > 0.8 and (risk[2:4, 1:3] < 0.3).all()
    assert risk[[0, 1, 4, 5]] == pytest.approx(0.5) and risk[:, 7:] == pytest.approx(0.5)


def test_a_video_is_never_lined_up_with_its_log_by_guess(tmp_path):
    site = scout_site()
    watch = Watch(site, site.scouts[0], tmp_path / "site.yaml", print)
    video = write_video(tmp_path / "v.mp4", map(view, range(5)), 5)
    log = write_log(tmp_path / "log.csv", site, 1.8e9, 30)
    with pytest.raises(InputError, match="say with --start"):
        watch_video(watch, video, log, None, print)


def test_an_airdata_log_gives_the_gimbals_attitude_and_no_place_without_satellites(tmp_path):
    site, path = scout_site(camera={"mount": "gimbal", "pitch_deg": 0}), tmp_path / "log.csv"
    header = "time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(feet),"
    header += "satellites,gimbal_heading(degrees),gimbal_pitch(degrees),gimbal_roll(degrees)\n"
    lat_deg, lon_deg, _ = site.origin.frame
    rows = (
        f"{at * 100},2027-01-01 10:00:0{at // 10},{lat_deg + at / 1e6},{lon_deg},100,"
        f"{14 * (at < 20)},{359 if at % 2 else 1},-60,0\n"
        for at in range(40)
    )
    path.write_text(header + "".join(rows))
    poses, from_ns, *_ = read_flight(path, site, site.scouts[0].camera)
    assert poses.at(from_ns + 50_000_000).turn.apply((0, 1, 0)) == pytest.approx(
        (0, 0.5, -(0.75**0.5)), abs=1e-3
    )
    with pytest.raises(UnknownPoseError, match="fix"):
        poses.at(from_ns + 3 * 10**9)
    with pytest.raises(InputError, match="a fixed camera's log needs heading_deg"):
        read_flight(path, site, scout_site().scouts[0].camera)


def test_a_logs_heights_are_taken_at_their_word_or_refused(tmp_path):
    site, path = scout_site(), tmp_path / "log.csv"
    lat_deg, lon_deg, height_m = site.origin.frame

    def flown_up_m(column, value_m):
        rows = (f"{1.8e9 + at},{lat_deg + at / 1e6},{lon_deg},{value_m},0,0,0\n" for at in (0, 0.5))
        header = f"time_s,lat_deg,lon_deg,{column},heading_deg,pitch_deg,roll_deg\n"
        path.write_text(header + "".join(rows))
        poses, from_ns, *_ = read_flight(path, site, site.scouts[0].camera)
        return poses.at(from_ns).place_m[2]

    assert flown_up_m("height_m", height_m + 160) == pytest.approx(160)
    assert flown_up_m("height_m", height_m - 90) == pytest.approx(-90)
    with pytest.raises(InputError, match="go down to an `up` of -"):
        flown_up_m("altitude", -90)
    with pytest.raises(InputError, match="needs geoid_separation_m"):
        flown_up_m("altitude_above_sealevel_m", 50)


def mavlink(boot_ms, place, fix=3, attitude_ms=None, system=1):
    """It heads east, and its gimbal looks 90 degrees to the right and 30 down."""
    link = common.MAVLink(None, system, 1)
    x, y, z, w = Rotation.from_euler("ZY", (90, -30), degrees=True).as_quat()
    where = round(place[0] * 1e7), round(place[1] * 1e7), round(place[2] * 1000)
    messages = (
        link.gps_raw_int_encode(0, fix, *where, 100, 100, 0, 0, 12),
        link.global_position_int_encode(boot_ms, *where, 0, 0, 0, 0, 0),
        link.attitude_encode(attitude_ms or boot_ms, 0, 0, np.pi / 2, 0, 0, 0),
        link.gimbal_device_attitude_status_encode(0, 0, boot_ms, 32, (w, x, y, z), 0, 0, 0, 0),
    )
    gimbal = common.MAVLink(None, system, common.MAV_COMP_ID_GIMBAL)
    own = gimbal.attitude_encode(boot_ms + 1, 0, -0.5, 0, 0, 0, 0).pack(gimbal)
    return b"".join(message.pack(link) for message in messages) + own


def gpsd(boot_ms, place, fix=3, attitude_ms=None):
    def stamp(ms):
        return datetime.fromtimestamp(1.8e9 + ms / 1000, UTC).isoformat()

    place = dict(zip(("lat", "lon", "altHAE"), place, strict=True))
    angles = {"heading": 90, "pitch": 0, "roll": 0, "time": stamp(attitude_ms or boot_ms)}
    lines = (
        {"class": "TPV", "mode": fix, "time": stamp(boot_ms), **place},
        {"class": "ATT", **angles},
    )
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


@pytest.mark.parametrize(
    ("speak", "mount", "ahead"),
    [
        (mavlink, "fixed", (1, 0, 0)),
        (mavlink, "gimbal", (0, -0.866, -0.5)),
        (gpsd, "fixed", (1, 0, 0)),
    ],
)
async def test_a_feed_gives_poses_only_while_it_is_sound_and_is_never_written_to(
    speak, mount, ahead, tmp_path
):
    server, heard, state = socket.create_server(("127.0.0.1", 0)), bytearray(), {}
    feed = {"format": speak.__name__, "connect": f"127.0.0.1:{server.getsockname()[1]}"}
    site = scout_site(camera={"mount": mount, "pitch_deg": 0, "device": "none.mp4", "feed": feed})
    origin = site.origin.model_copy(update={"geoid_separation_m": 0})
    site, place = site.model_copy(update={"origin": origin}), origin.frame.to_geodetic((5, 6, 7))
    watch, said = Watch(site, site.scouts[0], tmp_path / "site.yaml", print), []

    async def vehicle():
        with server:
            server.setblocking(False)
            with (await asyncio.get_running_loop().sock_accept(server))[0] as peer:
                while True:
                    peer.send(speak(time.monotonic_ns() // 10**6 % 2**31, place, **state))
                    await asyncio.sleep(0.05)
                    if select.select([peer], [], [], 0)[0]:
                        heard.extend(peer.recv(999))

    def pose():
        try:
            return watch.poses.at(time.time_ns() - 200_000_000)
        except UnknownPoseError as error:
            return str(error)

    looking = watch_camera(watch, tmp_path / "site.yaml", said.append)
    async with in_background(vehicle()), in_background(looking):
        place_m, turn = await until(lambda: not isinstance(got := pose(), str) and got)
        state["attitude_ms"] = 5
        await until(lambda: "attitude" in str(pose()))
        state["fix"] = 1
        await until(lambda: "fix" in str(pose()) and said)
    assert place_m == pytest.approx((5, 6, 7), abs=0.05)
    assert turn.apply((0, 1, 0)) == pytest.approx(ahead, abs=1e-3)
    assert heard == (b"" if speak is mavlink else b'?WATCH={"enable":true,"json":true}\n')
    assert said == ["camera: its device: No such file or directory; trying again"]
