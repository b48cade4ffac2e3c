"""Users' payoffs and dynamics: functions, named by a recipe, as products and processes."""
