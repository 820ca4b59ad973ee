# Two minutes at a substation. A bird and the site's own patrol pass without alarm; a drone probes
# the fence and dashes in; then a formation arrives as the wind gets up.
version: 1
name: Riverside substation
duration_s: 120
ring:
  nodes: 5
  turn_deg: 0
  sensors:
    - {kind: camera}
    - {kind: acoustic}
    - {kind: position, id: remote-id, sigma_m: 3}
  zones:
    - {name: switchyard, centre_m: [0, 0], radius_m: 100, ceiling_m: 150}
  threat:
    friends: [{identity: PATROL, name: Security patrol}]
sensors:
  - {match: position, broadcasts_only: true}
weather:
  - {wind_mps: 2}
  - {from_s: 75, wind_mps: 8}
targets:
  - id: crow
    class: bird
    from_m: [-250, -60, 45]
    end_s: 45
    path: {kind: zigzag, speed_mps: 9, towards_m: [0, 190], weave_deg: 30, period_s: 7}
  - id: patrol
    friendly: true
    identity: PATROL
    from_m: [20, -165, 30]
    start_s: 7
    path: {kind: loiter, speed_mps: 6}
  - id: intruder
    from_m: [340, 230, 70]
    start_s: 14
    end_s: 62
    path:
      - {kind: zigzag, speed_mps: 11, weave_deg: 12, for_s: 22}
      - {kind: waypoints, speed_mps: 16, waypoints_m: [[15, 5, 40]]}
      - {kind: hover, for_s: 6}
      - {kind: straight, speed_mps: 30, towards_m: [500, -250], climb_mps: 3}
  - id: formation
    count: 3
    formation: wedge
    spacing_m: 45
    stagger_m: 4
    from_m: [-400, 130, 80]
    start_s: 80
    end_s: 105
    path: {kind: zigzag, speed_mps: 15, weave_deg: 10}
