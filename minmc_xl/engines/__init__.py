"""Ways to value trades, behind one interface: a network, formulas, grids and simulation."""
