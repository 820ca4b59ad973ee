from vedette.bench.threat_confidence import HOVER_S, narrowing_s


def test_confidence_comes_sooner_with_more_nodes_unless_they_stand_together():
    few, many, huddled = narrowing_s(3, 120, 0), narrowing_s(6, 120, 0), narrowing_s(6, 20, 0)

    assert 0 < many < few < huddled < HOVER_S
