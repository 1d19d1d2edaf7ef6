"""A colour for each class. No export tells classes apart by colour alone."""

#: Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#777777")


def colour(class_index: int) -> str:
    return _COLOURS[class_index % len(_COLOURS)]


def tint(class_index: int) -> str:
    """The class's colour, pale enough to write on."""
    channels = bytes.fromhex(colour(class_index)[1:])
    return "#" + bytes(round(255 - 0.18 * (255 - channel)) for channel in channels).hex()
