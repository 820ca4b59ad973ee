# A vedette site. As it stands, its three nodes all run on this machine:
#   vedette check site.yaml
#   vedette node site.yaml north      # likewise east and west, each in its own terminal
# Units are metres, seconds and degrees. Every key is listed in vedette's docs/site.md.
version: 1
name: My site

# Positions below are east, north and up from here. The height is above the WGS 84 ellipsoid,
# as a GNSS receiver gives it, and not above sea level.
origin: {lat_deg: 46.5, lon_deg: 7.5, height_m: 600}

# A track that is in a zone, or about to be, raises a warning.
zones:
  - {name: core, centre_m: [0, 0], radius_m: 100}
  # - {name: yard, polygon_m: [[0, 0], [300, 0], [300, 200]], ceiling_m: 150}
  # - {file: zones.kml}             # KML, KMZ or GeoJSON, beside this file

# What a person could do about a drone. vedette ranks these, and starts none of them.
twin:
  options:
    - {name: call security, delay_s: 20, success: 0.8, cost: 0.05}
    - {name: clear the yard, delay_s: 8, needs: [lead], success: 0.95, cost: 0.3}  # lead: before entry
    - {name: hold departures, delay_s: 5, success: 0.9, cost: 0.7}

# A heat map of the region, fed by the sensors above and by scouts; see docs/risk.md.
# risk_map:
#   extent_m: [-1000, -1000, 1000, 1000]                # west, south, east, north
#   cell_m: 50
#   gateways: [{node: north, address: 127.0.0.1:7405}]  # where scouts report, by UDP
# scouts:                                               # then run `vedette init` again, for keys
#   - {id: uav1, p_detect: 0.9, p_correct: 0.95, p_false: 0.01, footprint_m: 60}

# After adding a node, run `vedette init` on this folder again to make its keys.
nodes:
  - id: north
    address: 127.0.0.1:7400         # where the others reach it; in the field, its own address
    neighbours: [east, west]        # links work both ways; if no node lists any, all are linked
    sensors:
      - id: north-cam               # the sensor_id in its observations
        kind: camera                # camera, acoustic, radar, rf or position
        position_m: [0, 120, 4]     # or lat_deg, lon_deg and height_m
        # The rest is optional, and its kind has defaults.
        sigma_deg: 0.1              # a bearing's error; radar adds sigma_range_m
        max_range_m: 600
        rate_hz: 20
        heading_deg: 0              # where its azimuth 0 points; also pitch_deg and roll_deg
        clock_offset_s: 0           # added to every time that it reports
        # fov_deg: 40               # its width of view; without this, all round
      - {id: north-mic, kind: acoustic, position_m: [0, 120, 4]}

  - id: east
    address: 127.0.0.1:7410
    neighbours: [west]
    sensors:
      - {id: east-cam, kind: camera, position_m: [104, -60, 4]}
      - {id: east-mic, kind: acoustic, position_m: [104, -60, 4]}

  - id: west
    address: 127.0.0.1:7420
    sensors:
      - {id: west-cam, kind: camera, position_m: [-104, -60, 4]}
      - {id: west-mic, kind: acoustic, position_m: [-104, -60, 4]}
