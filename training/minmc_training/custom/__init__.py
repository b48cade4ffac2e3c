"""Users' own payoffs and dynamics: plain functions, named by a recipe, made into parts."""
