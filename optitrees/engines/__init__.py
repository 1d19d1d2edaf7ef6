"""Search engines. Each is one function from a problem and an incumbent to a result."""
