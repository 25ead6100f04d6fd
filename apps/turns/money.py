from decimal import ROUND_DOWN, Decimal

SIGNIFICANT_DIGITS = 4


def written(amount: Decimal) -> str:
    """With two decimals, or more for a small amount. It rounds down, so that 9.999 of 10 does not look like all."""
    places = max(2, SIGNIFICANT_DIGITS - 1 - amount.adjusted())
    whole, _, decimals = f"{amount.quantize(Decimal(10) ** -places, ROUND_DOWN):,f}".partition(".")
    return f"{whole}.{decimals.rstrip('0'):0<2}"
