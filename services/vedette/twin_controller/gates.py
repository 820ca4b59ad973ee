"""An option's needs and worth, for a node's look-ahead and for the training environment alike."""

from vedette.site.twin import Option

LIGHT_LUX = 10.0
CALM_MPS = 10.0
RADIO_S = 10.0  # a track counts as transmitting for this long after it was heard


def worth(success: float, cost: float) -> float:
    """What options are ranked by."""
    return 15 * success - 5 * cost


def weather_problem(option: Option, wind_mps: float | None, light_lux: float | None) -> str:
    """Weather that nothing measures rules nothing out."""
    if "light" in option.needs and light_lux is not None and light_lux <= LIGHT_LUX:
        return "It is too dark."
    if "calm" in option.needs and wind_mps is not None and wind_mps >= CALM_MPS:
        return "It is too windy."
    return ""
