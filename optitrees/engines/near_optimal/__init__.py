"""Every tree whose cost is under a cap, as a graph that is counted and searched without listing.

`build` makes the graph of `graph`. The other modules either fill it (`store`, `expansion`, `bits`)
or read it (`counting`, `ranking`, `structures`).
"""
